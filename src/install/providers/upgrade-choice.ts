import semver from 'semver';
import { compatibleWith, CONTRACTS } from './contracts.ts';
import { CORE } from './identity.ts';
import type { Installed } from './inventory.ts';
import type { Release } from './releases.ts';
import { isNewer, isPrerelease } from './versions.ts';

/** An installed provider, with its contract looked up, and the releases after it, newest first. */
export interface Upgradable extends Installed {
  newer: Release[];
}

/** By label, where providers that are not built in go. */
export type Targets = Map<string, Release>;

const SKEW_LIMITED = [CORE, 'bootstrap-kubeadm', 'control-plane-kubeadm'];
const MOST_MINORS = 3;
/** Cluster API states the limit for upgrades from this release on. */
const SKEW_LIMITED_SINCE = 'v1.10.0';

/** The core goes to its newest release of the contract, and the others to their newest that it can serve. */
export function targetsFor(contract: string, providers: Upgradable[]): Targets {
  const targets: Targets = new Map();
  for (const { label, newer } of providers) {
    const next = newestStable(newer, label === CORE ? [contract] : compatibleWith(contract));
    if (next) targets.set(label, next);
  }
  return targets;
}

export function newestStable(releases: Release[], contracts: readonly string[]): Release | undefined {
  return releases.find(({ version, contract }) => !isPrerelease(version) && contracts.includes(contract));
}

/** Why the providers would not work together afterwards, or not be at the contract that was asked for. */
export function contractProblem(
  providers: Installed[],
  targets: Targets,
  asked?: string,
): string | undefined {
  const after = providers.map((provider) => ({ ...provider, ...targets.get(provider.label) }));
  const core = after.find(({ label, builtIn }) => label === CORE && !builtIn);
  if (asked && core && core.contract !== asked) {
    return `${CORE} ${core.version} follows the contract ${core.contract}, and no later release follows ${asked}`;
  }
  const allowed =
    core?.contract && CONTRACTS.includes(core.contract) ? compatibleWith(core.contract) : CONTRACTS;
  const misfit = after.find(({ contract }) => contract && !allowed.includes(contract));
  if (!misfit) return undefined;
  const advice = targets.has(misfit.label) ? 'name another version' : 'upgrade it too';
  return `${misfit.label} ${misfit.version} follows the contract ${misfit.contract}, where ${allowed.join(' or ')} is needed; ${advice}`;
}

/** Why a provider cannot go to a version in one step. */
export function stepProblem({ label, version: from }: Installed, to: string): string | undefined {
  if (isNewer(from, to)) return `${label} is at ${from}, and cannot go back to ${to}`;
  if (!SKEW_LIMITED.includes(label) || isNewer(SKEW_LIMITED_SINCE, from)) return undefined;
  const [major, furthest] = [semver.major(from), semver.minor(from) + MOST_MINORS];
  if (semver.major(to) !== major || semver.minor(to) <= furthest) return undefined;
  return `${label} moves at most ${MOST_MINORS} minor versions at a time; from ${from}, name a v${major}.${furthest} release before ${to}`;
}
