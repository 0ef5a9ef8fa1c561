import type { z } from 'zod';
import type { Client } from '../kube/client.ts';
import { poll } from '../kube/clock.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import { typeMeta, type Kind, type KubeObject } from '../kube/object.ts';
import { findCondition } from './conditions.ts';
import { structuralSchema } from './openapi.ts';

/** A custom kind. One definition gives its TypeScript type and its CRD. */
export interface KindDefinition<Spec extends z.ZodType, Status extends z.ZodType> {
  group: string;
  version: string;
  kind: string;
  plural: string;
  /** By default `Namespaced`. */
  scope?: 'Namespaced' | 'Cluster';
  shortNames?: string[];
  /** Groups that `kubectl get` takes, such as `all`. */
  categories?: string[];
  description?: string;
  spec: Spec;
  /** With this, the kind has the scale subresource. */
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string | undefined };
  /** With a schema here, the kind has the status subresource. */
  status?: Status;
  /** What `kubectl get` shows between the name and the age. */
  columns?: { name: string; type: 'string' | 'integer' | 'boolean' | 'date'; jsonPath: string }[];
  /** CEL rules on the whole object, which can see `self.metadata.name`. */
  rules?: { rule: string; message: string }[];
}

/** A kind to pass to a client or an informer, with its CRD. */
export interface CustomKind<T extends KubeObject> extends Kind<T> {
  /** Throws if the schema holds something that a CRD cannot enforce. */
  crd(): CustomResourceDefinition;
}

/** The type of a kind's objects: `type Widget = ObjectOf<typeof Widget>`. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** Defines a custom kind from zod schemas. Its objects are typed as the server returns them, defaults filled in. */
export function defineKind<Spec extends z.ZodType, Status extends z.ZodType = z.ZodNever>(
  definition: KindDefinition<Spec, Status>,
): CustomKind<KubeObject & { spec: z.output<Spec>; status?: z.output<Status> }> {
  return {
    apiVersion: `${definition.group}/${definition.version}`,
    kind: definition.kind,
    crd: () => crdOf(definition),
  };
}

function crdOf(definition: KindDefinition<z.ZodType, z.ZodType>): CustomResourceDefinition {
  const {
    group,
    version,
    kind,
    plural,
    scope = 'Namespaced',
    shortNames,
    categories,
    scale,
    description,
    spec,
    status,
    columns,
    rules,
  } = definition;
  const openAPIV3Schema = {
    type: 'object',
    description,
    required: spec.safeParse(undefined).success ? undefined : ['spec'],
    properties: {
      spec: structuralSchema(spec, `${kind}.spec`),
      ...(status && { status: structuralSchema(status, `${kind}.status`) }),
    },
    'x-kubernetes-validations': rules,
  };
  const age = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  return {
    ...typeMeta(CustomResourceDefinition),
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural, shortNames, categories },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          schema: { openAPIV3Schema },
          subresources: status && { status: {}, scale },
          additionalPrinterColumns: columns && [...columns, age],
        },
      ],
    },
  };
}

/** Applies the kinds' CRDs, and waits until the cluster serves them. */
export async function installKinds(client: Client, kinds: CustomKind<KubeObject>[]): Promise<void> {
  await Promise.all(
    kinds.map(async (kind) => untilServed(client, await client.apply(kind.crd(), { force: true }))),
  );
}

/** Waits until a CRD that was just applied can be used. */
export async function untilServed(
  client: Client,
  { metadata, spec }: CustomResourceDefinition,
): Promise<void> {
  const versions = spec.versions.filter(({ served }) => served);
  const kinds = versions.map(({ name }) => ({ apiVersion: `${spec.group}/${name}`, kind: spec.names.kind }));
  const isServed = async (): Promise<boolean> => {
    const { status } = await client.get(CustomResourceDefinition, metadata);
    const names = findCondition(status, 'NamesAccepted');
    if (names?.status === 'False') {
      throw new Error(`${client.name} does not serve the CRD ${metadata.name}: ${names.message}`);
    }
    if (findCondition(status, 'Established')?.status !== 'True') return false;
    return (await Promise.all(kinds.map((kind) => client.discovery.find(kind)))).every(Boolean);
  };
  if (await poll(isServed, { timeoutMs: 30_000 })) return;
  throw new Error(`${client.name} does not serve the CRD ${metadata.name} after 30 s; see its conditions`);
}
