import type { AnyPolicy } from '../../api/admission/policies.ts';
import { withoutManagedFields } from '../../runtime/informer.ts';

// An API server stores settings that are nested thousands of levels deep. A server refuses a whole policies.yml
// for one such entry, and comparing or hashing it overflows the stack. So they are dropped on the way into the cache.

export const DEEPEST_SETTINGS = 64;
const MARK = 'fleetkeel.io/nested-too-deeply';

/** A policy as the controller caches it. */
export function withBoundedSettings(stored: AnyPolicy): AnyPolicy {
  const policy = withoutManagedFields(stored);
  if (!settingsOf(policy).some(isTooDeep)) return policy;
  const marked = { settings: { [MARK]: true } };
  const { spec } = policy;
  if (!('policies' in spec)) return { ...policy, spec: { ...spec, ...marked } };
  const members = Object.entries(spec.policies).map(([name, member]) => [name, { ...member, ...marked }]);
  return { ...policy, spec: { ...spec, policies: Object.fromEntries(members) as object } } as AnyPolicy;
}

export function hasLostItsSettings(policy: AnyPolicy): boolean {
  return settingsOf(policy).some((settings) => settings?.[MARK] === true);
}

function settingsOf({ spec }: AnyPolicy): (Record<string, unknown> | undefined)[] {
  return 'policies' in spec ? Object.values(spec.policies).map(({ settings }) => settings) : [spec.settings];
}

function isTooDeep(settings: unknown): boolean {
  const exceeds = (value: unknown, room: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    (room === 0 || Object.values(value).some((item) => exceeds(item, room - 1)));
  return exceeds(settings, DEEPEST_SETTINGS);
}
