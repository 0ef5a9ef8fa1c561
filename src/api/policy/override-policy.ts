import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';
import { rule } from '../fields.ts';
import { clusterAffinity } from './placement.ts';
import { policyKind, resourceSelector } from './shared.ts';

const operator = z.enum(['add', 'remove', 'replace']);
const pointer = z.string().regex(/^\//).describe('A JSON pointer, such as /spec/replicas.');
const listOf = <T extends z.ZodType>(item: T): z.ZodOptional<z.ZodArray<T>> =>
  z.array(item).max(100).optional();

const imageOverrider = z.object({
  component: z.enum(['Registry', 'Repository', 'Tag']).describe('Tag also covers a digest.'),
  operator,
  value: z.string().optional(),
  predicate: z
    .object({ path: pointer })
    .describe('Without it, every container and init container.')
    .optional(),
});

const commandOverrider = z.object({
  containerName: z.string().describe('A container or an init container.'),
  operator: z.enum(['add', 'remove']).describe('add appends the values, and remove drops equal ones.'),
  value: z.array(z.string()).optional(),
});

const metadataOverrider = z.object({ operator, value: z.record(z.string(), z.string()) });

const embeddedPatch = listOf(z.object({ operator, subPath: pointer, value: z.unknown().optional() }));

const fieldOverrider = z
  .object({ fieldPath: pointer, json: embeddedPatch, yaml: embeddedPatch })
  .meta(rule('has(self.json) != has(self.yaml)', 'a fieldOverrider takes either json or yaml'));

const overriders = z
  .object({
    imageOverrider: listOf(imageOverrider),
    commandOverrider: listOf(commandOverrider),
    argsOverrider: listOf(commandOverrider),
    labelsOverrider: listOf(metadataOverrider),
    annotationsOverrider: listOf(metadataOverrider),
    fieldOverrider: listOf(fieldOverrider),
    plaintext: listOf(z.object({ operator, path: pointer, value: z.unknown().optional() })),
  })
  .describe('They run in the order in which they are listed here.');

const KINDS_OF_OVERRIDER = Object.keys(overriders.shape).map((name) => `has(self.overriders.${name})`);

const spec = z
  .object({
    resourceSelectors: z
      .array(resourceSelector)
      .max(1000)
      .describe('Without any, every template.')
      .optional(),
    overrideRules: z
      .array(z.object({ targetCluster: clusterAffinity.optional(), overriders }))
      .max(500)
      .optional(),
    targetCluster: clusterAffinity.describe('With overriders, the older way to write one rule.').optional(),
    overriders: overriders.optional(),
  })
  .meta(
    rule(
      `!has(self.overrideRules) || size(self.overrideRules) == 0 || !(has(self.targetCluster) || has(self.overriders) && (${KINDS_OF_OVERRIDER.join(' || ')}))`,
      'overrideRules cannot be combined with targetCluster or overriders; move those into a rule',
    ),
  );

/** Changes the copies of its own namespace's templates, member by member. */
export const OverridePolicy = defineKind({
  ...policyKind,
  spec,
  kind: 'OverridePolicy',
  plural: 'overridepolicies',
  shortNames: ['op'],
  description: "Changes the copies of its own namespace's templates, member by member.",
});

/** As `OverridePolicy`, for templates in any namespace or in none. */
export const ClusterOverridePolicy = defineKind({
  ...policyKind,
  spec,
  kind: 'ClusterOverridePolicy',
  plural: 'clusteroverridepolicies',
  scope: 'Cluster',
  shortNames: ['cop'],
  description: 'Changes the copies of templates in any namespace or in none, member by member.',
});

export type OverridePolicy = ObjectOf<typeof OverridePolicy>;
export type ClusterOverridePolicy = ObjectOf<typeof ClusterOverridePolicy>;
export type Overriders = z.infer<typeof overriders>;
export type ImageOverrider = z.infer<typeof imageOverrider>;
