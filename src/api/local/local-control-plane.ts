import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, rule } from '../fields.ts';
import * as fields from '../lifecycle/fields.ts';
import { CONTROL_PLANE_GROUP, underContract, VERSION } from './contract.ts';

/** A control plane of real processes on loopback, with simulated nodes. */
export const LocalControlPlane = underContract(
  defineKind({
    group: CONTROL_PLANE_GROUP,
    version: VERSION,
    kind: 'LocalControlPlane',
    plural: 'localcontrolplanes',
    categories: fields.CATEGORIES,
    description: 'A control plane of real processes on loopback, with simulated nodes.',
    spec: z.object({
      version: z
        .string()
        .max(32)
        .meta(rule(String.raw`self.matches('^v?1\\.[0-9]+\\.[0-9]+$')`, 'must be a release, such as v1.34.3'))
        .describe('It can rise by one minor version at a time.'),
      replicas: z
        .int()
        .min(1)
        .max(99)
        .describe('How many simulated control-plane nodes it has. There is always one API server.')
        .default(1),
    }),
    status: z.object({
      ...fields.commonStatus,
      ...fields.replicaCounts,
      initialization: z.object({ controlPlaneInitialized: z.boolean().optional() }).optional(),
      externalManagedControlPlane: z.boolean().describe('Always true: it has no Machines.').optional(),
      version: z.string().describe('The one that runs.').optional(),
    }),
    scale: { ...fields.SCALE, labelSelectorPath: undefined },
    columns: [
      conditionColumn('Available'),
      ...fields.REPLICA_COLUMNS,
      fields.versionColumn('.status.version'),
    ],
  }),
);
export type LocalControlPlane = ObjectOf<typeof LocalControlPlane>;
