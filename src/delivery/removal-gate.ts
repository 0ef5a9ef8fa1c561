import { Cluster } from '../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../api/keys.ts';
import { Work } from '../api/work/work.ts';
import { unlessNotFound } from '../kube/errors.ts';
import { CustomResourceDefinition, Namespace } from '../kube/kinds.ts';
import { groupOf, isBeingDeleted } from '../kube/object.ts';
import type { Connection } from '../runtime/connection.ts';
import type { Informer } from '../runtime/informer.ts';
import type { Index } from '../runtime/store.ts';
import { readLive } from './live.ts';
import { identityOf, memberOf, templateOf, type ObjectRef, type TemplateRef } from './names.ts';

export interface Removal {
  work: Work;
  /** Under `Orphaned` only the Work goes. Its copy keeps its marks, for a new template of that name to find. */
  cause:
    | 'TemplateDeleted'
    | 'PlacementChanged'
    | 'Evicted'
    | 'Replaced'
    | 'NoLongerRequired'
    | 'AddOnDeleted'
    | 'AddOnMoved'
    | 'OptedOut'
    | 'Orphaned';
  /** Releases the copy even if the Work was not told so in time. */
  preserve?: boolean;
}

/** Whether the gate has let this hub-made Work take its copy along. */
export function isClearedToRemove(work: Work): boolean {
  const cause = removalOf(work);
  return cause !== undefined && cause !== 'Orphaned';
}

/** Why the gate let a Work go. One that has no cause keeps its copy, even if it is being deleted. */
export function removalOf({ metadata }: Work): Removal['cause'] | undefined {
  return metadata.annotations?.[ANNOTATIONS.removal] as Removal['cause'] | undefined;
}

/** The one way by which the hub takes anything off a member. A Work deleted any other way leaves its copy. */
export class RemovalGate {
  readonly #fleet: Connection;
  readonly #clusters: Informer<Cluster>;
  readonly #worksInside: Index<Work>;

  constructor(fleet: Connection) {
    this.#fleet = fleet;
    this.#clusters = fleet.informer(Cluster);
    this.#worksInside = fleet.informer(Work).index((work) => {
      const template = templateOf(work);
      return template ? containersOf(template).map((container) => placeOf(work, container)) : [];
    });
  }

  /** Whether the fleet API itself says that a template no longer exists. No cache can, and no error does. */
  async isGone(template: TemplateRef): Promise<boolean> {
    const { client } = this.#fleet;
    const found = await readLive(client, template);
    if (found !== 'unserved') return found === 'absent';
    // A built-in API that is switched off, or a CRD with no served version, still has its objects.
    const definition = definitionOf(template);
    return definition !== undefined && !(await client.find(CustomResourceDefinition, definition));
  }

  /** Marks the Work, then deletes it. A Namespace or a CRD waits for the Works inside it: ask again when one goes. */
  async remove({ work, cause, preserve }: Removal): Promise<void> {
    const cluster = this.#clusters.get(memberOf(work.metadata.namespace) ?? '');
    // A member that leaves keeps what it runs.
    if (!cluster || isBeingDeleted(cluster)) return;
    const template = templateOf(work);
    if (template && cause !== 'Orphaned' && this.#worksInside.has(placeOf(work, template))) return;

    const { client } = this.#fleet;
    const { uid, annotations } = work.metadata;
    if (annotations?.[ANNOTATIONS.removal] === undefined) {
      const metadata = { uid, annotations: { [ANNOTATIONS.removal]: cause } };
      const spec = preserve ? { preserveResourcesOnDeletion: true } : undefined;
      await unlessNotFound(client.patch(Work, work.metadata, { metadata, spec }));
    }
    if (!isBeingDeleted(work)) await client.delete(Work, work.metadata, { preconditions: { uid } });
  }
}

/** The Namespace and the CRD whose deletion would take this object along. */
export function containersOf(template: TemplateRef): ObjectRef[] {
  const namespace = template.namespace ? { ...Namespace, name: template.namespace } : undefined;
  return [namespace, definitionOf(template)].filter((container) => container !== undefined);
}

/** The CRD of a custom kind. Its group always has a dot in it, as only some built-in groups do. */
export function definitionOf(template: TemplateRef): ObjectRef | undefined {
  const group = groupOf(template.apiVersion);
  if (!group.includes('.') || BUILT_IN_GROUPS.has(group)) return undefined;
  return { ...CustomResourceDefinition, name: `${template.plural}.${group}` };
}

const BUILT_IN_GROUPS = new Set(
  [
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'certificates',
    'discovery',
    'flowcontrol.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
  ].map((name) => `${name}.k8s.io`),
);

function placeOf(work: Work, container: ObjectRef): string {
  return `${work.metadata.namespace} ${identityOf(container)}`;
}
