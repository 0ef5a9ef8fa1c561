import { expect, onTestFinished } from 'vitest';
import { POLICY_NAMESPACE } from '../../src/api/admission/keys.ts';
import { Namespace, Pod, ServiceAccount, typeMeta } from '../../src/kube/index.ts';
import { WEBHOOK_KINDS } from '../../src/policy/controller/webhook.ts';
import { eventually } from '../../src/testing/index.ts';
import { succeeds } from './cli.ts';
import { find, fleetkeel, member1, remove, unique } from './fleet.ts';
import { admission, policyServer, readinessOn } from './policy-objects.js';

// The policy controller of the shared sandbox's first member, as a test sees it.

export const PATIENT = { timeoutMs: 90_000, intervalMs: 100 };
export const HELD = 'example.com/held';

export async function enableOnMember1() {
  await succeeds(fleetkeel(['policy', 'enable', 'member1']));
  await expectReadiness(policyServer('default'), 'Serving');
}

export const expectReadiness = (object, text, client = member1) =>
  eventually(
    () => readinessOn(client, object),
    (found) => expect(found).toContain(text),
    PATIENT,
  );
export const expectActive = (policy, client) => expectReadiness(policy, 'PolicyActive', client);
export const expectAdmission = (object, text, client = member1) =>
  eventually(
    () => admission(client, object),
    (found) => expect(found).toContain(text),
    PATIENT,
  );
export const expectGone = (object, client = member1) =>
  eventually(async () => !(await find(client, object)), Boolean, PATIENT);

/** Creates objects, which go again when the test ends. */
export async function create(...objects) {
  for (const object of objects) {
    await member1.create(object);
    onTestFinished(async () => {
      await release(object);
      await remove(member1, object);
      await expectGone(object);
    });
  }
}

/** Takes the test's own finalizer off. */
export function release(object) {
  return eventually(async () => {
    const { finalizers, resourceVersion } = (await find(member1, object))?.metadata ?? {};
    if (!finalizers?.includes(HELD)) return true;
    const metadata = { resourceVersion, finalizers: finalizers.filter((name) => name !== HELD) };
    return member1.patch(object, object.metadata, { metadata }).catch(() => false);
  });
}

/** A namespace in which pods can be made. */
export async function namespaceOnMember1(name = unique('policy'), labels) {
  await member1.apply({ ...typeMeta(Namespace), metadata: { name, labels } });
  await eventually(() => member1.find(ServiceAccount, { namespace: name, name: 'default' }));
  return name;
}

export const childOf = (server, kind) => ({
  ...typeMeta(kind),
  metadata: { namespace: POLICY_NAMESPACE, name: `policy-server-${server.metadata.name}` },
});

export async function podsOf(server, client = member1) {
  const labels = { matchLabels: { 'kubewarden/policy-server': server.metadata.name } };
  return (await client.list(Pod, { namespace: POLICY_NAMESPACE, labels })).items.filter(
    ({ metadata }) => !metadata.deletionTimestamp,
  );
}

export async function webhooksOf({ metadata }) {
  const all = (await Promise.all(WEBHOOK_KINDS.map((kind) => member1.list(kind)))).flatMap(
    ({ items }) => items,
  );
  return all.filter(
    ({ metadata: { annotations = {} } }) =>
      annotations.kubewardenPolicyName === metadata.name &&
      annotations.kubewardenPolicyNamespace === (metadata.namespace ?? ''),
  );
}
