import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, rule, rules } from '../fields.ts';
import * as fields from '../lifecycle/fields.ts';
import { configSpec } from './config.ts';
import { CONTROL_PLANE_GROUP } from './keys.ts';

const minorOf = (version: string): string => `int(${version}.split('.')[1])`;

const hasExternalEtcd = (spec: string): string =>
  `${spec}.?kubeadmConfigSpec.?clusterConfiguration.?etcd.?external.hasValue()`;

const version = z
  .string()
  .max(256)
  .meta(
    rules(
      [
        String.raw`self.matches('^v?1\\.[0-9]+\\.[0-9]+([-+].*)?$')`,
        'must be a whole version, such as v1.34.1',
      ],
      [
        `${minorOf('self')} <= ${minorOf('oldSelf')} + 1`,
        'version skips a minor version; upgrade by one minor version at a time',
      ],
      [`${minorOf('self')} >= ${minorOf('oldSelf')}`, 'version cannot go back to an earlier minor version'],
    ),
  );

const maxSurge = z.union([z.int(), z.string()]).meta({
  maxLength: 16,
  description: 'With 1, the default, a new Machine comes before an old one goes. 0 needs three replicas.',
  ...rule("type(self) == int ? self in [0, 1] : self in ['0', '1']", 'maxSurge must be 0 or 1'),
});

const spec = z.object({
  replicas: fields.count.min(1).default(1),
  version,
  machineTemplate: z.object({
    metadata: fields.templateMetadata.optional(),
    spec: z.object({
      infrastructureRef: fields.reference,
      readinessGates: fields.gates.optional(),
      deletion: fields.deletionTimeouts.optional(),
      taints: fields.machineTaints,
    }),
  }),
  kubeadmConfigSpec: configSpec.optional(),
  rollout: z
    .object({
      after: fields.time.describe('From then on, Machines that are older are replaced.').optional(),
      before: z
        .object({
          certificatesExpiryDays: fields.count
            .min(7)
            .describe('Replaces a Machine this long before its certificates expire.')
            .optional(),
        })
        .optional(),
      strategy: z
        .object({
          type: z.enum(['RollingUpdate']),
          rollingUpdate: z.object({ maxSurge: maxSurge.optional() }).optional(),
        })
        .optional(),
    })
    .optional(),
  remediation: z
    .object({
      maxRetry: fields.count
        .describe('How often a failing replacement is replaced. By default, always.')
        .optional(),
      retryPeriodSeconds: fields.count.describe('The least time between two such attempts.').optional(),
      minHealthyPeriodSeconds: fields.count
        .describe('After this, by default 3600, the failure of a replacement is a new one.')
        .optional(),
    })
    .optional(),
  machineNaming: fields.machineNaming('kubeadmControlPlane').optional(),
});

/** The control plane of a cluster, on Machines that kubeadm sets up. */
export const KubeadmControlPlane = defineKind({
  group: CONTROL_PLANE_GROUP,
  version: 'v1beta2',
  kind: 'KubeadmControlPlane',
  plural: 'kubeadmcontrolplanes',
  shortNames: ['kcp'],
  categories: fields.CATEGORIES,
  description: 'The control plane of a cluster, on Machines that kubeadm sets up.',
  rules: [
    {
      rule: `self.spec.version == oldSelf.spec.version || !oldSelf.?status.?version.hasValue() || ${minorOf('self.spec.version')} <= ${minorOf('oldSelf.status.version')} + 1`,
      message:
        'spec.version skips a minor version for a Machine that is not upgraded yet; see status.version',
    },
  ],
  spec: spec.meta(
    rules(
      [
        `self.replicas % 2 == 1 || ${hasExternalEtcd('self')}`,
        'replicas must be odd with stacked etcd: an even number of members survives no more failures',
      ],
      [
        `${hasExternalEtcd('self')} == ${hasExternalEtcd('oldSelf')}`,
        'etcd cannot switch between local and external',
      ],
    ),
  ),
  scale: fields.SCALE,
  status: z.object({
    ...fields.commonStatus,
    ...fields.replicaCounts,
    initialization: z.object({ controlPlaneInitialized: z.boolean().optional() }).optional(),
    selector: z.string().optional(),
    version: z.string().max(256).describe('The lowest among its Machines.').optional(),
    lastRemediation: z
      .object({ machine: z.string(), time: fields.time, retryCount: fields.count })
      .optional(),
    deprecated: fields.deprecatedStatus({
      ...fields.FAILURE,
      readyReplicas: fields.count.optional(),
      updatedReplicas: fields.count.optional(),
      unavailableReplicas: fields.count.optional(),
    }),
  }),
  columns: [conditionColumn('Available'), ...fields.REPLICA_COLUMNS, fields.versionColumn('.spec.version')],
});
export type KubeadmControlPlane = ObjectOf<typeof KubeadmControlPlane>;
