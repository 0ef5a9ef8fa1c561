import { isConflict, messageOf } from '../../kube/errors.ts';
import { condition } from '../../lifecycle/conditions.ts';
import type { NewCondition } from '../../runtime/conditions.ts';
import { TerminalError } from '../../runtime/errors.ts';

/** If the step fails, the condition that the core repeats says so too. */
export async function reportingIn<T>(
  status: { set(condition: NewCondition): unknown },
  type: string,
  step: () => Promise<T>,
): Promise<T> {
  try {
    return await step();
  } catch (error) {
    const isRoutine = isConflict(error) || (error instanceof Error && error.name === 'AbortError');
    const reason = error instanceof TerminalError ? error.reason : 'Failed';
    if (!isRoutine) status.set(condition(type, false, reason, messageOf(error)));
    throw error;
  }
}
