import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn } from '../fields.ts';
import * as fields from '../lifecycle/fields.ts';
import { INFRASTRUCTURE_GROUP, underContract, VERSION } from './contract.ts';

export const provisioning = z.object({ provisioned: z.boolean().optional() });

/** The address of a cluster that runs in a sandbox. */
export const LocalCluster = underContract(
  defineKind({
    group: INFRASTRUCTURE_GROUP,
    version: VERSION,
    kind: 'LocalCluster',
    plural: 'localclusters',
    categories: fields.CATEGORIES,
    description: 'The address of a cluster that runs in a sandbox.',
    spec: z
      .object({
        flavor: z
          .enum(['sandbox', 'machines'])
          .describe('The kind of sandbox that the cluster needs. By default either.')
          .optional(),
        controlPlaneEndpoint: fields.endpoint.describe('Chosen by the provider.').optional(),
      })
      .default({}),
    status: z.object({ ...fields.commonStatus, initialization: provisioning.optional() }),
    columns: [conditionColumn('Ready'), { name: 'Flavor', type: 'string', jsonPath: '.spec.flavor' }],
  }),
);
export type LocalCluster = ObjectOf<typeof LocalCluster>;
