import { ANNOTATIONS, LABELS } from '../api/keys.ts';
import { hashJson } from '../kube/json.ts';
import type { KubeObject, ObjectName } from '../kube/object.ts';

/** The field manager of everything that is written to a member. */
export const FIELD_MANAGER = 'fleetkeel';

/** Whom a copy belongs to. Neither part is a UID, so a Work that is made again still finds its copies. */
export interface Owner {
  fleetId: string;
  work: ObjectName;
}

/** The manifest as it goes to the member. */
export function markAsOurs<T extends KubeObject>(manifest: T, { fleetId, work }: Owner): T {
  const { labels, annotations } = manifest.metadata;
  const metadata = {
    ...manifest.metadata,
    labels: { ...labels, [LABELS.managed]: 'true', [LABELS.fleet]: fleetId },
    annotations: {
      ...annotations,
      [ANNOTATIONS.workName]: work.name,
      [ANNOTATIONS.workNamespace]: work.namespace,
      [ANNOTATIONS.revision]: hashJson(manifest),
    },
  };
  return { ...manifest, metadata };
}

/** The name of the Work of this fleet that an object on a member belongs to, if any. */
export function workNameOf({ metadata }: KubeObject, fleetId: string): string | undefined {
  return metadata.labels?.[LABELS.fleet] === fleetId
    ? metadata.annotations?.[ANNOTATIONS.workName]
    : undefined;
}

export function isOurs(object: KubeObject, { fleetId, work }: Owner): boolean {
  return workNameOf(object, fleetId) === work.name;
}

export function revisionOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.revision];
}

/** The merge patch that makes a copy nobody's. An apply without the marks would also reset what it leaves out. */
export function releasePatch({ metadata }: KubeObject, mark: Record<string, string> = {}): object {
  const { workName, workNamespace, revision, created, conflictResolution } = ANNOTATIONS;
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: nulls([LABELS.managed, LABELS.fleet]),
      annotations: { ...nulls([workName, workNamespace, revision, created, conflictResolution]), ...mark },
    },
  };
}

function nulls(keys: string[]): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}
