import { groupBy } from '../../runtime/group-by.ts';
import { isContainer, isVolume } from '../containers.ts';
import { describeRef } from '../names.ts';
import { listOf } from '../wording.ts';
import { copyKey, type BrakeView, type Deletion, type Finding, type Leaving } from './batch.ts';
import { holdContainers } from './container-rule.ts';
import { countedAmong, holdDeletions } from './deletion-rule.ts';
import { withDependencies } from './dependencies.ts';
import { Neighbours, usedBy } from './neighbours.ts';
import { holdEmptiedMembers, holdLastCopies, holdManyMembers } from './placement-rules.ts';

export interface Verdict {
  held: Finding[];
  passed: Leaving[];
  /** The deletions among those that passed which count against later ones. */
  counted: Deletion[];
}

/** Says which of the removals that were gathered together must wait for a person. It is pure, and `plan` calls it too. */
export function judge(batch: Leaving[], view: BrakeView): Verdict {
  const neighbours = new Neighbours(batch, view);
  const free = new Map(batch.map((copy) => [copyKey(copy), copy]));
  const isFree = (copy: Leaving): boolean => free.has(copyKey(copy));
  const held = holdContainers(batch, view);
  for (const copy of held.flatMap(({ copies }) => copies)) free.delete(copyKey(copy));

  /** The first rule to hold a copy keeps it. */
  function hold(findings: Finding[]): void {
    for (const finding of findings) {
      const own = finding.copies.filter(isFree);
      for (const copy of own) free.delete(copyKey(copy));
      const companions = companionsOf(own, [...free.values()]);
      for (const copy of companions) free.delete(copyKey(copy));
      if (own.length > 0) held.push({ ...finding, copies: [...own, ...companions] });
    }
  }

  const deleted = [...free.values()].filter(({ cause }) => cause === 'TemplateDeleted');
  const counted = countedAmong(deleted, neighbours, view);
  hold(holdDeletions(deleted, counted, view));

  // A dependency goes while its dependant stays only if a policy was told to stop bringing it along.
  const moved = [...free.values()].filter(
    (copy) =>
      copy.cause === 'PlacementChanged' || (copy.cause === 'NoLongerRequired' && neighbours.use(copy)),
  );
  hold(holdManyMembers(moved, view));
  hold(holdEmptiedMembers(moved, view));
  // A hold for a last healthy copy lifts by itself, so what must wait for a person is taken first.
  hold(holdData([...free.values()]));
  hold(holdLastCopies(moved, neighbours, view));

  const passed = [...free.values()];
  const identities = new Set(
    passed.map(({ identity }) => identity).filter((identity) => counted.has(identity)),
  );
  return {
    held: withDependencies(held, batch, view),
    passed,
    counted: [...identities].map((identity) => ({ identity, at: view.now })),
  };
}

function holdData(batch: Leaving[]): Finding[] {
  const precious = batch.filter(({ template }) => isVolume(template) || isContainer(template));
  return [...groupBy(precious, ({ template }) => template.namespace).values()].map((copies) => {
    const names = [...new Set(copies.map(({ template }) => describeRef(template)))];
    return { reason: 'HoldsData', message: `Removing ${listOf(names)} may destroy data`, copies };
  });
}

const placeOf = ({ member, change }: Leaving): string => `${member} ${change?.policy}`;

/** What a held copy needs in order to go on working: what it refers to, and what its policy placed beside it. */
function companionsOf(held: Leaving[], others: Leaving[]): Leaving[] {
  if (others.length === 0) return [];
  const places = new Set(held.filter(({ change }) => change).map(placeOf));
  const fellows = new Set(others.filter((copy) => places.has(placeOf(copy))));
  const used = new Set(
    [...held, ...fellows].flatMap(({ work, member }) =>
      usedBy(work).map((identity) => copyKey({ identity, member })),
    ),
  );
  return others.filter((copy) => fellows.has(copy) || used.has(copyKey(copy)));
}
