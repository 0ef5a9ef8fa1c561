import { ClusterRole } from '../kube/kinds.ts';
import { typeMeta, type UntypedObject } from '../kube/object.ts';
import { refusal } from './refusal.ts';

const GROUP = 'fleetkeel.io';
const APPROVER_ROLE = 'fleetkeel:removal-approver';

// RBAC knows verbs that no request uses. These two are asked of it here: `approve`, and the hub's own `hold`.
const may = (verb: string): string =>
  `authorizer.group('${GROUP}').resource('removalholds').check('${verb}').allowed()`;
const changes = (field: string): string => `object.spec.?${field} != oldObject.spec.?${field}`;
const NEEDS_APPROVE = `needs the verb approve on removalholds.${GROUP}, which the ClusterRole ${APPROVER_ROLE} gives`;

/** Makes approving a permission of its own, which the right to edit holds or settings does not include. */
export function brakePolicies(): UntypedObject[] {
  const listChanges = ['reason', 'message', 'causes', 'copies', 'removals'].map(changes).join(' || ');
  return [
    ...refusal(
      'fleetkeel-removal-decision',
      [GROUP, ['removalholds'], ['CREATE', 'UPDATE']],
      { expression: may('approve'), message: `Deciding on a removal ${NEEDS_APPROVE}` },
      { when: `oldObject == null ? has(object.spec.decision) : ${changes('decision')}` },
    ),
    ...refusal(
      'fleetkeel-removal-list',
      [GROUP, ['removalholds'], ['CREATE', 'UPDATE']],
      { expression: may('hold'), message: 'Only the hub makes a RemovalHold or changes what it lists' },
      {
        when: `oldObject == null || ${listChanges} || object.metadata.?finalizers != oldObject.metadata.?finalizers`,
      },
    ),
    ...refusal('fleetkeel-brake-settings', [GROUP, ['fleetsettings'], ['CREATE', 'UPDATE', 'DELETE']], {
      expression: may('approve'),
      message: `Changing the brake's settings approves removals in advance, and so ${NEEDS_APPROVE}`,
    }),
  ];
}

/** Nobody is bound to it. Administrators have the verb through `*`. */
export function approverRole(): ClusterRole {
  return {
    ...typeMeta(ClusterRole),
    metadata: { name: APPROVER_ROLE },
    rules: [
      {
        apiGroups: [GROUP],
        resources: ['removalholds'],
        verbs: ['get', 'list', 'watch', 'patch', 'approve'],
      },
      { apiGroups: [GROUP], resources: ['fleetsettings'], verbs: ['get', 'create', 'patch'] },
    ],
  };
}
