import { beforeAll, describe, expect, test } from 'vitest';
import { FINALIZER, POLICY_NAMESPACE } from '../../src/api/admission/keys.ts';
import { ConfigMap, Deployment, Secret, Service, typeMeta } from '../../src/kube/index.ts';
import { PodDisruptionBudget } from '../../src/policy/controller/server-objects.ts';
import { eventually } from '../../src/testing/index.ts';
import {
  childOf,
  create,
  enableOnMember1,
  expectActive,
  expectAdmission,
  expectGone,
  expectReadiness,
  HELD,
  namespaceOnMember1,
  release,
  webhooksOf,
} from '../support/enforcement.js';
import {
  asInput,
  expectSoon,
  expectStill,
  find,
  kubectl,
  member1,
  patch,
  remove,
  unique,
} from '../support/fleet.ts';
import { admissionPolicy, inNamespace, policyServer } from '../support/policy-objects.js';
import { cel, podOf } from '../support/policy-server.js';

beforeAll(enableOnMember1);

const idle = (spec, metadata) => policyServer(unique('idle'), { replicas: 0, ...spec }, metadata);
const child = (server, kind) => find(member1, childOf(server, kind));
const finalizersOf = async (object) => (await find(member1, object))?.metadata.finalizers;
const statusOf = async (policy) => (await find(member1, policy))?.status?.policyStatus;

describe('what a PolicyServer yields', () => {
  test("has every field of its spec, under Kubewarden's names", async () => {
    const inOwn = { namespace: POLICY_NAMESPACE };
    const pullSecret = {
      ...typeMeta(Secret),
      metadata: { ...inOwn, name: 'login' },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': '{}' },
    };
    const configs = {
      ...typeMeta(ConfigMap),
      metadata: { ...inOwn, name: 'trust' },
      data: { 'verification-config': '', 'sigstore-trust-config': '' },
    };
    const passed = {
      serviceAccountName: 'reader',
      priorityClassName: 'system-cluster-critical',
      tolerations: [{ key: 'infra', operator: 'Exists' }],
      affinity: {
        podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'zone' }] },
      },
    };
    const server = idle({
      ...passed,
      image: 'example.com/kubewarden/policy-server:v1',
      labels: { team: 'security' },
      annotations: { note: 'kept' },
      env: [{ name: 'KUBEWARDEN_LOG_LEVEL', value: 'debug' }],
      limits: { cpu: 1, memory: '1Gi' },
      requests: { cpu: '0.5' },
      securityContexts: { container: { runAsUser: 7 }, pod: { fsGroup: 8 } },
      imagePullSecret: 'login',
      verificationConfig: 'trust',
      sigstoreTrustConfig: 'trust',
      insecureSources: ['plain.example.com'],
      sourceAuthorities: { 'private.example.com': ['PEM'] },
      webhookPort: 9443,
      readinessProbePort: 9081,
      metricsPort: 9090,
    });
    await create(server);
    await expectReadiness(server, 'spec.imagePullSecret: there is no Secret kubewarden/login');
    await create(pullSecret);
    await expectReadiness(server, 'spec.verificationConfig: there is no ConfigMap kubewarden/trust');
    expect(await child(server, Deployment)).toBeUndefined();
    await create(configs);

    const { name } = childOf(server, Deployment).metadata;
    const { metadata, spec } = await eventually(() => child(server, Deployment));
    const configMap = await child(server, ConfigMap);
    const version = { 'kubewarden/config-version': configMap.metadata.resourceVersion };
    const selector = { 'app.kubernetes.io/instance': name, 'app.kubernetes.io/part-of': 'kubewarden' };
    expect(metadata).toMatchObject({
      labels: { team: 'security', ...selector },
      annotations: { note: 'kept', ...version },
      ownerReferences: [{ kind: 'PolicyServer' }],
    });
    expect(spec).toMatchObject({
      selector: { matchLabels: { app: `kubewarden-${name}` } },
      template: {
        metadata: { labels: { team: 'security', ...version }, annotations: { note: 'kept' } },
        spec: { ...passed, securityContext: { fsGroup: 8 } },
      },
    });
    const [container] = spec.template.spec.containers;
    expect(container).toMatchObject({
      name,
      image: server.spec.image,
      readinessProbe: { httpGet: { path: '/readiness', port: 9081 } },
    });
    expect([container.args, container.securityContext, container.resources]).toEqual([
      undefined,
      { runAsUser: 7 },
      { limits: { cpu: '1', memory: '1Gi' }, requests: { cpu: '500m' } },
    ]);
    expect(container.volumeMounts.map(({ mountPath }) => mountPath)).toEqual([
      '/pki',
      '/config',
      '/tmp',
      '/sources',
      '/verification',
      '/sigstore-trust',
      '/home/kubewarden/.docker',
    ]);
    expect(
      Object.fromEntries(
        container.env.map((variable) => [variable.name.replace('KUBEWARDEN_', ''), variable.value]),
      ),
    ).toMatchObject({
      CERT_FILE: '/pki/tls.crt',
      POLICIES: '/config/policies.yml',
      SOURCES_PATH: '/sources/sources.yml',
      VERIFICATION_CONFIG_PATH: '/verification/verification.yml',
      PORT: '9443',
      LOG_LEVEL: 'debug',
    });
    expect(JSON.parse(configMap.data['sources.yml'])).toEqual({
      insecure_sources: ['plain.example.com'],
      source_authorities: { 'private.example.com': [{ type: 'Data', data: 'PEM' }] },
    });
    expect((await child(server, Service)).spec).toMatchObject({
      selector,
      ports: [
        { port: 443, targetPort: 9443 },
        { name: 'metrics', port: 9090 },
      ],
    });

    // Kubewarden's image reads its policies once, so each change must replace its pods.
    await create(admissionPolicy(unique('new'), { ...cel('true'), policyServer: server.metadata.name }));
    const versionOfPods = async () =>
      (await child(server, Deployment)).spec.template.metadata.labels['kubewarden/config-version'];
    await eventually(versionOfPods, (label) => label !== configMap.metadata.resourceVersion);
    expect(await versionOfPods()).toBe((await child(server, ConfigMap)).metadata.resourceVersion);
  });

  test.each([{ minAvailable: 2 }, { maxUnavailable: 2 }])(
    'includes a PodDisruptionBudget for %j, which goes with it',
    async (budget) => {
      const server = idle(budget);
      await create(server);
      const { name } = childOf(server, Service).metadata;
      const matchLabels = {
        'app.kubernetes.io/instance': name,
        'app.kubernetes.io/part-of': 'kubewarden',
        'kubewarden/policy-server': server.metadata.name,
      };
      await expectSoon(async () => (await child(server, PodDisruptionBudget))?.spec, {
        ...budget,
        selector: { matchLabels },
      });
      await remove(member1, server);
      await expectGone(server);
      expect(await child(server, PodDisruptionBudget)).toBeUndefined();
    },
  );

  test('has a PodDisruptionBudget only while one is asked for', async () => {
    const server = idle();
    const budget = async () => {
      const { minAvailable, maxUnavailable } = (await child(server, PodDisruptionBudget))?.spec ?? {};
      return [minAvailable, maxUnavailable];
    };
    await create(server);
    await eventually(() => child(server, Service));
    await expectStill(() => child(server, PodDisruptionBudget), undefined);
    await patch(member1, server, { spec: { maxUnavailable: 2 } });
    await expectSoon(budget, [undefined, 2]);
    await patch(member1, server, { spec: { maxUnavailable: null, minAvailable: '50%' } });
    await expectSoon(budget, ['50%', undefined]);
    await patch(member1, server, { spec: { minAvailable: null } });
    await expectGone(childOf(server, PodDisruptionBudget));
  });

  test('is put back when someone deletes or edits it', async () => {
    const server = idle();
    await create(server);
    const { metadata } = await eventually(() => child(server, Service));
    await remove(member1, childOf(server, Service));
    await patch(member1, childOf(server, ConfigMap), { data: { 'policies.yml': '[' } });
    await eventually(
      () => child(server, Service),
      (service) => service !== undefined && service.metadata.uid !== metadata.uid,
    );
    await expectSoon(async () => (await child(server, ConfigMap)).data['policies.yml'], '{}');
  });
});

describe('deleting a server', () => {
  test('with no policies drops its finalizer, and that of old releases', async () => {
    const server = idle({}, { finalizers: [HELD, 'kubewarden'] });
    await create(server);
    await expectSoon(() => finalizersOf(server), [HELD, FINALIZER]);
    await remove(member1, server);
    await expectSoon(() => finalizersOf(server), [HELD]);
  });

  test('deletes its policies first, and its own objects only when the last has gone', async () => {
    const server = idle({}, { finalizers: [HELD] });
    const policy = admissionPolicy(
      unique('bound'),
      { ...cel('true'), policyServer: server.metadata.name },
      { finalizers: [HELD] },
    );
    await create(server);
    await eventually(() => child(server, Service));
    await create(policy);
    await remove(member1, server);

    await eventually(
      () => find(member1, policy),
      ({ metadata }) =>
        expect(metadata).toMatchObject({ deletionTimestamp: expect.any(String), finalizers: [HELD] }),
    );
    await expectReadiness(server, `Its deletion waits for ClusterAdmissionPolicy ${policy.metadata.name}`);
    await expectStill(
      async () => [Boolean(await child(server, Service)), await finalizersOf(server)],
      [true, [HELD, FINALIZER]],
    );

    await release(policy);
    await expectGone(policy);
    await expectSoon(() => finalizersOf(server), [HELD]);
    for (const kind of [Service, Deployment, ConfigMap, Secret]) {
      expect(await child(server, kind)).toBeUndefined();
    }
  });

  test('finishes though its policy is stuck pending, as one is here on an image that cannot run', async () => {
    const server = policyServer(unique('foreign'), { image: 'ghcr.io/kubewarden/policy-server:latest' });
    const policy = admissionPolicy(unique('stuck'), { ...cel('false'), policyServer: server.metadata.name });
    await create(server, policy);
    for (const object of [server, policy]) {
      await expectReadiness(object, 'A simulated node cannot run ghcr.io/kubewarden/policy-server:latest');
    }
    expect([await statusOf(policy), await webhooksOf(policy)]).toEqual(['pending', []]);
    await remove(member1, server);
    await Promise.all([server, policy].map((object) => expectGone(object)));
  });

  test('leaves no webhook; with keep-policies its policies wait for the next server of its name', async () => {
    const namespace = await namespaceOnMember1();
    const name = unique('own');
    const policy = admissionPolicy(name, {
      ...cel('false', { message: 'never' }),
      ...inNamespace(namespace),
      policyServer: name,
    });
    const pod = podOf('web', { namespace });
    await create(policy);
    await expectSoon(() => statusOf(policy), 'scheduled');

    const keeping = policyServer(name, {}, { annotations: { 'fleetkeel.io/keep-policies': 'true' } });
    await create(keeping);
    await expectSoon(() => statusOf(policy), 'pending');
    await expectAdmission(pod, 'never');
    await remove(member1, keeping);
    await expectGone(childOf(keeping, Service));
    expect(await webhooksOf(policy)).toEqual([]);
    await expectGone(keeping);
    await expectSoon(() => statusOf(policy), 'scheduled');
    await expectAdmission(pod, 'admitted');

    await member1.create(policyServer(name));
    await expectActive(policy);
    await remove(member1, keeping);
    await Promise.all([keeping, policy].map((object) => expectGone(object)));
    expect(await webhooksOf(policy)).toEqual([]);
    await expectAdmission(pod, 'admitted');
  });
});

test('the default server yields to one that is applied, with no conflict, and comes back when that is deleted', async () => {
  const own = policyServer('default', { image: 'localhost/fleetkeel:mine', replicas: 0 });
  const state = async () => {
    const { metadata, spec } = (await find(member1, own)) ?? {};
    return [metadata?.labels?.['fleetkeel.io/yields'], spec?.replicas];
  };
  await kubectl(['--context=member1', 'apply', '--server-side', '-f', '-'], asInput(own));
  await expectSoon(state, [undefined, 0]);
  await expectStill(async () => (await find(member1, own)).spec.image, own.spec.image);
  await remove(member1, own);
  await expectSoon(state, ['true', 1]);
  await expectReadiness(own, 'Serving');
});
