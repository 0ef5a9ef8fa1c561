import type {
  MatchCondition,
  ValidatingWebhookConfiguration,
} from 'kubernetes-types/admissionregistration/v1.js';
import { ANNOTATIONS, LABELS, PART_OF, POLICY_GROUP } from '../../api/admission/keys.ts';
import type { AnyPolicy } from '../../api/admission/policies.ts';
import { kindOf, typeMeta, type ObjectName, type Typed } from '../../kube/object.ts';
import { isMutating } from '../entry.ts';
import { reachOf, sparesPolicies } from '../reach.ts';
import { nameFor, SERVICE_PORT } from './names.ts';

/** Of either kind, which have the same fields as far as we go. */
export type WebhookConfiguration = Typed<ValidatingWebhookConfiguration>;

const API = 'admissionregistration.k8s.io/v1';
const Validating = kindOf<WebhookConfiguration>(API, 'ValidatingWebhookConfiguration');
const Mutating = kindOf<WebhookConfiguration>(API, 'MutatingWebhookConfiguration');
export const WEBHOOK_KINDS = [Validating, Mutating];

const MOST_CONDITIONS = 64;

export interface Registration {
  id: string;
  /** The controller's. */
  namespace: string;
  exempt: string[];
  /** As PEM. */
  authorities: string;
}

/** A monitor policy is to have no effect, also when its server is down. */
export function failurePolicyOf({ spec }: AnyPolicy): 'Fail' | 'Ignore' {
  return spec.failurePolicy ?? (spec.mode === 'monitor' ? 'Ignore' : 'Fail');
}

export function webhookFor(
  policy: AnyPolicy,
  { id, namespace, exempt, authorities }: Registration,
): WebhookConfiguration {
  const { metadata, spec } = policy;
  const service = {
    namespace,
    name: nameFor(spec.policyServer),
    path: `/validate/${id}`,
    port: SERVICE_PORT,
  };
  const own = spec.matchConditions ?? [];
  const seesServers = metadata.namespace === namespace || spec.allowInsideAdmissionControllerNamespace;
  const spared = [
    ...(seesServers ? [isAServer(namespace)] : []),
    ...(sparesPolicies(spec.rules) ? [`request.resource.group == '${POLICY_GROUP}'`] : []),
  ];
  return {
    ...typeMeta(isMutating(policy) ? Mutating : Validating),
    metadata: {
      name: id,
      labels: { [LABELS.partOf]: PART_OF, [LABELS.server]: spec.policyServer },
      annotations: {
        [ANNOTATIONS.policyKind]: policy.kind,
        [ANNOTATIONS.policyName]: metadata.name,
        [ANNOTATIONS.policyNamespace]: metadata.namespace ?? '',
      },
    },
    webhooks: [
      {
        name: `${id}.kubewarden.admission`,
        clientConfig: { service, caBundle: Buffer.from(authorities).toString('base64') },
        ...reachOf(policy, exempt),
        matchConditions: spared.length > 0 && own.length < MOST_CONDITIONS ? [...own, noneOf(spared)] : own,
        failurePolicy: failurePolicyOf(policy),
        matchPolicy: spec.matchPolicy,
        sideEffects: spec.sideEffects ?? 'None',
        timeoutSeconds: spec.timeoutSeconds,
        admissionReviewVersions: ['v1'],
      },
    ],
  };
}

const label = (key: string): string => `object.?metadata.?labels[?'${key}'].orValue('')`;

/** Or a server that is down could never come back. Whoever could feign these labels there can replace the servers anyway. */
function isAServer(namespace: string): string {
  return [
    `request.?namespace.orValue('') == '${namespace}'`,
    'object != null',
    `${label(LABELS.partOf)} == '${PART_OF}'`,
    `${label(LABELS.component)} in ['policy-server', 'controller']`,
  ].join(' && ');
}

function noneOf(cases: string[]): MatchCondition {
  return { name: 'fleetkeel.io/not-policy-itself', expression: cases.map((one) => `!(${one})`).join(' && ') };
}

/** The policy that a webhook configuration is for. */
export function holderOf({ metadata: { annotations = {} } }: WebhookConfiguration): {
  kind: string;
  metadata: ObjectName;
} {
  const [kind = '', name = '', namespace] = [
    ANNOTATIONS.policyKind,
    ANNOTATIONS.policyName,
    ANNOTATIONS.policyNamespace,
  ].map((key) => annotations[key]);
  return { kind, metadata: { name, namespace: namespace || undefined } };
}

export function authoritiesIn({ webhooks }: WebhookConfiguration): string {
  return Buffer.from(webhooks?.[0]?.clientConfig.caBundle ?? '', 'base64').toString();
}
