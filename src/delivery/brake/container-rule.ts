import { groupKind } from '../../kube/object.ts';
import { groupBy } from '../../runtime/group-by.ts';
import { containersOf, isContainer } from '../containers.ts';
import { describeRef, identityOf, type ObjectRef } from '../names.ts';
import { copyKey, leavingOf, type BrakeView, type Finding, type Leaving } from './batch.ts';
import { isBeyondHolding, needsJudging } from './triage.ts';

/** The Namespace or the CRD whose deletion takes this copy along, which may be its own template. */
export function goingContainerOf(copy: Leaving, view: Pick<BrakeView, 'isGoing'>): ObjectRef | undefined {
  if (copy.container) return copy.container;
  if (copy.cause === 'TemplateDeleted' && isContainer(copy.template)) return copy.template;
  return containersOf(copy.template).find((container) => view.isGoing(container));
}

/**
 * Holds a deleted Namespace or CRD with all that is in it. The fleet API empties one over seconds or minutes, so
 * the hold also lists what it has yet to get to.
 */
export function holdContainers(batch: Leaving[], view: BrakeView): Finding[] {
  const inside = batch.flatMap((copy) => {
    const container = goingContainerOf(copy, view);
    return container ? { ...copy, container } : [];
  });
  if (inside.length === 0) return [];
  const going = new Set(inside.map(({ container }) => identityOf(container)));
  const asked = new Set(batch.map(copyKey));

  const coming = view.works
    .list()
    .flatMap((work) => leavingOf({ work, cause: 'TemplateDeleted' }))
    .flatMap((copy) => {
      const container = [copy.template, ...containersOf(copy.template)].find((ref) =>
        going.has(identityOf(ref)),
      );
      return container && view.isGoing(container) ? { ...copy, container } : [];
    })
    .filter((copy) => !asked.has(copyKey(copy)) && !view.isHeld(copy.identity, copy.member))
    .filter((copy) => !isBeyondHolding(copy) && !view.isPreserved(copy.work))
    .filter((copy) => needsJudging(copy, view.settings, view.now));

  return [...groupBy([...inside, ...coming], ({ container }) => identityOf(container)).values()].map(
    (copies) => {
      const [{ container }] = copies;
      const isNamespace = groupKind(container) === 'Namespace';
      return {
        reason: isNamespace ? 'NamespaceDeleted' : 'DefinitionDeleted',
        message: `${describeRef(container)} was deleted on the fleet API, which takes along ${isNamespace ? 'all that is in it' : 'every object of its kind'}`,
        copies,
      };
    },
  );
}
