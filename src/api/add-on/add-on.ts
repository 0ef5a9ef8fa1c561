import { z } from 'zod';
import type { KubeObject } from '../../kube/object.ts';
import { conditionsSchema } from '../../runtime/conditions-schema.ts';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, refused, refusedList, rule } from '../fields.ts';
import { namespaceName } from './fields.ts';
import { ADD_ON_GROUP, LABELS } from './keys.ts';

const MOST_CONFIGS = 32;

const configKind = { group: z.string().default(''), resource: z.string().min(1) };
const configName = { namespace: z.string().optional(), name: z.string().min(1) };
const configVersion = z.object({ ...configName, specHash: z.string().optional() });
const addOnMeta = z.object({ displayName: z.string().optional(), description: z.string().optional() });

/** An add-on as the whole fleet has it. */
export const ClusterManagementAddOn = defineKind({
  group: ADD_ON_GROUP,
  version: 'v1alpha1',
  kind: 'ClusterManagementAddOn',
  plural: 'clustermanagementaddons',
  shortNames: ['cma', 'cmas'],
  scope: 'Cluster',
  description: 'An add-on, with its default configs. Deleting it changes nothing on members.',
  spec: z
    .object({
      addOnMeta: addOnMeta.describe("Copied to each ManagedClusterAddOn's status.").optional(),
      addOnConfiguration: refused(
        'addOnConfiguration',
        z.object({
          crName: z.string().optional(),
          crdName: z.string().optional(),
          lastObservedGeneration: z.int().optional(),
        }),
        "(!has(self.crName) || self.crName == '') && (!has(self.crdName) || self.crdName == '')",
      ),
      supportedConfigs: z
        .array(z.object({ ...configKind, defaultConfig: z.object(configName).optional() }))
        .max(MOST_CONFIGS)
        .describe('The kinds of config that members may name, each with the one for members that name none.')
        .optional(),
      installStrategy: z
        .object({
          type: z
            .enum(['Manual', 'Placements'])
            .meta(
              rule("self == 'Manual'", 'installStrategy type Placements is not supported by Fleetkeel yet'),
            )
            .default('Manual'),
          placements: refusedList('placements'),
        })
        .optional(),
    })
    .prefault({}),
  status: z.object({
    conditions: conditionsSchema,
    defaultconfigReferences: z
      .array(z.object({ ...configKind, desiredConfig: configVersion.optional() }))
      .optional(),
  }),
  columns: [
    { name: 'Display Name', type: 'string', jsonPath: '.spec.addOnMeta.displayName' },
    conditionColumn('Supported'),
  ],
});
export type ClusterManagementAddOn = ObjectOf<typeof ClusterManagementAddOn>;

const configReference = z.object({
  ...configKind,
  ...configName,
  lastObservedGeneration: z.int().optional(),
  desiredConfig: configVersion.optional(),
  lastAppliedConfig: configVersion.describe('Set once the member runs it and is healthy.').optional(),
});
export type ConfigReference = z.output<typeof configReference>;

/** An add-on on the member that its namespace is named after. */
export const ManagedClusterAddOn = defineKind({
  group: ADD_ON_GROUP,
  version: 'v1alpha1',
  kind: 'ManagedClusterAddOn',
  plural: 'managedclusteraddons',
  shortNames: ['mca', 'mcas'],
  description: 'An add-on on the member that its namespace is named after.',
  spec: z
    .object({
      configs: z
        .array(z.object({ ...configKind, ...configName }))
        .max(MOST_CONFIGS)
        .describe('Each replaces the default of its own kind, and no other.')
        .optional(),
      installNamespace: namespaceName
        .describe("By default the add-on's own. A config's agentInstallNamespace wins over it.")
        .optional(),
    })
    .prefault({}),
  status: z.object({
    conditions: conditionsSchema,
    namespace: z.string().describe('Where it is installed on the member.').optional(),
    addOnMeta: addOnMeta.optional(),
    supportedConfigs: z.array(z.object(configKind)).optional(),
    configReferences: z.array(configReference).optional(),
    healthCheck: z.object({ mode: z.enum(['Lease', 'Customized']) }).optional(),
  }),
  columns: [conditionColumn('Available'), conditionColumn('Configured'), conditionColumn('Progressing')],
});
export type ManagedClusterAddOn = ObjectOf<typeof ManagedClusterAddOn>;

/** Whether a member's Cluster asks not to have this add-on. */
export function optsOut({ metadata }: KubeObject, addOn: string): boolean {
  return metadata.labels?.[LABELS.optOutPrefix + addOn]?.toLowerCase() === 'false';
}
