import type { HeldTemplate, RemovalHold } from '../../api/fleet/removal-hold.ts';
import { compareText } from '../../kube/json.ts';
import { groupBy } from '../../runtime/group-by.ts';
import { identityOf } from '../names.ts';
import { withoutName } from '../wording.ts';
import { copyKey, type Finding, type Leaving } from './batch.ts';

type HoldSpec = RemovalHold['spec'];

// With the longest names, these keep a hold well below what etcd stores in one object.
const MOST_TEMPLATES = 1000;
const MOST_COPIES = 5000;
const MOST_CAUSES = 10;

const CAUSES: Partial<Record<Leaving['cause'], string>> = {
  TemplateDeleted: 'The templates were deleted on the fleet API',
  NoLongerRequired: 'What was brought along is no longer needed',
  Evicted: 'A drain or a failover moves them away',
  Rescheduled: 'Scaling or rebalancing leaves their members no share',
};

/** A finding as one hold, or as several if it is too large for one. */
export function holdSpecsOf({ reason, message, copies }: Finding): HoldSpec[] {
  const causes = causesOf(copies);
  const templates = [...groupBy(copies, ({ identity }) => identity)]
    .toSorted(([left], [right]) => compareText(left, right))
    .map(([, group]): HeldTemplate => {
      const [{ template, change }] = group;
      const { apiVersion, kind, namespace, name } = template;
      const clusters = group.map(({ member }) => member).toSorted(compareText);
      return { apiVersion, kind, namespace, name, policy: change?.policy, clusters };
    });

  const specs: HoldSpec[] = [];
  for (const template of templates) {
    let spec = specs.at(-1);
    if (!spec || spec.removals.length >= MOST_TEMPLATES || spec.copies >= MOST_COPIES) {
      spec = { reason, message, causes: causes.slice(0, MOST_CAUSES), copies: 0, removals: [] };
      specs.push(spec);
    }
    spec.removals.push(template);
    spec.copies += template.clusters.length;
  }
  return specs;
}

/** What is said alike of several members is said once. */
function causesOf(copies: Leaving[]): string[] {
  const said = new Map(
    copies.map(({ change, cause, member }) => [change?.explanation ?? CAUSES[cause] ?? '', member]),
  );
  said.delete('');
  return [...groupBy(said, ([text, member]) => withoutName(text, member))].map(([shared, [[own], another]]) =>
    another ? shared : own,
  );
}

export function copiesIn(removals: HeldTemplate[]): number {
  return removals.reduce((sum, { clusters }) => sum + clusters.length, 0);
}

/** The `copyKey` of each copy in a hold. */
export function copiesListedIn({ removals }: HoldSpec): string[] {
  return removals.flatMap((template) => {
    const identity = identityOf(template);
    return template.clusters.map((member) => copyKey({ identity, member }));
  });
}
