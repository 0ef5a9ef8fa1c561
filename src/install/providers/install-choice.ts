import { compatibleWith } from './contracts.ts';
import { CORE } from './identity.ts';
import type { Installed } from './inventory.ts';
import type { Release } from './releases.ts';
import type { Host, NamedProvider } from './request.ts';

/** A provider that was asked for, and whether its name means the built-in. */
export interface Wanted extends NamedProvider {
  builtIn: boolean;
}

/** Those of the wanted providers that the cluster lacks. Throws where one is there in another way. */
export function stillToInstall(
  wanted: Wanted[],
  inventory: Installed[],
  host: Host,
  targetNamespace: string | undefined,
): Wanted[] {
  return wanted.filter((provider) => {
    const { label, version, builtIn } = provider;
    if (provider.namespace) {
      throw new Error(`Cannot install ${provider.namespace}/${provider.name}; use --target-namespace`);
    }
    const released = inventory.find((entry) => entry.label === label && !entry.builtIn);
    if (!released) {
      if (!builtIn) return true;
      checkBuiltInVersion(provider, host);
      return !inventory.some((entry) => entry.label === label);
    }
    if (version && version !== released.version && !(builtIn && isHostVersion(version, host))) {
      throw new Error(
        `${label} is installed at ${released.version}; to move it to ${version}, use fleetkeel upgrade apply`,
      );
    }
    if (!builtIn && targetNamespace && targetNamespace !== released.namespace) {
      throw new Error(
        `${label} is installed in ${released.namespace}; a cluster holds one instance of a provider`,
      );
    }
    return false;
  });
}

/** A core provider that takes over from the built-in one inherits the providers that are there. */
export function checkCoreServes(core: Release, inventory: Installed[]): void {
  const misfit = inventory.find(
    ({ contract }) => contract && !compatibleWith(core.contract).includes(contract),
  );
  if (!misfit) return;
  throw new Error(
    `${CORE} ${core.version} follows the contract ${core.contract}, and cannot serve ${misfit.label}, ` +
      `which follows ${misfit.contract}; name a newer version`,
  );
}

export function checkBuiltInVersion({ label, version }: NamedProvider, host: Host): void {
  if (version === undefined || isHostVersion(version, host)) return;
  throw new Error(
    `${label} is built into Fleetkeel and takes its version, ${host.version}, not ${version}; ` +
      "for another project's release, give its URL in clusterctl.yaml and install it with fleetkeel init",
  );
}

function isHostVersion(version: string, host: Host): boolean {
  return version.replace(/^v/, '') === host.version.replace(/^v/, '');
}
