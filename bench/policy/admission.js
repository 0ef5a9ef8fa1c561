import { Namespace, ServiceAccount, typeMeta } from 'fleetkeel/kube';
import { eventually } from 'fleetkeel/testing';
import { percentile } from './load.js';
import { EXPRESSION, podOf } from './workload.js';

const apiVersion = 'admissionregistration.k8s.io/v1';
const rules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }];
const only = (namespace) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

export const NONE = 'no policy';
const BUILT_IN = 'ValidatingAdmissionPolicy';

/** Times dry-run creations of a pod under each way of enforcing the rule. `webhooks` are URLs by name. */
export async function measureAdmission({ plane: { client }, authority }, webhooks, count) {
  const ways = [NONE, BUILT_IN, ...Object.keys(webhooks)].map((name, index) => ({
    name,
    namespace: `way-${index}`,
    times: [],
  }));
  const create = (namespace, privileged) => client.create(podOf({ namespace, privileged }), { dryRun: true });
  for (const { name, namespace } of ways) {
    await client.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
    await client.apply({ ...typeMeta(ServiceAccount), metadata: { namespace, name: 'default' } });
    if (name === NONE) continue;
    const objects = name === BUILT_IN ? builtIn(namespace) : [webhook(namespace, webhooks[name], authority)];
    for (const object of objects) await client.create(object);
    await eventually(() =>
      create(namespace, true).then(
        () => false,
        ({ message }) => message.includes('denied'),
      ),
    );
  }
  // In turns, so that a change in the machine's load falls on all alike. The first half is to warm up.
  for (let round = 0; round < 2 * count; round++) {
    for (const { namespace, times } of ways) {
      const startedAt = performance.now();
      await create(namespace, false);
      if (round >= count) times.push(performance.now() - startedAt);
    }
  }
  return Object.fromEntries(
    ways.map(({ name, times }) => [name, { p50: percentile(times, 0.5), p99: percentile(times, 0.99) }]),
  );
}

function builtIn(name) {
  const matchConstraints = { resourceRules: rules, namespaceSelector: only(name) };
  return [
    {
      apiVersion,
      kind: BUILT_IN,
      metadata: { name },
      spec: { matchConstraints, validations: [{ expression: EXPRESSION }] },
    },
    {
      apiVersion,
      kind: `${BUILT_IN}Binding`,
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

function webhook(name, url, authority) {
  const clientConfig = { url, caBundle: Buffer.from(authority).toString('base64') };
  const settings = {
    rules,
    namespaceSelector: only(name),
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  return {
    apiVersion,
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name },
    webhooks: [{ name: `${name}.example.com`, clientConfig, ...settings }],
  };
}
