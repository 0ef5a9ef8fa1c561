import type { BrakeSettings } from '../../api/fleet/settings.ts';
import { groupKind } from '../../kube/object.ts';
import { isVolume } from '../containers.ts';
import type { ObjectRef } from '../names.ts';
import { leavesCopy, removalOf } from '../removal.ts';
import type { Leaving } from './batch.ts';

/** Whether a removal goes ahead even if a hold lists its copy: it has begun, destroys nothing, or makes way for a new run. */
export function isBeyondHolding(copy: Leaving): boolean {
  return removalOf(copy.work) !== undefined || leavesCopy(copy) || copy.cause === 'Replaced';
}

/** Whether a removal that no hold lists must be gathered and judged. */
export function needsJudging({ cause, template }: Leaving, settings: BrakeSettings, now: number): boolean {
  if (!settings.enabled || isAllowed(template, settings, now)) return false;
  return isVolume(template) || (cause !== 'Evicted' && cause !== 'Rescheduled');
}

function isAllowed(template: ObjectRef, { allowances = [] }: BrakeSettings, now: number): boolean {
  const namespace = groupKind(template) === 'Namespace' ? template.name : template.namespace;
  return allowances.some(
    (allowance) => allowance.namespace === namespace && now < Date.parse(allowance.until),
  );
}
