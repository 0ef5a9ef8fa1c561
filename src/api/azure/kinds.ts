import { z } from 'zod';
import type { KubeObject } from '../../kube/object.ts';
import { defineKind, type CustomKind, type ObjectOf } from '../../runtime/crd.ts';
import { conditionColumn, rule } from '../fields.ts';
import { contractLabel } from '../lifecycle/contract.ts';
import * as fields from '../lifecycle/fields.ts';
import { ASO_API_VERSION } from './keys.ts';

const GROUP = 'infrastructure.cluster.x-k8s.io';
const COMMON = { group: GROUP, version: 'v1beta1', categories: fields.CATEGORIES };

// The hub applies these with its own permissions, for whoever may write their owner.
const apiVersion = z
  .string()
  .max(253)
  .meta(
    rule(
      `self.matches('${ASO_API_VERSION}')`,
      'must be a version of an Azure Service Operator group (*.azure.com); apply other objects by themselves',
    ),
  );

const resources = z
  .array(
    z.looseObject({
      apiVersion,
      kind: z.string().min(1),
      metadata: z.looseObject({ name: z.string().min(1) }),
    }),
  )
  .max(1000)
  .describe('Objects of Azure Service Operator. One that is taken out of this list is deleted, in Azure too.')
  .optional();

const resourceStatus = z.object({
  resource: z.object({ group: z.string(), version: z.string(), kind: z.string(), name: z.string() }),
  ready: z.boolean(),
});
export type ResourceStatus = z.output<typeof resourceStatus>;

const status = {
  ...fields.commonStatus,
  ready: z.boolean().optional(),
  resources: z.array(resourceStatus).optional(),
};

/** What an AKS cluster stands in, such as its resource group. */
export const AzureASOManagedCluster = inBothVersions(
  defineKind({
    ...COMMON,
    kind: 'AzureASOManagedCluster',
    plural: 'azureasomanagedclusters',
    description: 'What an AKS cluster stands in, such as its resource group and its network.',
    spec: z
      .object({
        resources,
        controlPlaneEndpoint: fields.endpoint.describe('Copied from the control plane.').optional(),
      })
      .default({}),
    status: z.object(status),
    columns: [conditionColumn('Ready')],
  }),
);
export type AzureASOManagedCluster = ObjectOf<typeof AzureASOManagedCluster>;

/** An AKS cluster's control plane. */
export const AzureASOManagedControlPlane = inBothVersions(
  defineKind({
    ...COMMON,
    kind: 'AzureASOManagedControlPlane',
    plural: 'azureasomanagedcontrolplanes',
    description: "An AKS cluster's control plane. One of its resources is a ManagedCluster.",
    spec: z
      .object({ resources, version: z.string().describe('Such as v1.34.1, or v1.34.').optional() })
      .default({}),
    status: z.object({
      ...status,
      initialized: z.boolean().optional(),
      version: z.string().optional(),
      controlPlaneEndpoint: fields.endpoint.optional(),
    }),
    columns: [conditionColumn('Ready'), fields.versionColumn('.status.version')],
  }),
);
export type AzureASOManagedControlPlane = ObjectOf<typeof AzureASOManagedControlPlane>;

/** An AKS node pool. */
export const AzureASOManagedMachinePool = inBothVersions(
  defineKind({
    ...COMMON,
    kind: 'AzureASOManagedMachinePool',
    plural: 'azureasomanagedmachinepools',
    description: 'An AKS node pool. One of its resources is a ManagedClustersAgentPool.',
    spec: z
      .object({ resources, providerIDList: z.array(z.string()).describe('Read from its Nodes.').optional() })
      .default({}),
    status: z.object({ ...status, replicas: fields.count.optional() }),
    columns: [conditionColumn('Ready'), { name: 'Replicas', type: 'integer', jsonPath: '.status.replicas' }],
  }),
);
export type AzureASOManagedMachinePool = ObjectOf<typeof AzureASOManagedMachinePool>;

export const AZURE_KINDS: CustomKind<KubeObject>[] = [
  AzureASOManagedCluster,
  AzureASOManagedControlPlane,
  AzureASOManagedMachinePool,
];

/** `v1alpha1` has the same fields, so the API server converts by itself. Both follow the old contract. */
function inBothVersions<T extends KubeObject>(kind: CustomKind<T>): CustomKind<T> {
  return {
    ...kind,
    crd() {
      const { metadata, spec, ...type } = kind.crd();
      const versions = spec.versions.flatMap((stored) => [
        stored,
        { ...stored, name: 'v1alpha1', storage: false, deprecated: true },
      ]);
      const labels = { [contractLabel('v1beta1')]: 'v1alpha1_v1beta1' };
      return { ...type, metadata: { ...metadata, labels }, spec: { ...spec, versions } };
    },
  };
}
