import { ResourceBinding, type Binding } from '../../api/work/binding.ts';
import { definitionOf } from '../../delivery/containers.ts';
import type { ObjectRef } from '../../delivery/names.ts';
import { fetchBinding } from '../../dispatch/bindings.ts';
import type { Client } from '../../kube/client.ts';
import { mapAtMost } from '../../runtime/at-most.ts';
import type { Outputs } from '../fleet/snapshot.ts';
import { readWorksOf } from '../fleet/works.ts';

const AT_ONCE = 8;

/** An object's own Works and binding, and those of the templates that bring it along. */
export async function readOutputsOf(fleet: Client, subject: ObjectRef): Promise<Outputs> {
  const [works, binding, definition] = await Promise.all([
    readWorksOf(fleet, subject),
    fetchBinding(fleet, subject),
    definitionBindingOf(fleet, subject),
  ]);
  const parents = (
    await mapAtMost(AT_ONCE, binding?.spec.requiredBy ?? [], (parent) => fleet.find(ResourceBinding, parent))
  ).flatMap((parent) => parent ?? []);
  const theirs = await mapAtMost(AT_ONCE, parents, ({ spec }) => readWorksOf(fleet, spec.resource));
  return { works: [works, ...theirs].flat(), bindings: [binding ?? [], definition ?? [], parents].flat() };
}

/** A member to which a CRD is on its way counts as serving the kind. */
async function definitionBindingOf(fleet: Client, subject: ObjectRef): Promise<Binding | undefined> {
  const served = await fleet.discovery.find(subject);
  const definition = served && definitionOf({ ...subject, plural: served.plural });
  return definition && fetchBinding(fleet, definition);
}
