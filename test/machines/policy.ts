import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { POLICY_NAMESPACE } from '../../src/api/admission/keys.ts';
import { Deployment, Pod, Secret, typeMeta } from '../../src/kube/index.ts';
import { GATEWAY } from '../../src/local/machines/addresses.ts';
import { Network } from '../../src/local/machines/network.ts';
import { eventually } from '../../src/testing/index.ts';
import { SLOW } from '../support/machines.ts';
import buildModules, { moduleBytes } from '../support/policy-modules.js';
import {
  admission,
  admissionPolicy,
  policyServer,
  propagation,
  readinessOn,
} from '../support/policy-objects.js';
import { podOf } from '../support/policy-server.js';
import { LOGIN, startRegistry } from '../support/registry.js';

/** Admission policy with real pods, as a part of the scenario. `machinesOf` gives a sandbox that is up. */
export function policyTests(machinesOf) {
  let fleet, member, outside, registry, image;
  const expectReadiness = (client, object, text) =>
    eventually(
      () => readinessOn(client, object),
      (found) => expect(found).toContain(text),
      SLOW,
    );
  const removeWhenFinished = (client, object) =>
    onTestFinished(async () => {
      await client.delete(object, object.metadata);
      await eventually(async () => !(await member.find(object, object.metadata)), Boolean, SLOW);
    });

  async function podsOf({ metadata }) {
    const labels = { matchLabels: { 'kubewarden/policy-server': metadata.name } };
    return (await member.list(Pod, { namespace: POLICY_NAMESPACE, labels })).items.filter(
      (pod) => !pod.metadata.deletionTimestamp,
    );
  }

  beforeAll(async () => {
    const machines = machinesOf();
    [fleet, member] = [machines.connect('fleet'), machines.member];
    // The machines' network has no link to the host's, so one registry is pushed to here and another serves its files there.
    await buildModules();
    outside = await startRegistry();
    await outside.pushModule('security/no-privileged', 'v1', moduleBytes('no-privileged'));
    const inside = ['nsenter', `--net=${new Network(machines.home).namespace}`];
    registry = await startRegistry({ auth: 'basic', address: GATEWAY, storage: outside.storage, inside });

    await machines.fleetkeel('policy', 'enable', 'member1');
    await expectReadiness(member, policyServer('default'), 'Serving');
    image = (await member.get(policyServer('default'), { name: 'default' })).spec.image;
  });
  afterAll(() => Promise.all([registry?.stop(), outside?.stop()]));

  test('a Wasm module from a private registry is monitored and then enforced, by a pod that is not restarted for it', async () => {
    const auths = { [registry.host]: LOGIN };
    await member.create({
      ...typeMeta(Secret),
      metadata: { namespace: POLICY_NAMESPACE, name: 'registry' },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
    });
    const server = policyServer('default', {
      image,
      imagePullSecret: 'registry',
      sourceAuthorities: { [registry.host]: [registry.ca] },
    });
    const policy = admissionPolicy('no-privileged', {
      module: `registry://${registry.host}/security/no-privileged:v1`,
      mode: 'monitor',
    });
    const privileged = podOf('debug', { privileged: true });
    await fleet.apply(propagation('policy', [server, policy]));
    await fleet.apply(server);
    await expectReadiness(fleet, server, 'Ready on 1 of 1 members');
    const [{ metadata }] = await podsOf(server);

    await fleet.apply(policy);
    removeWhenFinished(fleet, policy);
    await expectReadiness(fleet, policy, 'Monitored on 1 of 1 members');
    expect(await admission(member, privileged)).toBe('admitted');
    await eventually(
      () => fleet.get(policy, policy.metadata),
      ({ status }) => status.audit?.pass > 0,
      SLOW,
    );

    await fleet.patch(policy, policy.metadata, { spec: { mode: 'protect' } });
    await expectReadiness(fleet, policy, 'Enforced on 1 of 1 members');
    expect(await admission(member, privileged)).toContain('the container main is privileged');
    expect(await admission(member, podOf('plain'))).toBe('admitted');
    expect((await podsOf(server)).map((pod) => pod.metadata.uid)).toEqual([metadata.uid]);
  });

  test("a server's pod has its limits, and requests that default to those until they are set", async () => {
    const limits = { cpu: '100m', memory: '1Gi' };
    const server = policyServer('limited', { image, limits });
    await member.create(server);
    removeWhenFinished(member, server);
    const expectPodWith = (resources) =>
      eventually(
        () => podsOf(server),
        (pods) => expect(pods.map(({ spec }) => spec.containers[0].resources)).toContainEqual(resources),
        SLOW,
      );
    await expectPodWith({ limits, requests: limits });
    const { spec } = await member.get(Deployment, {
      namespace: POLICY_NAMESPACE,
      name: 'policy-server-limited',
    });
    expect(spec.template.spec.containers[0].resources).toEqual({ limits });

    const requests = { cpu: '50m', memory: '500Mi' };
    await member.patch(server, server.metadata, { spec: { requests } });
    await expectPodWith({ limits, requests });
  });
}
