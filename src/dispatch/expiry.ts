import { LABELS } from '../api/keys.ts';
import { conditionIn, holds } from '../delivery/health.ts';
import { hasEnded } from '../delivery/runs.ts';
import { valueAt } from '../kube/json.ts';
import { groupKind, type UntypedObject } from '../kube/object.ts';
import type { Report } from './status/reports.ts';

/** When a Job's `ttlSecondsAfterFinished` is over. One member's failure does not cut short the run on another. */
export function expiryOf(template: UntypedObject, reports: Report[]): number {
  const seconds = valueAt(template, 'spec', 'ttlSecondsAfterFinished');
  if (groupKind(template) !== 'Job.batch' || typeof seconds !== 'number') return Infinity;
  const ending = ['Complete', 'Failed'].find((type) => holds(template.status, type));
  const isRunning = reports.some(({ applied, away, status }) => applied && !away && !hasEnded('Job', status));
  if (!ending || isRunning || template.metadata.labels?.[LABELS.deletionProtected] === 'Always') {
    return Infinity;
  }
  return Date.parse(String(conditionIn(template.status, ending)?.lastTransitionTime)) + seconds * 1000;
}
