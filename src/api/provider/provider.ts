import { z } from 'zod';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { typeMeta, type KubeObject } from '../../kube/object.ts';
import type { CustomKind } from '../../runtime/crd.ts';
import { structuralSchema } from '../../runtime/openapi.ts';

const GROUP = 'clusterctl.cluster.x-k8s.io';
const VERSION = 'v1alpha3';

export const PROVIDER_LABELS = {
  /** Empty, on everything that is installed for a provider. */
  clusterctl: GROUP,
  /** The label of the provider that an object belongs to, such as `infrastructure-aws`. */
  provider: 'cluster.x-k8s.io/provider',
  /** `inventory` or `cert-manager`, on what belongs to no provider's release. */
  core: `${GROUP}/core`,
  /** `true` on the inventory entry of a provider that is part of Fleetkeel. */
  builtIn: 'fleetkeel.io/built-in',
} as const;

export const PROVIDER_ANNOTATIONS = {
  /** On an inventory entry: `<version>/<contract>`. The version shows whether clusterctl has moved it since. */
  contract: 'fleetkeel.io/contract',
  /** On cert-manager's objects. */
  certManagerVersion: `cert-manager.${GROUP}/version`,
  /** On cert-manager's Certificate CRD, until the rest of its release is in place. */
  unfinished: 'fleetkeel.io/unfinished',
  /** On a CRD whose name need not follow from its kind. */
  skipNameCheck: `${GROUP}/skip-crd-name-preflight-check`,
} as const;

/** The provider label of Fleetkeel's own objects. */
export const HUB_PROVIDER = 'fleetkeel';

const fields = z.object({
  providerName: z.string().optional().describe('The name, such as aws.'),
  type: z.string().optional().describe('The type, such as InfrastructureProvider.'),
  version: z.string().optional().describe('The release that is installed.'),
  watchedNamespace: z
    .string()
    .optional()
    .describe('Written by old releases of clusterctl. Nothing reads it.'),
});

/** One installed provider, in clusterctl's inventory. Unlike other kinds, it has no `spec`. */
export type Provider = KubeObject & z.output<typeof fields>;
export const Provider: CustomKind<Provider> = { apiVersion: `${GROUP}/${VERSION}`, kind: 'Provider', crd };

function crd(): CustomResourceDefinition {
  return {
    ...typeMeta(CustomResourceDefinition),
    metadata: { name: `providers.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind: Provider.kind, plural: 'providers', categories: ['cluster-api'] },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          schema: { openAPIV3Schema: structuralSchema(fields, Provider.kind) },
          additionalPrinterColumns: [
            { name: 'Type', type: 'string', jsonPath: '.type' },
            { name: 'Provider', type: 'string', jsonPath: '.providerName' },
            { name: 'Version', type: 'string', jsonPath: '.version' },
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
        },
      ],
    },
  };
}
