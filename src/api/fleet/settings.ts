import { z } from 'zod';
import { defineKind, type ObjectOf } from '../../runtime/crd.ts';

export const SETTINGS_NAME = 'default';

const percent = z.int().min(0).max(100);

const allowance = z.object({
  namespace: z.string().min(1).max(63),
  until: z.iso.datetime({ offset: true }).describe('A time such as 2027-01-31T18:00:00Z.'),
});

const removalBrake = z.object({
  enabled: z.boolean().default(true).describe('False lets removals through at once. Holds that exist stay.'),
  deletionsPerNamespace: z
    .int()
    .min(0)
    .default(10)
    .describe('How many templates of one namespace may be deleted within the window.'),
  deletionsPerFleet: z.int().min(0).default(50).describe('How many may be in the whole fleet.'),
  windowSeconds: z.int().min(1).max(86_400).default(600).describe('How long a deletion counts.'),
  percentOfMembers: percent
    .default(10)
    .describe('An edit may take a workload off one member, or off this share of its members.'),
  percentOfWorkloads: percent
    .default(50)
    .describe("An edit may take one workload off a member, or this share of the member's workloads."),
  allowances: z
    .array(allowance)
    .max(1000)
    .describe('Namespaces whose removals are approved in advance. "fleetkeel removals allow" adds one.')
    .optional(),
});

/** The fleet's settings. There is at most one, named `default`, and without it the defaults hold. */
export const FleetSettings = defineKind({
  group: 'fleetkeel.io',
  version: 'v1alpha1',
  kind: 'FleetSettings',
  plural: 'fleetsettings',
  scope: 'Cluster',
  description: "The fleet's settings. There is at most one, and without it the defaults hold.",
  rules: [
    {
      rule: `self.metadata.name == '${SETTINGS_NAME}'`,
      message: `a fleet has one FleetSettings, which is named ${SETTINGS_NAME}`,
    },
  ],
  spec: z.object({ removalBrake: removalBrake.optional() }),
  columns: [{ name: 'Brake', type: 'boolean', jsonPath: '.spec.removalBrake.enabled' }],
});

export type FleetSettings = ObjectOf<typeof FleetSettings>;
export type BrakeSettings = z.output<typeof removalBrake>;

export function brakeSettingsOf(settings: FleetSettings | undefined): BrakeSettings {
  return settings?.spec.removalBrake ?? removalBrake.parse({});
}
