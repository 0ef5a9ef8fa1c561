import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/pki/certificates.ts';
import { eventually } from '../../src/testing/index.ts';
import { configMap } from './objects.ts';

/**
 * A mutating webhook on one namespace of a member, until the test ends. It sees every write that is tried, also
 * one that changes nothing or is refused later, so it gives a way to count the hub's writes of an object.
 */
export async function startWebhook(member, namespace, patchFor = () => []) {
  const authority = await createAuthority('webhook', 1);
  const { certificate, key } = await issueCertificate(authority, {
    commonName: 'webhook',
    hosts: ['127.0.0.1'],
    usages: ['server'],
    days: 1,
  });
  const requests = [];
  async function answer(incoming, outgoing) {
    const { apiVersion, kind, request } = await json(incoming);
    requests.push(request);
    const patch = btoa(JSON.stringify(patchFor(request.object)));
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(
      JSON.stringify({
        apiVersion,
        kind,
        response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch },
      }),
    );
  }
  const server = createServer(
    { cert: certificate, key },
    (incoming, outgoing) => void answer(incoming, outgoing),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const configuration = await member.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [
      {
        name: 'webhook.fleetkeel.test',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: {
          url: `https://127.0.0.1:${server.address().port}`,
          caBundle: btoa(authority.certificate),
        },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [
          {
            apiGroups: ['', 'apps'],
            apiVersions: ['v1'],
            resources: ['configmaps', 'deployments', 'serviceaccounts'],
            operations: ['CREATE', 'UPDATE'],
          },
        ],
      },
    ],
  });
  onTestFinished(async () => {
    await member.delete(configuration, configuration.metadata);
    server.close().closeAllConnections();
  });
  await eventually(
    () => member.create(configMap(namespace, 'probe'), { dryRun: true }),
    () => requests.length > 0,
  );
  return ({ metadata }) =>
    requests.filter(({ name, options }) => name === metadata.name && options.fieldManager === 'fleetkeel')
      .length;
}
