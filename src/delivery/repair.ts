import type { Repair } from '../api/work/work.ts';
import { pathToField, pathToItem } from '../kube/field-path.ts';
import { isRecord, sameJson, valueAt, without } from '../kube/json.ts';
import type { KubeObject } from '../kube/object.ts';
import { branchesOf, covers, follow, isEmpty, isItem, ourFields, type FieldTree } from './drift.ts';
import { FIELD_MANAGER } from './identity.ts';

/** One place in a copy: what should be there, what is, and who owns it. */
interface Place {
  path: string;
  wanted: unknown;
  live: unknown;
  ours: FieldTree | undefined;
  others: { manager: string; tree: FieldTree }[];
}

const MOST_FIELDS = 20;

/** Which of the manifest's fields were changed in a copy, and by whom. It names no value, as that may be a Secret's. */
export function driftOf(
  live: KubeObject,
  manifest: KubeObject,
): Pick<Repair, 'fields' | 'managers'> | undefined {
  const others = (live.metadata.managedFields ?? [])
    .filter(({ manager }) => manager !== FIELD_MANAGER)
    .map(({ manager = '', fieldsV1 }) => ({ manager, tree: (fieldsV1 ?? {}) as FieldTree }));
  const changed = changedAt({
    path: '',
    wanted: without(manifest, ['apiVersion', 'kind']),
    live,
    ours: ourFields(live),
    others,
  });
  if (changed.length === 0) return undefined;
  const managers = [...new Set(changed.flatMap((place) => place.others.map(({ manager }) => manager)))];
  return {
    fields: changed.slice(0, MOST_FIELDS).map(({ path }) => path),
    // Removing a field leaves no trace of who did it.
    managers: managers.length > 0 ? managers : undefined,
  };
}

function changedAt(place: Place): Place[] {
  const { path, wanted, live, ours, others } = place;
  if (isEmpty(wanted) || sameJson(wanted, live) || (ours && covers(ours, wanted, live))) return [];
  if (isRecord(wanted)) {
    return Object.entries(wanted).flatMap(([key, value]) =>
      changedAt(stepInto(place, `f:${key}`, pathToField(path, key), value)),
    );
  }
  const steps = [ours ?? {}, ...others.map(({ tree }) => tree)].flatMap(branchesOf).map(([step]) => step);
  if (!Array.isArray(wanted) || steps.length === 0) return [place];
  return wanted.flatMap((item: unknown, index) => {
    const [step, inner] = [steps.find((each) => isItem(each, item)), pathToItem(path, item, index)];
    return step ? changedAt(stepInto(place, step, inner, item)) : [{ ...place, path: inner, others: [] }];
  });
}

function stepInto({ live, ours, others }: Place, step: string, path: string, wanted: unknown): Place {
  const branchOf = (tree: FieldTree | undefined): FieldTree | undefined =>
    valueAt(tree, step) as FieldTree | undefined;
  return {
    path,
    wanted,
    live: follow(live, step),
    ours: branchOf(ours),
    others: others.flatMap(({ manager, tree }) => {
      // A map that is owned whole has no branches, and all that is in it is its owner's.
      const branch = Object.keys(tree).length === 0 ? tree : branchOf(tree);
      return branch ? { manager, tree: branch } : [];
    }),
  };
}
