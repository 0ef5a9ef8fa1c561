import {
  AGENT_LEASE,
  AGENT_USER_PREFIX,
  CLIENT_SIGNER,
  REQUEST_PREFIXES,
  TOKEN_GROUP,
  TOKEN_NAMESPACE,
  TOKEN_SECRET_TYPE,
} from '../api/cluster/registration.ts';
import { FINALIZERS, HUB_USER, LABELS } from '../api/keys.ts';
import type { UntypedObject } from '../kube/object.ts';
import { refusal } from './refusal.ts';

const BY_AGENT = `request.userInfo.username.startsWith('${AGENT_USER_PREFIX}')`;
const BY_TOKEN = `'${TOKEN_GROUP}' in request.userInfo.groups`;
const BY_HUB = `request.userInfo.username == '${HUB_USER}'`;
const FOR_AGENTS = `object.?subjects.orValue([]).all(each, each.kind == 'User' && each.name.startsWith('${AGENT_USER_PREFIX}'))`;
const UNATTACHED = '!has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)';

/** What RBAC cannot say about the rights of agents and tokens, and about those that the hub has for their sake. */
export function registrationPolicies(): UntypedObject[] {
  return [...agentLimits(), ...hubLimits()];
}

function agentLimits(): UntypedObject[] {
  const unchanged = ['generation', 'generateName', 'labels', 'annotations', 'ownerReferences'].map(
    (field) => `object.metadata.?${field} == oldObject.metadata.?${field}`,
  );
  const otherFinalizers = ['object', 'oldObject'].map(
    (state) => `${state}.metadata.?finalizers.orValue([]).filter(each, each != '${FINALIZERS.work}')`,
  );
  // Both kinds of user have their member or their id in third place.
  const ownRequest = `(${BY_AGENT} ? '${REQUEST_PREFIXES.agent}' : '${REQUEST_PREFIXES.token}') + request.userInfo.username.split(':')[2]`;
  const isSound = `object.spec.signerName == '${CLIENT_SIGNER}' && '${LABELS.system}' in object.metadata.?labels.orValue({}) && ${UNATTACHED}`;
  return [
    ...refusal(
      'fleetkeel-agent-works',
      ['work.karmada.io', ['works'], ['UPDATE']],
      {
        expression: [...unchanged, otherFinalizers.join(' == ')].join(' && '),
        message: 'An agent may change nothing of a Work but its status and its own finalizer',
      },
      { when: BY_AGENT },
    ),
    ...refusal(
      'fleetkeel-agent-lease',
      ['coordination.k8s.io', ['leases'], ['CREATE', 'UPDATE']],
      {
        expression: `object.metadata.name == '${AGENT_LEASE}' && !has(object.metadata.labels) && ${UNATTACHED}`,
        message: `An agent may keep only the Lease ${AGENT_LEASE}, with no labels, finalizers or owners`,
      },
      { when: BY_AGENT },
    ),
    ...refusal(
      'fleetkeel-agent-requests',
      ['certificates.k8s.io', ['certificatesigningrequests'], ['CREATE', 'DELETE']],
      {
        expression: `request.name == ${ownRequest} && (request.operation == 'DELETE' || (${isSound}))`,
        message: 'An agent or a registration token may make only its own request for a client certificate',
      },
      { when: `${BY_AGENT} || ${BY_TOKEN}` },
    ),
  ];
}

function hubLimits(): UntypedObject[] {
  return [
    ...refusal(
      'fleetkeel-hub-grants',
      ['rbac.authorization.k8s.io', ['*'], ['CREATE', 'UPDATE', 'DELETE']],
      {
        expression: `request.name.startsWith('${AGENT_USER_PREFIX}') && (request.operation == 'DELETE' || ${FOR_AGENTS})`,
        message: 'The hub may write no RBAC objects but those of agents',
      },
      { when: BY_HUB },
    ),
    ...refusal(
      'fleetkeel-hub-requests',
      ['certificates.k8s.io', ['certificatesigningrequests'], ['CREATE']],
      { expression: 'false', message: 'The hub approves requests for certificates, so it may make none' },
      { when: BY_HUB },
    ),
    ...refusal(
      'fleetkeel-hub-tokens',
      ['', ['secrets'], ['UPDATE']],
      {
        expression: `object.type == '${TOKEN_SECRET_TYPE}' && object.?data == oldObject.?data`,
        message: `In ${TOKEN_NAMESPACE}, the hub may only mark a registration token as spent`,
      },
      { when: `${BY_HUB} && request.namespace == '${TOKEN_NAMESPACE}'` },
    ),
  ];
}
