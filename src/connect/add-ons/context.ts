import { ClusterManagementAddOn, ManagedClusterAddOn } from '../../api/add-on/add-on.ts';
import { Cluster } from '../../api/cluster/cluster.ts';
import { Work } from '../../api/work/work.ts';
import { RemovalGate } from '../../delivery/removal-gate.ts';
import { sameJson } from '../../kube/json.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import type { Connection } from '../../runtime/connection.ts';
import type { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Index } from '../../runtime/store.ts';
import { DEPLOYMENT_CONFIGS, type AddOn, type ConfigKind } from './add-on.ts';
import { resolveConfigs, supportedKinds, type ConfigName, type Resolution } from './configs.ts';
import { byAddOn } from './works.ts';

/** What the add-on controllers share: both APIs, their caches, and the add-ons that Fleetkeel has. */
export class AddOnContext {
  readonly management: Connection;
  readonly fleet: Connection;
  readonly addOns: AddOn[];
  readonly definitions: Informer<ClusterManagementAddOn>;
  readonly installed: Informer<ManagedClusterAddOn>;
  readonly clusters: Informer<Cluster>;
  readonly works: Informer<Work>;
  /** By the key of their ManagedClusterAddOn. */
  readonly worksOf: Index<Work>;
  readonly gate: RemovalGate;

  constructor(management: Connection, fleet: Connection, addOns: AddOn[]) {
    this.management = management;
    this.fleet = fleet;
    this.addOns = addOns;
    this.definitions = management.informer(ClusterManagementAddOn);
    this.installed = management.informer(ManagedClusterAddOn);
    this.clusters = fleet.informer(Cluster);
    this.works = fleet.informer(Work);
    this.worksOf = this.works.index(byAddOn);
    this.gate = new RemovalGate(fleet);
  }

  addOnNamed(name: string): AddOn | undefined {
    return this.addOns.find((addOn) => addOn.name === name);
  }

  /** Undefined for one that is leaving. */
  member(name = ''): Cluster | undefined {
    const cluster = this.clusters.get(name);
    return cluster && !isBeingDeleted(cluster) ? cluster : undefined;
  }

  configKinds(addOns = this.addOns): ConfigKind[] {
    return [DEPLOYMENT_CONFIGS, ...addOns.flatMap(({ configKinds }) => configKinds)];
  }

  resolve(addOn: AddOn, definition: ClusterManagementAddOn, names: ConfigName[]): Resolution {
    return resolveConfigs(names, supportedKinds(definition, this.configKinds([addOn])), ({ kind }, at) =>
      this.management.informer(kind).get(at),
    );
  }
}

/** Reports a member that comes, goes or is edited, and not each change of its status. */
export function onMemberChange(
  scope: Scope,
  clusters: Informer<Cluster>,
  listener: (name: string) => void,
): void {
  clusters.subscribe(scope, ({ object, previous, current }) => {
    if (!sameJson(intentOf(previous), intentOf(current))) listener(object.metadata.name);
  });
}

function intentOf(cluster: Cluster | undefined): unknown {
  return cluster && { ...cluster.metadata, resourceVersion: undefined };
}
