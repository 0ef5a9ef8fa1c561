import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { routeEgress } from '../../../test/support/egress.ts';
import { configMap, failureOf, folderWith } from '../../../test/support/kube-cluster.ts';
import { answer, authority, issue, mockServer } from '../../../test/support/kube-servers.ts';
import { openScope } from '../../../test/support/runtime-scopes.ts';
import { createFleet } from '../../../test/support/tunnel.ts';
import { Service, typeMeta } from '../../kube/index.ts';
import { eventually, startControlPlane } from '../../testing/index.ts';
import { createTargets } from '../gateway/targets.ts';

// A webhook that is named by its Service goes by the egress `cluster`, and one with a URL by `controlplane`.
const BY_SERVICE = { service: { namespace: 'default', name: 'hook' } };
const BY_URL = { url: 'https://hook.default.svc.edge' };

function webhook(name, clientConfig) {
  const rules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }];
  return {
    name: `${name}.fleetkeel.test`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { ...clientConfig, caBundle: btoa(authority.certificate) },
    objectSelector: { matchLabels: { way: name } },
    rules,
  };
}

it('a real kube-apiserver calls a webhook through the tunnel, over gRPC and over CONNECT', async () => {
  const fleet = await createFleet();
  const { ca, client: identity } = fleet.trust;
  const folder = folderWith({ ca, certificate: identity.certificate, key: identity.key });
  const [file, udsName] = [join(folder, 'egress.json'), join(folder, 'edge.sock')];
  const server = await fleet.startServer({ sockets: [{ member: 'edge', path: udsName }] });
  function configure(proxyProtocol) {
    const [caBundle, clientCert, clientKey] = ['ca', 'certificate', 'key'].map((name) => join(folder, name));
    const tcp = {
      url: `https://127.0.0.1:${server.clientPort}`,
      tlsConfig: { caBundle, clientCert, clientKey },
    };
    const egressSelections = [
      { name: 'cluster', connection: { proxyProtocol, transport: { uds: { udsName } } } },
      { name: 'controlplane', connection: { proxyProtocol: 'HTTPConnect', transport: { tcp } } },
    ];
    const type = { apiVersion: 'apiserver.k8s.io/v1beta1', kind: 'EgressSelectorConfiguration' };
    writeFileSync(file, JSON.stringify({ ...type, egressSelections }));
  }
  configure('GRPC');
  const plane = await startControlPlane({ apiServerArguments: [`--egress-selector-config-file=${file}`] });
  onTestFinished(() => plane.stop());

  async function review(incoming, outgoing) {
    const { request, ...type } = await json(incoming);
    const status = { message: `it has ${request.object.data.text.length} characters` };
    answer(outgoing, { ...type, response: { uid: request.uid, allowed: false, status } });
  }
  const pair = await issue('hook', ['hook.default.svc', 'hook.default.svc.edge']);
  const hook = await mockServer((incoming, outgoing) => void review(incoming, outgoing), {
    http1: true,
    pair,
  });
  const [{ spec }] = await Promise.all(
    ['hook', 'unlisted'].map((name) =>
      plane.client.create({ ...typeMeta(Service), metadata: { name }, spec: { ports: [{ port: 443 }] } }),
    ),
  );
  // The member's own network, which only its agent is on.
  const network = await routeEgress(plane, ({ hostname }) => hostname === spec.clusterIP && hook.port);
  onTestFinished(() => network.close());
  const targets = createTargets(openScope().scope, {
    config: plane.config,
    exposed: () => [{ namespace: 'default', service: 'hook' }],
    serviceAuthorities: () => undefined,
    egressSocket: join(plane.kubeconfig, '../../etcd/test.egress'),
  });
  const agent = await fleet.startAgent(server.agentPort, targets);
  await plane.client.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'through-the-tunnel' },
    webhooks: [
      webhook('service', BY_SERVICE),
      webhook('url', BY_URL),
      webhook('unlisted', { service: { namespace: 'default', name: 'unlisted' } }),
    ],
  });
  function expectAnswer(way, text) {
    const object = configMap('large', { text: 'x'.repeat(600_000) }, { labels: { way } });
    return eventually(
      () => failureOf(plane.client.create(object, { dryRun: true })),
      ({ message }) => expect(message).toContain(text),
    );
  }

  await expectAnswer('service', 'denied the request: it has 600000 characters');
  expect(agent.targets).toContainEqual({ type: 'address', host: spec.clusterIP, port: 443 });
  await expectAnswer('unlisted', 'is not the name or the cluster IP of an exposed Service');
  await expectAnswer('url', 'denied the request: it has 600000 characters');
  expect(agent.targets).toContainEqual({ type: 'address', host: 'hook.default.svc', port: 443 });

  await plane.stopApiServer();
  await eventually(async () => (await server.metric('connections')) === 0);
  configure('HTTPConnect');
  await plane.startApiServer();
  await expectAnswer('service', 'denied the request: it has 600000 characters');
  await expectAnswer('unlisted', '403');
});
