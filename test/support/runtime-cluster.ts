import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';
import { Client, ConfigMap, Namespace, typeMeta } from '../../src/kube/index.ts';
import { conditionsSchema, defineKind, installKinds, z } from '../../src/runtime/index.ts';

export const { config } = inject('cluster');
/** Plays the user, and every other controller. */
export const admin = new Client(config, { fieldManager: 'someone-else' });

export const Widget = defineKind({
  group: 'runtime.example.com',
  version: 'v1',
  kind: 'Widget',
  plural: 'widgets',
  spec: z.object({ size: z.int().default(1) }),
  status: z.object({
    size: z.int().min(0).optional(),
    note: z.string().optional(),
    conditions: conditionsSchema,
  }),
});

/** A new kind's first watches are told to retry until its cache has filled, which on a manual clock they never would. */
async function installWidget() {
  await installKinds(admin, [Widget]);
  for await (const { type } of admin.watch(Widget)) if (type === 'alive') break;
}

let installed;

/** A new namespace, and short ways to act on the Widgets and ConfigMaps in it. */
export async function newNamespace() {
  await (installed ??= installWidget());
  const namespace = `runtime-${randomBytes(4).toString('hex')}`;
  await admin.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
  const at = (name) => ({ name, namespace });
  return {
    namespace,
    at,
    configMap: (name, data = {}, metadata = {}) => ({
      ...typeMeta(ConfigMap),
      metadata: { ...at(name), ...metadata },
      data,
    }),
    createWidget: (name, metadata = {}) =>
      admin.create({ ...typeMeta(Widget), metadata: { ...at(name), ...metadata }, spec: {} }),
    resize: (name, size) => admin.patch(Widget, at(name), { spec: { size } }),
    patchStatus: (name, status) => admin.patch(Widget, at(name), { status }, { subresource: 'status' }),
    widget: (name) => admin.find(Widget, at(name)),
    statusOf: async (name) => (await admin.get(Widget, at(name))).status ?? {},
  };
}
