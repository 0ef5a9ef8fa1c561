import { Provider } from '../../api/provider/provider.ts';
import type { Client } from '../../kube/client.ts';
import { hashJson } from '../../kube/json.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { CallOptions } from '../../kube/requester.ts';
import { untilServed } from '../../runtime/crd.ts';
import { applyObjects, hidingValues, sparingHub } from './apply-components.ts';
import { builtInObjects, enrolmentObjects } from './built-in-objects.ts';
import { displacedBuiltIns } from './built-ins.ts';
import { applyCertManager, prepareCertManager, type CertManagerStep } from './cert-manager.ts';
import { checkDefinitionNames, renderComponents, usesCertManager } from './components.ts';
import type { Components, Fetched } from './components.ts';
import type { ProviderConfig } from './config.ts';
import { compatibleWith, CONTRACTS } from './contracts.ts';
import { awaitControllers, type ApplyOptions } from './controllers.ts';
import { fetchProvider } from './fetch-provider.ts';
import { CORE, inInstallOrder } from './identity.ts';
import { checkCoreServes, stillToInstall, type Wanted } from './install-choice.ts';
import { contractOf, withContracts } from './installed-contract.ts';
import { entryFor, readInventory, type Installed } from './inventory.ts';
import { meansBuiltIn } from './repository.ts';
import { parseRequest, withDefaults, type Host, type Progress, type ProviderRequest } from './request.ts';
import { definitionsToMigrate, migrateStoredVersions } from './stored-versions.ts';
import { checkCoreStays, installedRivals, rivalOf, switchOffDisplaced } from './switch-off.ts';
import { checkNamespace } from './target-namespace.ts';
import { requireVariables } from './variables.ts';
import { findLive } from './write-object.ts';

export interface ProviderInstall {
  /** All that it applies but cert-manager, in order: the inventory's CRD, components, inventory entries. */
  objects: KubeObject[];
  needsCertManager: boolean;
  /** Empty when nothing is new. */
  installs: { label: string; version: string; namespace: string; builtIn: boolean }[];
  /** For `applyInstall`. It holds the values of variables, so it is not for printing. */
  steps: {
    certManager: CertManagerStep | undefined;
    /** The built-ins' CRDs, and the hub's permissions. */
    hubObjects: KubeObject[];
    releases: Components[];
    entries: Installed[];
    /** Also those that were asked for and are there already: the last run may have given up on them. */
    awaited: Installed[];
  };
}

/** Reads and checks all that an installation needs, and writes nothing. No client stands for an empty cluster. */
export async function prepareInstall(
  client: Client | undefined,
  config: ProviderConfig,
  host: Host,
  request: ProviderRequest & { targetNamespace?: string },
  progress: Progress,
): Promise<ProviderInstall> {
  const { targetNamespace } = request;
  const call = { signal: progress.signal };
  if (targetNamespace) checkNamespace(targetNamespace);
  const inventory = client ? await readInventory(client) : [];
  const hasCore = inventory.some(isCore);
  const wanted = parseRequest(hasCore ? request : withDefaults(request)).map((provider) => ({
    ...provider,
    builtIn: meansBuiltIn(config, provider),
  }));
  const lacking = stillToInstall(wanted, inventory, host, targetNamespace);
  if (!hasCore && lacking[0] && !lacking.some(isCore)) {
    throw new Error(`${lacking[0].label} needs a core provider; leave out --core -`);
  }

  const fetched = await fetchReleases(lacking, inventory, config, progress);
  requireVariables(
    fetched.map(({ file }) => file),
    config.variable,
  );
  const releases: Components[] = [];
  for (const release of fetched) {
    const components = renderComponents(release, config, { targetNamespace });
    checkDefinitionNames(components);
    if (client) await definitionsToMigrate(client, components.objects, call);
    releases.push(await sparingHub(client, components, host, call));
  }

  const rivals = client ? await installedRivals(client, inventory, call) : [];
  const displaced = displacedBuiltIns([...rivals, ...releases.map(rivalOf)].toSorted(coreFirst));
  checkCoreStays(displaced, CORE);
  const builtIns = lacking.filter(({ builtIn, label }) => {
    const rival = builtIn && displaced.get(label);
    if (rival) progress.progress(`The built-in ${label} stays off: ${rival} serves its kinds`);
    return builtIn && !rival;
  });
  const own = builtIns.map((provider) => ({ ...provider, objects: builtInObjects(provider.label, host) }));
  const added = inInstallOrder<Installed>([
    ...own.map(({ name, type, label, objects }) => ({
      name,
      type,
      label,
      ...host,
      builtIn: true,
      revision: hashJson(objects),
    })),
    ...releases.map(({ objects: _objects, values: _values, ...release }) => ({ ...release, builtIn: false })),
  ]);
  // The core's entry ends the first run. Until it is there, running again brings the same defaults.
  const entries = added.toSorted((left, right) => coreFirst(right, left));
  const components = releases.flatMap(({ objects }) => objects);
  const hubObjects = [
    ...(hasCore || added.some(isCore) ? await lackingOf(client, enrolmentObjects(host), call) : []),
    ...own.flatMap(({ objects }) => objects),
  ];
  const needsCertManager = components.some(usesCertManager);
  const present = inventory.filter(({ label }) => wanted.some((provider) => provider.label === label));
  return {
    objects: added.length > 0 ? [Provider.crd(), ...hubObjects, ...components, ...entries.map(entryFor)] : [],
    needsCertManager,
    installs: added.map(({ label, version, namespace, builtIn }) => ({ label, version, namespace, builtIn })),
    steps: {
      certManager:
        client && needsCertManager
          ? await prepareCertManager(client, config, 'install', progress)
          : undefined,
      hubObjects,
      releases,
      entries,
      awaited: [...present, ...added].filter(({ builtIn }) => !builtIn),
    },
  };
}

/** Carries out an installation. If it is cut short, preparing and applying it again completes it. */
export async function applyInstall(
  client: Client,
  { steps: { certManager, hubObjects, releases, entries, awaited } }: ProviderInstall,
  options: ApplyOptions,
): Promise<void> {
  const { progress, signal } = options;
  await hidingValues(new Map(releases.flatMap(({ values }) => [...values])), async () => {
    if (entries.length > 0) await ensureInventory(client, options);
    await applyObjects(client, hubObjects, { signal });
    if (certManager) await applyCertManager(client, certManager, options);
    for (const { label, version, namespace, objects } of releases) {
      progress(`Installing ${label} ${version} in ${namespace}`);
      await migrateStoredVersions(client, objects, options);
      await applyObjects(client, objects, { signal });
    }
    await applyObjects(client, entries.map(entryFor), { signal });
    await switchOffDisplaced(client, options);
    await awaitControllers(client, awaited, options);
  });
}

/** The core comes first, and its contract decides which releases of the others fit. */
async function fetchReleases(
  lacking: Wanted[],
  inventory: Installed[],
  config: ProviderConfig,
  progress: Progress,
): Promise<Fetched[]> {
  const released = lacking.filter(({ builtIn }) => !builtIn);
  const core = inventory.find((entry) => isCore(entry) && !entry.builtIn);
  let coreContract = core && released.length > 0 ? await contractOf(core, config, progress) : undefined;
  const fetched: Fetched[] = [];
  for (const provider of released) {
    if (coreContract && !CONTRACTS.includes(coreContract)) {
      throw new Error(
        `${CORE} follows the contract ${coreContract}; upgrade it before installing ${provider.label}`,
      );
    }
    const contracts = coreContract ? compatibleWith(coreContract) : CONTRACTS;
    const release = await fetchProvider(config, provider, contracts, progress);
    fetched.push(release);
    if (!isCore(release)) continue;
    coreContract = release.contract;
    checkCoreServes(release, await withContracts(inventory, config, progress));
  }
  return fetched;
}

async function lackingOf(
  client: Client | undefined,
  objects: KubeObject[],
  call: CallOptions,
): Promise<KubeObject[]> {
  const live = await Promise.all(objects.map(async (object) => client && findLive(client, object, call)));
  return objects.filter((_object, index) => !live[index]);
}

/** A CRD that clusterctl installed is left as it is. */
async function ensureInventory(client: Client, { signal }: Progress): Promise<void> {
  const live = await findLive(client, Provider.crd(), { signal });
  if (live) await untilServed(client, live as CustomResourceDefinition);
  else await applyObjects(client, [Provider.crd()], { signal });
}

function isCore({ label }: { label: string }): boolean {
  return label === CORE;
}

function coreFirst(left: { label: string }, right: { label: string }): number {
  return Number(isCore(right)) - Number(isCore(left));
}
