import { z } from 'zod';
import { defineKind, type CustomKind, type KindDefinition, type ObjectOf } from '../../runtime/crd.ts';
import { rules } from '../fields.ts';
import { alsoAsAlpha, KUBEWARDEN } from './definition.ts';
import {
  clusterFields,
  contextAwareResources,
  GROUP_RULES,
  groupFields,
  matchFields,
  moduleFields,
  NAMESPACED_RULES,
  policyStatus,
  SINGLE_RULES,
  singleFields,
} from './policy-fields.ts';

const columns: KindDefinition<z.ZodType, z.ZodType>['columns'] = [
  { name: 'Policy Server', type: 'string', jsonPath: '.spec.policyServer' },
  { name: 'Mode', type: 'string', jsonPath: '.spec.mode' },
  { name: 'Status', type: 'string', jsonPath: '.status.policyStatus' },
  { name: 'Members', type: 'integer', jsonPath: '.status.members' },
  { name: 'Enforcing', type: 'integer', jsonPath: '.status.enforcedOn' },
  { name: 'Violations', type: 'integer', jsonPath: '.status.audit.fail' },
];
const POLICY = { ...KUBEWARDEN, status: policyStatus, columns };

/** By kind. They fill in the defaults for a policy that no API server has seen. */
export const POLICY_SPECS = {
  AdmissionPolicy: z
    .object({ ...singleFields, ...matchFields })
    .meta(rules(...SINGLE_RULES, ...NAMESPACED_RULES)),
  ClusterAdmissionPolicy: z
    .object({ ...singleFields, contextAwareResources, ...matchFields, ...clusterFields })
    .meta(rules(...SINGLE_RULES)),
  AdmissionPolicyGroup: z
    .object({ ...groupFields(z.object(moduleFields)), ...matchFields })
    .meta(rules(...GROUP_RULES, ...NAMESPACED_RULES)),
  ClusterAdmissionPolicyGroup: z
    .object({
      ...groupFields(z.object({ ...moduleFields, contextAwareResources })),
      ...matchFields,
      ...clusterFields,
    })
    .meta(rules(...GROUP_RULES)),
};

export type AdmissionPolicy = ObjectOf<typeof AdmissionPolicy>;
/** A module that judges the requests of one namespace. */
export const AdmissionPolicy = alsoAsAlpha(
  defineKind({
    ...POLICY,
    kind: 'AdmissionPolicy',
    plural: 'admissionpolicies',
    shortNames: ['ap'],
    description: 'A module that judges the requests of one namespace.',
    spec: POLICY_SPECS.AdmissionPolicy,
  }),
);

export type ClusterAdmissionPolicy = ObjectOf<typeof ClusterAdmissionPolicy>;
/** A module that judges the requests of a whole cluster. */
export const ClusterAdmissionPolicy = alsoAsAlpha(
  defineKind({
    ...POLICY,
    kind: 'ClusterAdmissionPolicy',
    plural: 'clusteradmissionpolicies',
    scope: 'Cluster',
    shortNames: ['cap'],
    description: 'A module that judges the requests of a whole cluster.',
    spec: POLICY_SPECS.ClusterAdmissionPolicy,
  }),
);

export type AdmissionPolicyGroup = ObjectOf<typeof AdmissionPolicyGroup>;
/** Several modules and an expression over their verdicts, for one namespace. */
export const AdmissionPolicyGroup = defineKind({
  ...POLICY,
  kind: 'AdmissionPolicyGroup',
  plural: 'admissionpolicygroups',
  shortNames: ['apg'],
  description: 'Several modules and an expression over their verdicts, for one namespace.',
  spec: POLICY_SPECS.AdmissionPolicyGroup,
});

export type ClusterAdmissionPolicyGroup = ObjectOf<typeof ClusterAdmissionPolicyGroup>;
/** Several modules and an expression over their verdicts, for a whole cluster. */
export const ClusterAdmissionPolicyGroup = defineKind({
  ...POLICY,
  kind: 'ClusterAdmissionPolicyGroup',
  plural: 'clusteradmissionpolicygroups',
  scope: 'Cluster',
  shortNames: ['capg'],
  description: 'Several modules and an expression over their verdicts, for a whole cluster.',
  spec: POLICY_SPECS.ClusterAdmissionPolicyGroup,
});

/** A policy of any of the four kinds. A namespaced one merely lacks some optional fields. */
export type AnyPolicy = ClusterAdmissionPolicy | ClusterAdmissionPolicyGroup;

export const POLICY_KINDS = [
  AdmissionPolicy,
  ClusterAdmissionPolicy,
  AdmissionPolicyGroup,
  ClusterAdmissionPolicyGroup,
] as CustomKind<AnyPolicy>[];
