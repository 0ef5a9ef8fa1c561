import { z } from 'zod';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, freeForm, refused, refusedList, rule } from '../fields.ts';
import { CREDENTIALS_NAMESPACE } from '../keys.ts';
import { taint } from './taint.ts';

// A pull member writes these itself, and the hub must be able to read whatever is admitted.
const quantities = z.record(
  z.string(),
  z
    .string()
    .max(64)
    .regex(/^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$/),
);
const PUSH_FIELDS = ['apiEndpoint', 'secretRef', 'insecureSkipTLSVerification', 'proxyURL', 'proxyHeader'];

/** One member of the fleet. `fleetkeel join` or `register` makes it; its labels are what policies select. */
export const Cluster = defineKind({
  group: 'cluster.karmada.io',
  version: 'v1alpha1',
  kind: 'Cluster',
  plural: 'clusters',
  scope: 'Cluster',
  description: 'One member of the fleet. Deleting it leaves its workloads running.',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z0-9-]{1,48}$')",
      message: 'the name of a Cluster has at most 48 lower-case letters, digits and hyphens',
    },
    ...PUSH_FIELDS.map((field) => ({
      rule: `!has(self.spec) || self.spec.syncMode == 'Push' || !has(self.spec.${field})`,
      message: `${field} is for syncMode Push; the hub never dials a member in pull mode`,
    })),
  ],
  spec: z.object({
    id: z
      .string()
      .max(128)
      .meta(rule('self == oldSelf', 'id cannot change; unjoin the member and join the other cluster'))
      .describe("The UID of the member's kube-system namespace.")
      .optional(),
    syncMode: z
      .enum(['Push', 'Pull'])
      .meta(
        rule('self == oldSelf', 'syncMode cannot change; unjoin the member and join it in the other mode'),
      )
      .describe('Whether the hub dials the member, or an agent there dials the fleet API.'),
    apiEndpoint: z.string().describe("The URL of the member's API server.").optional(),
    secretRef: z
      .object({
        name: z.string(),
        namespace: z
          .string()
          .meta(
            rule(
              `self == '${CREDENTIALS_NAMESPACE}'`,
              `secretRef.namespace must be ${CREDENTIALS_NAMESPACE}`,
            ),
          ),
      })
      .describe('A Secret with the keys token, caBundle and, if needed, tlsServerName.')
      .optional(),
    insecureSkipTLSVerification: z.boolean().describe("Does not check the member's certificate.").optional(),
    proxyURL: z.string().describe('A proxy through which the hub reaches it.').optional(),
    proxyHeader: z.record(z.string(), z.string()).describe('Headers to send to that proxy.').optional(),
    provider: z.string().describe('Yours to set, for policies to select and spread by.').optional(),
    region: z.string().describe('As provider.').optional(),
    zone: z.string().describe('The older way to give one zone. It counts only without zones.').optional(),
    zones: z.array(z.string()).describe('As provider. A member may span several.').optional(),
    impersonatorSecretRef: refused('impersonatorSecretRef', freeForm),
    resourceModels: refusedList('resourceModels'),
    taints: z.array(taint).max(100).describe('Keep off the workloads that do not tolerate them.').optional(),
  }),
  status: z.object({
    conditions: conditionsSchema,
    kubernetesVersion: z.string().optional(),
    apiEnablements: z
      .array(
        z.object({
          groupVersion: z.string(),
          resources: z.array(z.object({ kind: z.string(), name: z.string() })).optional(),
        }),
      )
      .max(5000)
      .optional(),
    nodeSummary: z.object({ readyNum: z.int().optional(), totalNum: z.int().optional() }).optional(),
    resourceSummary: z
      .object({
        allocatable: quantities.describe('What the nodes offer to pods.').optional(),
        allocated: quantities.describe('What pods on nodes request.').optional(),
        allocating: quantities.describe('What pods that wait for a node request.').optional(),
      })
      .optional(),
  }),
  columns: [
    { name: 'Version', type: 'string', jsonPath: '.status.kubernetesVersion' },
    { name: 'Mode', type: 'string', jsonPath: '.spec.syncMode' },
    conditionColumn('Ready'),
    { name: 'Nodes', type: 'integer', jsonPath: '.status.nodeSummary.readyNum' },
  ],
});

export type Cluster = ObjectOf<typeof Cluster>;
export type ClusterStatus = NonNullable<Cluster['status']>;
