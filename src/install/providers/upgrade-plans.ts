import type { Client } from '../../kube/client.ts';
import { planCertManager, type CertManagerPlan } from './cert-manager.ts';
import type { ProviderConfig } from './config.ts';
import { CONTRACTS } from './contracts.ts';
import type { ProviderType } from './identity.ts';
import { withContracts } from './installed-contract.ts';
import { readInventory, type Installed } from './inventory.ts';
import type { Host, Progress } from './request.ts';
import { contractProblem, stepProblem, targetsFor } from './upgrade-choice.ts';
import { withNewerReleases } from './upgrade-targets.ts';

/** What `upgrade apply --contract` would do. */
export interface UpgradePlan {
  contract: string;
  providers: {
    label: string;
    name: string;
    type: ProviderType;
    namespace: string;
    builtIn: boolean;
    current: string;
    /** Absent if it is up to date. */
    next?: string;
  }[];
  /** Why it cannot be applied in one step, and what to do instead. */
  problem?: string;
  /** Absent if the cluster has none, or only built-in providers. */
  certManager?: CertManagerPlan;
}

/** One plan for each contract that all providers can reach, oldest first. None if there are no providers. */
export async function planUpgrades(
  client: Client,
  config: ProviderConfig,
  host: Host,
  progress: Progress,
): Promise<UpgradePlan[]> {
  const inventory = await withContracts(await providersInCharge(client), config, progress);
  if (inventory.length === 0) return [];
  const providers = await withNewerReleases(inventory, config, progress);
  const hasReleased = inventory.some(({ builtIn }) => !builtIn);
  const certManager = hasReleased ? await planCertManager(client, config, progress) : undefined;
  return CONTRACTS.flatMap((contract) => {
    const targets = targetsFor(contract, providers);
    if (contractProblem(providers, targets, contract)) return [];
    const rows = providers.map(({ label, name, type, namespace, builtIn, version: current }) => {
      const next = builtIn ? host.version : targets.get(label)?.version;
      return { label, name, type, namespace, builtIn, current, ...(next && next !== current && { next }) };
    });
    const problem = providers
      .map((provider) => stepProblem(provider, targets.get(provider.label)?.version ?? provider.version))
      .find(Boolean);
    return { contract, providers: rows, ...(problem && { problem }), ...(certManager && { certManager }) };
  });
}

/** The inventory, less a built-in whose successor an interrupted installation has already entered. */
export async function providersInCharge(client: Client): Promise<Installed[]> {
  const inventory = await readInventory(client);
  const released = inventory.filter(({ builtIn }) => !builtIn).map(({ label }) => label);
  const twice = released.find((label, index) => released.indexOf(label) < index);
  if (twice) {
    throw new Error(`${twice} is in the inventory twice; a cluster holds one instance of a provider`);
  }
  return inventory.filter(({ label, builtIn }) => !builtIn || !released.includes(label));
}
