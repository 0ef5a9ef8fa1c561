import type { ProviderConfig } from './config.ts';
import { compatibleWith, CONTRACTS } from './contracts.ts';
import { CORE } from './identity.ts';
import { checkBuiltInVersion } from './install-choice.ts';
import type { Installed } from './inventory.ts';
import { listReleases, releaseAt } from './releases.ts';
import { providerRepository } from './repository.ts';
import type { Host, NamedProvider, Progress } from './request.ts';
import { newestStable, type Targets, type Upgradable } from './upgrade-choice.ts';

/** Asks the repositories one after another, as GitHub wants its clients to. */
export async function withNewerReleases(
  inventory: Installed[],
  config: ProviderConfig,
  progress: Progress,
): Promise<Upgradable[]> {
  const providers: Upgradable[] = [];
  for (const provider of inventory) {
    const newer = provider.builtIn
      ? []
      : await listReleases(providerRepository(config, provider, progress), progress, provider.version);
    providers.push({ ...provider, newer });
  }
  return providers;
}

/** Where the named providers go. One without a version goes to its newest release that the core can serve. */
export async function namedTargets(
  named: NamedProvider[],
  inventory: Installed[],
  { config, host }: { config: ProviderConfig; host: Host },
  progress: Progress,
): Promise<Targets> {
  const targets: Targets = new Map();
  for (const wanted of named) {
    const { label, version, namespace } = wanted;
    const provider = inventory.find((entry) => entry.label === label);
    if (!provider) throw new Error(`${label} is not installed; install it with fleetkeel init`);
    if (provider.builtIn) {
      checkBuiltInVersion(wanted, host);
      continue;
    }
    if (namespace && namespace !== provider.namespace) {
      throw new Error(`${label} is installed in ${provider.namespace}, not in ${namespace}`);
    }
    const repository = providerRepository(config, provider, progress);
    const core = targets.get(CORE) ?? inventory.find((entry) => entry.label === CORE);
    const contracts = label !== CORE && core?.contract ? compatibleWith(core.contract) : CONTRACTS;
    const release = version
      ? await releaseAt(repository, version)
      : newestStable(await listReleases(repository, progress, provider.version), contracts);
    if (release) targets.set(label, release);
  }
  return targets;
}
