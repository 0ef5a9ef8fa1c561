import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, freeForm, rule, rules } from '../fields.ts';
import { alsoAsAlpha, KUBEWARDEN, members } from './definition.ts';
import { HOST_CAPABILITIES } from './keys.ts';

export const WEBHOOK_PORT = 8443;
export const READINESS_PORT = 8081;

const port = z.int().min(1).max(65_535);
const texts = z.record(z.string(), z.string());
const intOrString = z.union([z.int(), z.string()]);

const amounts = z
  .record(
    z.string(),
    intOrString.meta({
      maxLength: 64,
      ...rule(
        "isQuantity(string(self)) && !string(self).startsWith('-')",
        'must be a quantity that is not negative, such as 100m or 1Gi',
      ),
    }),
  )
  .meta({ maxProperties: 32 });

/** `*`, each capability, and each prefix of one followed by `/*`. */
const capabilityPatterns = HOST_CAPABILITIES.flatMap((capability) =>
  capability.split('/').map((_part, index, parts) => [...parts.slice(0, index), '*'].join('/')),
);

const spec = z
  .object({
    image: z.string().min(1).describe("Fleetkeel's image, or Kubewarden's policy-server."),
    replicas: z.int().min(0),
    minAvailable: intOrString
      .describe('With this or maxUnavailable, it has a PodDisruptionBudget.')
      .optional(),
    maxUnavailable: intOrString.optional(),
    annotations: texts.describe('For its Deployment and pods.').optional(),
    labels: texts.describe('For its Deployment and pods.').optional(),
    env: z
      .array(z.object({ name: z.string(), value: z.string().optional(), valueFrom: freeForm.optional() }))
      .optional(),
    serviceAccountName: z.string().describe('Whose rights context-aware policies read with.').optional(),
    imagePullSecret: z
      .string()
      .describe("A Secret of type kubernetes.io/dockerconfigjson in the controller's namespace, for modules.")
      .optional(),
    insecureSources: z
      .array(z.string())
      .describe('Hosts, with their port, that may use plain HTTP or any certificate.')
      .optional(),
    sourceAuthorities: z
      .record(z.string(), z.array(z.string()))
      .describe('By host and port, more CAs to trust, as PEM.')
      .optional(),
    verificationConfig: z
      .string()
      .describe('A ConfigMap whose key verification-config says who must have signed each module.')
      .optional(),
    sigstoreTrustConfig: z
      .string()
      .describe(
        "A ConfigMap with the key sigstore-trust-config. It is for keyless signatures, which only Kubewarden's image checks; Fleetkeel's refuses to start with it.",
      )
      .optional(),
    securityContexts: z
      .object({ container: freeForm.optional(), pod: freeForm.optional() })
      .describe('Each replaces its restricted default whole.')
      .optional(),
    affinity: freeForm.optional(),
    limits: amounts.optional(),
    requests: amounts.optional(),
    tolerations: z.array(freeForm).optional(),
    priorityClassName: z.string().optional(),
    namespacedPoliciesCapabilities: z
      .array(z.enum([...new Set([...capabilityPatterns, ...HOST_CAPABILITIES])]))
      .describe('The host calls that namespaced policies may make. By default none.')
      .optional(),
    webhookPort: port.describe(`By default ${WEBHOOK_PORT}.`).optional(),
    readinessProbePort: port.describe(`By default ${READINESS_PORT}.`).optional(),
    metricsPort: port
      .describe("With this, the Service has a port that leads to the pods' /metrics.")
      .optional(),
  })
  .meta(
    rules(
      [
        '!has(self.minAvailable) || !has(self.maxUnavailable)',
        'minAvailable and maxUnavailable cannot both be set',
      ],
      [
        `self.?webhookPort.orValue(${WEBHOOK_PORT}) != self.?readinessProbePort.orValue(${READINESS_PORT})`,
        'webhookPort and readinessProbePort must differ',
      ],
      [
        `!has(self.requests) || !has(self.limits) || self.requests.all(name, !(name in self.limits) ||
          !quantity(string(self.requests[name])).isGreaterThan(quantity(string(self.limits[name]))))`,
        'a value in requests cannot be greater than that in limits',
      ],
    ),
  );

export type PolicyServer = ObjectOf<typeof PolicyServer>;
/** A Deployment that evaluates the admission policies which name it. */
export const PolicyServer = alsoAsAlpha(
  defineKind({
    ...KUBEWARDEN,
    kind: 'PolicyServer',
    plural: 'policyservers',
    scope: 'Cluster',
    shortNames: ['ps'],
    description: 'A Deployment that evaluates the admission policies which name it.',
    spec,
    status: z.object({ conditions: conditionsSchema, members }),
    columns: [
      { name: 'Replicas', type: 'integer', jsonPath: '.spec.replicas' },
      { name: 'Image', type: 'string', jsonPath: '.spec.image' },
      conditionColumn('Ready'),
    ],
    rules: [
      {
        rule: "self.metadata.name.matches('^[a-z0-9-]{1,49}$')",
        message:
          'the name may have at most 49 characters and no dot, since policy-server-<name> must name a Service',
      },
    ],
  }),
);
