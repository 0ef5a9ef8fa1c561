import { hashJson, isRecord, parseJson, sameJson, valueAt, without } from '../kube/json.ts';
import type { KubeObject } from '../kube/object.ts';
import { FIELD_MANAGER } from './identity.ts';
import { retainsReplicas } from './manifest.ts';

// The API server records which fields each manager owns, as a tree whose keys are `f:<field>`, `k:<the keys of a
// list item>`, `v:<a value in a set>` and `.` for the node itself. Whoever changes or removes one of our fields
// takes it out of our tree, and what others add never enters it.
export type FieldTree = Record<string, unknown>;

/** Drops the other managers' records, which can outweigh the object. */
export function withOurFieldsOnly<T extends KubeObject>(copy: T): T {
  const managedFields = copy.metadata.managedFields?.filter(
    ({ manager, operation, subresource }) =>
      manager === FIELD_MANAGER && operation === 'Apply' && !subresource,
  );
  return { ...copy, metadata: { ...copy.metadata, managedFields } };
}

/** A hash of which fields we own in a copy, and of their values. It ignores everything else. */
export function fingerprintOf(copy: KubeObject): string {
  const tree = ourFields(copy);
  const spec = tree['f:spec'];
  const watched =
    retainsReplicas(copy) && isRecord(spec) ? { ...tree, 'f:spec': without(spec, ['f:replicas']) } : tree;
  return hashJson([copy.metadata.uid, ownedValues(copy, watched)]);
}

export function ownsReplicas(copy: KubeObject): boolean {
  return valueAt(ourFields(copy), 'f:spec', 'f:replicas') !== undefined;
}

/** Whether we still own every field of the manifest. Unlike a fingerprint, this needs no memory of the apply. */
export function ownsEveryField(copy: KubeObject, manifest: KubeObject): boolean {
  // The server tracks no owner for what names the object.
  const metadata = without(manifest.metadata, ['name', 'namespace', 'resourceVersion']);
  return covers(ourFields(copy), { ...without(manifest, ['apiVersion', 'kind']), metadata }, copy);
}

export function ourFields(copy: KubeObject): FieldTree {
  return (withOurFieldsOnly(copy).metadata.managedFields?.[0]?.fieldsV1 ?? {}) as FieldTree;
}

export function branchesOf(tree: FieldTree): [string, FieldTree][] {
  return Object.entries(tree).filter(
    (entry): entry is [string, FieldTree] => entry[0] !== '.' && isRecord(entry[1]),
  );
}

function ownedValues(value: unknown, tree: FieldTree): unknown {
  const branches = branchesOf(tree);
  if (branches.length === 0) return value;
  return Object.fromEntries(
    branches.map(([step, branch]) => [step, ownedValues(follow(value, step), branch) ?? null]),
  );
}

export function follow(value: unknown, step: string): unknown {
  if (step.startsWith('f:')) return valueAt(value, step.slice(2));
  return Array.isArray(value) ? value.find((item) => isItem(step, item)) : undefined;
}

/** A key that the item lacks is one that the server fills in, as it does a port's protocol. */
export function isItem(step: string, item: unknown): boolean {
  const wanted = parseJson(step.slice(2));
  if (!step.startsWith('k:') || !isRecord(wanted)) return sameJson(wanted, item);
  return Object.entries(wanted).every(([key, value]) => sameJson(valueAt(item, key) ?? value, value));
}

export function covers(tree: FieldTree, wanted: unknown, live: unknown): boolean {
  const branches = branchesOf(tree);
  // A leaf is owned whole. But a map from which every field of ours was taken looks the same, so look at it.
  if (branches.length === 0) return isRecord(wanted) ? contains(live, wanted) : true;
  if (Array.isArray(wanted)) {
    // An item that leaves a key to its default also fits the branch of a sibling, so count them as well.
    if (branches.length < wanted.length) return false;
    return wanted.every((item) =>
      branches.some(([step, branch]) => isItem(step, item) && covers(branch, item, follow(live, step))),
    );
  }
  return Object.entries(isRecord(wanted) ? wanted : {}).every(([key, value]) => {
    const branch = valueAt(tree, `f:${key}`);
    return isRecord(branch) ? covers(branch, value, valueAt(live, key)) : isEmpty(value);
  });
}

/** Whether `live` has all that `wanted` has. The server may have added defaults and dropped zero values. */
function contains(live: unknown, wanted: unknown): boolean {
  if (live === undefined) return !wanted || isEmpty(wanted);
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && wanted.every((item, index) => contains(live[index], item));
  }
  if (!isRecord(wanted)) return wanted === null || live === wanted;
  return Object.entries(wanted).every(([key, value]) => contains(valueAt(live, key), value));
}

export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isRecord(value) ? Object.values(value).every(isEmpty) : value === null || value === undefined;
}
