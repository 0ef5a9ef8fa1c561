import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { AZURE_KINDS, AzureASOManagedMachinePool } from '../../src/api/azure/kinds.ts';
import { Cluster as Member } from '../../src/api/index.ts';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { conditionOf, isTrue } from '../../src/api/lifecycle/contract.ts';
import { MachinePool } from '../../src/api/lifecycle/machine-pool.ts';
import { Client, loadConfig, Secret, typeMeta } from '../../src/kube/index.ts';
import { untilServed } from '../../src/runtime/crd.ts';
import { createServices, Scope } from '../../src/runtime/scope.ts';
import { eventually } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds, temporaryHome } from '../support/cli.ts';
import {
  AgentPool,
  ManagedCluster,
  POLICY,
  ResourceGroup,
  StandInAzure,
  startStandInOperator,
} from '../support/stand-in-aso.ts';

const data = process.env.FLEETKEEL_COMPAT_DATA;
if (!data) throw new Error('Set FLEETKEEL_COMPAT_DATA to the folder of upstream data; see CONTRIBUTING.md');

const versions = AZURE_KINDS.flatMap((kind) => {
  const { metadata, spec } = kind.crd();
  return spec.versions.map((version) => ({ definition: metadata.name, kind: kind.kind, version }));
});

test.each(versions)(
  "$kind has all of upstream's fields at $version.name",
  ({ definition, kind, version }) => {
    const [header, ...lines] = readFileSync(join(data, 'fields', `${definition}.${version.name}.tsv`), 'utf8')
      .trim()
      .split('\n');
    const upstream = lines.map((line) => line.split('\t').slice(0, 2));
    const typeAt = (path, theirs) => {
      const steps = path.replaceAll('[]', '.[]').split('.');
      const schema = steps.reduce(
        (above, step) => (step === '[]' ? above?.items : above?.properties?.[step]),
        version.schema.openAPIV3Schema,
      );
      return theirs.startsWith('[]') ? `[]${schema?.items?.type}` : schema?.type;
    };

    expect(header).toBe(
      `# ${kind} Namespaced shortNames= subresources=${Object.keys(JSON.parse(JSON.stringify(version.subresources))).join()}`,
    );
    expect(upstream.map(([path, type]) => [path, typeAt(path, type)])).toEqual(upstream);
  },
);

describe('the released aks-aso template', () => {
  const at = (name) => ({ namespace: 'default', name });
  const env = {
    ASO_CREDENTIAL_SECRET_NAME: 'azure-login',
    AZURE_LOCATION: 'westeurope',
    AZURE_NODE_MACHINE_TYPE: 'Standard_D2s_v3',
  };
  const CREATED = ['/aks', '/aks/aks', '/aks/aks/pool0', '/aks/aks/pool1'].map((path) => `create ${path}`);
  const azure = new StandInAzure();
  const failures = [];
  const scope = new Scope(createServices({ name: 'aso', log: pino({ level: 'silent' }) }), (error) =>
    failures.push(error),
  );
  const homes = [];
  let first;
  let second;

  async function startHub() {
    const temporary = temporaryHome();
    homes.push(temporary);
    const fleetkeel = (...args) => succeeds(fleetkeelIn(temporary.home, args, { env }));
    await fleetkeel('up', '--members', '0');
    await fleetkeel('init', '-i', 'azure-aso');
    const kubeconfig = join(temporary.home, 'kubeconfig');
    const [config, fleet] = ['management', 'fleet'].map((context) =>
      loadConfig({ path: kubeconfig, context }),
    );
    const management = new Client(config);
    for (const file of readdirSync(join(data, 'crds'))) {
      await untilServed(
        management,
        await management.create(JSON.parse(readFileSync(join(data, 'crds', file), 'utf8'))),
      );
    }
    startStandInOperator(scope, config, azure);
    return { fleetkeel, kubeconfig, management, fleet: new Client(fleet) };
  }

  const until = (read, check) => eventually(read, check, { timeoutMs: 120_000, intervalMs: 200 });
  const untilEqual = (read, expected) => until(read, (found) => expect(found).toEqual(expected));
  const listAll = async ({ management }, kinds) =>
    (await Promise.all(kinds.map((kind) => management.list(kind, { namespace: 'default' })))).flatMap(
      ({ items }) => items,
    );
  const asoObjects = (hub) => listAll(hub, [ResourceGroup, ManagedCluster, AgentPool]);
  const policies = async (hub) =>
    (await asoObjects(hub)).map(({ metadata }) => metadata.annotations[POLICY] ?? 'manage');
  const memberOf = ({ fleet }) => fleet.find(Member, { name: 'aks' });

  async function untilReadyAndEnrolled(hub) {
    await until(
      () => hub.management.get(Cluster, at('aks')),
      (cluster) => expect(conditionOf(cluster, 'Available')).toMatchObject({ status: 'True' }),
    );
    await until(
      () => memberOf(hub),
      (member) => isTrue(member, 'Ready'),
    );
    await untilEqual(
      async () => (await listAll(hub, [MachinePool])).map(({ status }) => status?.readyReplicas),
      [2, 2],
    );
  }

  beforeAll(async () => {
    first = await startHub();
    await first.management.create({
      ...typeMeta(Secret),
      metadata: at('azure-login'),
      stringData: { AZURE_CLIENT_SECRET: 'made up' },
    });
  });

  afterAll(async () => {
    await scope.stop();
    await azure.stop();
    await Promise.all(homes.map(({ remove }) => remove()));
  });

  test('becomes a ready member of the fleet with one command', async () => {
    const template = join(data, 'templates', 'azure', 'cluster-template-aks-aso.yaml');
    await first.fleetkeel(
      'cluster',
      'create',
      'aks',
      '--from',
      template,
      '--kubernetes-version',
      'v1.34.1',
      '--worker-machine-count',
      '2',
    );

    await untilReadyAndEnrolled(first);
    const { spec } = await first.management.get(Cluster, at('aks'));
    expect(spec.controlPlaneEndpoint).toEqual({ host: 'aks.hcp.invalid', port: 443 });
    expect(azure.history).toEqual(CREATED);
  });

  test('is paused and resumed', async () => {
    await first.management.patch(Cluster, at('aks'), { spec: { paused: true } });
    await untilEqual(() => policies(first), ['skip', 'skip', 'skip', 'skip']);

    await first.management.patch(Cluster, at('aks'), { spec: { paused: false } });

    await untilEqual(() => policies(first), ['manage', 'manage', 'manage', 'manage']);
    await untilReadyAndEnrolled(first);
    expect(azure.history).toEqual(CREATED);
  });

  test('moves to another hub with its ASO objects and their credential, and Azure sees nothing of it', async () => {
    second = await startHub();
    const specs = async (hub) => (await asoObjects(hub)).map(({ spec }) => spec);
    const before = await specs(first);

    await first.fleetkeel('move', '--to-kubeconfig', second.kubeconfig);

    await untilReadyAndEnrolled(second);
    await untilEqual(() => policies(second), ['manage', 'manage', 'manage', 'manage']);
    expect(await specs(second)).toEqual(before);
    expect((await second.management.get(Secret, at('azure-login'))).data).toEqual({
      AZURE_CLIENT_SECRET: btoa('made up'),
    });
    await untilEqual(
      () => listAll(first, [Cluster, ...AZURE_KINDS, ResourceGroup, ManagedCluster, AgentPool]),
      [],
    );
    await untilEqual(() => memberOf(first), undefined);
    expect(azure.history).toEqual(CREATED);
  }, 400_000);

  test('loses a field there that the first hub had set', async () => {
    const path = '/spec/resources/0/spec/enableAutoScaling';
    await second.management.patch(AzureASOManagedMachinePool, at('aks-pool1'), [
      { op: 'add', path, value: true },
    ]);

    await until(
      () => second.management.get(AgentPool, at('aks-pool1')),
      ({ spec }) => expect([spec.enableAutoScaling, spec.count]).toEqual([true, undefined]),
    );
  });

  test('is deleted, in Azure too: its pools with the cluster, and then its group', async () => {
    await second.fleetkeel('cluster', 'delete', 'aks', '--yes');

    const deleted = ['/aks/aks/pool0', '/aks/aks/pool1', '/aks/aks', '/aks'].map((path) => `delete ${path}`);
    expect(azure.history).toEqual([...CREATED, ...deleted]);
    await untilEqual(
      () => listAll(second, [Cluster, MachinePool, ...AZURE_KINDS, ResourceGroup, ManagedCluster, AgentPool]),
      [],
    );
    await untilEqual(() => second.management.find(Secret, at('aks-kubeconfig')), undefined);
    await untilEqual(() => memberOf(second), undefined);
    expect(failures).toEqual([]);
  });

  test("has a counterpart of our own, which ASO's CRDs take as well", async () => {
    const args = [
      'own',
      '--infrastructure',
      'azure-aso',
      '--kubernetes-version',
      'v1.34.1',
      '--worker-machine-count',
      '2',
    ];
    await second.fleetkeel('cluster', 'create', ...args);

    const group = '/fleetkeel-default-own';
    const counts = azure.childrenOf(`${group}/own`).map((path) => [path, azure.resources.get(path).count]);
    expect(Object.fromEntries(counts)).toEqual({ [`${group}/own/system`]: 1, [`${group}/own/workers`]: 2 });
  });
});
