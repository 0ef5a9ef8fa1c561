import { afterAll, beforeAll, expect, test } from 'vitest';
import { ManagedClusterAddOn } from '../../src/api/add-on/add-on.ts';
import { AddOnDeploymentConfig } from '../../src/api/add-on/deployment-config.ts';
import { ManagedProxyConfiguration } from '../../src/api/add-on/proxy-configuration.ts';
import { isTrue } from '../../src/api/lifecycle/contract.ts';
import { isRolledOut } from '../../src/install/availability.ts';
import { Deployment, Pod, typeMeta } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';

const NAMESPACE = 'open-cluster-management-cluster-proxy';
const GENERATION = 'proxy.open-cluster-management.io/configuration-generation';
const PROXY = { name: 'cluster-proxy' };
const ADD_ON = { namespace: 'loopback', ...PROXY };
const AGENT = { namespace: NAMESPACE, name: 'cluster-proxy-proxy-agent' };
const within = (seconds) => ({ timeoutMs: seconds * 1000, intervalMs: 250 });

/** cluster-proxy's installation, with real pods, as a part of the scenario. `machinesOf` gives a sandbox that is up. */
export function ownMemberTests(machinesOf) {
  let hub;
  const expectAvailable = () =>
    eventually(
      () => hub.get(ManagedClusterAddOn, ADD_ON),
      (addOn) => isTrue(addOn, 'Available'),
      within(60),
    );

  beforeAll(async () => {
    const { fleetkeel, kubeconfig, clusters, management } = machinesOf();
    hub = management;
    const endpoint = `--cluster-endpoint=${clusters[0].endpoint}`;
    await fleetkeel(
      'join',
      'loopback',
      `--cluster-kubeconfig=${kubeconfig}`,
      '--cluster-context=management',
      endpoint,
    );
  });
  afterAll(() => machinesOf().fleetkeel('unjoin', 'loopback'));

  test("the configuration's conditions say that the server is deployed and its Secrets are signed", async () => {
    const types = ['ProxyServerDeployed', 'ProxyServerSecretSigned', 'AgentServerSecretSigned'];
    await eventually(
      () => hub.get(ManagedProxyConfiguration, PROXY),
      (configuration) => types.every((type) => isTrue(configuration, type)),
      within(60),
    );
  });

  test('its add-on becomes available', async () => {
    await expectAvailable();
  });

  test('an AddOnDeploymentConfig is referenced, and gives the agent its node placement and nothing more', async () => {
    const nodePlacement = {
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      tolerations: [{ key: 'node-role.kubernetes.io/infra', operator: 'Exists', effect: 'NoSchedule' }],
    };
    const metadata = { namespace: ADD_ON.namespace, name: 'deploy-config' };
    await hub.create({ ...typeMeta(AddOnDeploymentConfig), metadata, spec: { nodePlacement } });
    const configs = [
      { group: 'addon.open-cluster-management.io', resource: 'addondeploymentconfigs', ...metadata },
    ];
    await hub.patch(ManagedClusterAddOn, ADD_ON, { spec: { configs } });

    await eventually(
      () => hub.get(ManagedClusterAddOn, ADD_ON),
      ({ status }) =>
        expect(status.configReferences.map(({ name }) => name)).toEqual([metadata.name, PROXY.name]),
      within(60),
    );
    await eventually(
      () => hub.get(Deployment, AGENT),
      (deployment) => {
        const { nodeSelector, tolerations } = deployment.spec.template.spec;
        expect({ nodeSelector, tolerations }).toEqual(nodePlacement);
        expect(deployment).toSatisfy(isRolledOut);
      },
      within(60),
    );
    await expectAvailable();
  });

  test("a new generation of the configuration reaches both Deployments and the agent's pods", async () => {
    const twice = { replicas: 2 };
    const { metadata } = await hub.patch(ManagedProxyConfiguration, PROXY, { spec: { proxyAgent: twice } });
    const isCurrent = (object) => object.metadata.annotations?.[GENERATION] === String(metadata.generation);
    await eventually(
      () => Promise.all([{ namespace: NAMESPACE, ...PROXY }, AGENT].map((at) => hub.get(Deployment, at))),
      (deployments) => deployments.every(isCurrent),
      within(60),
    );
    const labels = { matchLabels: { 'proxy.open-cluster-management.io/component-name': 'proxy-agent' } };
    await eventually(
      () => hub.list(Pod, { namespace: NAMESPACE, labels }),
      ({ items }) => items.filter((pod) => isCurrent(pod) && isTrue(pod, 'Ready')).length === twice.replicas,
      within(30),
    );
    await hub.patch(ManagedProxyConfiguration, PROXY, { spec: { proxyAgent: { replicas: 1 } } });
  });
}
