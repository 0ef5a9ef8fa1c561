import { Cluster } from '../../api/lifecycle/cluster.ts';
import {
  contractKind,
  definitionName,
  type ContractKind,
  type External,
} from '../../api/lifecycle/contract.ts';
import type { Reference } from '../../api/lifecycle/fields.ts';
import { LABELS } from '../../api/lifecycle/keys.ts';
import { MachineDeployment } from '../../api/lifecycle/machine-deployment.ts';
import { MachinePool } from '../../api/lifecycle/machine-pool.ts';
import { Machine } from '../../api/lifecycle/machine.ts';
import type { Client } from '../../kube/client.ts';
import { compareText } from '../../kube/json.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { keyOf, type Kind, type KubeObject, type ObjectName } from '../../kube/object.ts';

/** A Cluster API cluster and its parts, at about one moment. */
export interface ClusterSnapshot {
  cluster: Cluster;
  infrastructure: External | undefined;
  controlPlane: External | undefined;
  deployments: MachineDeployment[];
  pools: MachinePool[];
  machines: Machine[];
}

/** Reads one cluster, any number of times. It knows providers only by the contracts. */
export class ClusterReader {
  readonly client: Client;
  readonly at: ObjectName;
  readonly #kinds = new Map<string, ContractKind>();

  constructor(client: Client, at: ObjectName) {
    this.client = client;
    this.at = at;
  }

  async find(): Promise<ClusterSnapshot | undefined> {
    const cluster = await this.client.find(Cluster, this.at);
    if (!cluster) return undefined;
    const [infrastructure, controlPlane, deployments, pools, machines] = await Promise.all([
      this.#external(cluster.spec.infrastructureRef),
      this.#external(cluster.spec.controlPlaneRef),
      // Not by label: one that is new has none yet, and a waiter would miss it.
      this.#list(MachineDeployment, {}),
      this.#list(MachinePool, {}),
      this.#list(Machine, { [LABELS.cluster]: this.at.name }),
    ]);
    return { cluster, infrastructure, controlPlane, deployments, pools, machines };
  }

  async get(): Promise<ClusterSnapshot> {
    const snapshot = await this.find();
    if (snapshot) return snapshot;
    throw new Error(
      `There is no Cluster ${keyOf(this.at)} on ${this.client.name}; name its namespace with -n`,
    );
  }

  async #list<T extends KubeObject & { spec: { clusterName: string } }>(
    kind: Kind<T>,
    matchLabels: Record<string, string>,
  ): Promise<T[]> {
    const { items } = await this.client.list(kind, { namespace: this.at.namespace, labels: { matchLabels } });
    return items
      .filter(({ spec }) => spec.clusterName === this.at.name)
      .toSorted((left, right) => compareText(left.metadata.name, right.metadata.name));
  }

  async #external(reference: Reference | undefined): Promise<External | undefined> {
    if (!reference) return undefined;
    const name = definitionName(reference);
    const kind =
      this.#kinds.get(name) ??
      contractKind(reference, (await this.client.find(CustomResourceDefinition, { name }))?.metadata.labels);
    if (!kind) return undefined;
    this.#kinds.set(name, kind);
    const object = await this.client.find(kind, { namespace: this.at.namespace, name: reference.name });
    return object && { object, contract: kind.contract };
  }
}
