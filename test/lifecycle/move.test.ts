import { mkdtemp, readdir, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../src/api/lifecycle/cluster.ts';
import { Machine } from '../../src/api/lifecycle/machine.ts';
import { ClusterResourceSet } from '../../src/api/lifecycle/resource-set.ts';
import { moveFromFolder, moveToFolder } from '../../src/install/move/move.ts';
import { identify } from '../../src/install/providers/identity.ts';
import { entryFor } from '../../src/install/providers/inventory.ts';
import { ConfigMap, Namespace, Secret, Service, stringifyYaml, typeMeta } from '../../src/kube/index.ts';
import { eventually } from '../../src/testing/index.ts';
import { fleetkeelIn, succeeds } from '../support/cli.ts';
import { installDefinitions } from '../support/lifecycle.ts';
import { NewProvider } from '../support/stand-in-provider.ts';
import { BLOCK_MOVE, guardInfrastructure, looseKind, MOVE, ownedBy, POLICY } from '../support/two-hubs.ts';
import { data, ResourceGroup, steeredClients, twoHubs, withCluster } from '../support/two-hubs.ts';

const labels = { 'clusterctl.cluster.x-k8s.io': '' };
const Unlabelled = looseKind('example.com/v1', 'Database');
const Identity = looseKind('example.com/v1', 'Credential', {
  scope: 'Cluster',
  labels: { ...labels, [`${MOVE}-hierarchy`]: '' },
});
const Rooted = looseKind('example.com/v1', 'Laptop', {
  labels,
  annotations: { 'fleetkeel.io/immovable': 'it runs on the host of its hub' },
});
const Cloud = looseKind('example.com/v1', 'Cloud', {
  labels: { ...labels, 'cluster.x-k8s.io/provider': 'infrastructure-cloud' },
});
const { hubs, newNamespace } = twoHubs([Unlabelled, Identity, Rooted, Cloud]);

const newScene = async () => withCluster(await newNamespace());

const fleetkeel = (...args) => fleetkeelIn('/nonexistent', ['move', ...args]);
const from = ({ source, namespace }) => ['--kubeconfig', source.kubeconfig, '-n', namespace];

async function newFolder() {
  const parent = await mkdtemp(join(tmpdir(), 'fleetkeel-move-'));
  onTestFinished(() => rm(parent, { recursive: true }));
  return join(parent, 'saved');
}

describe('to another hub', () => {
  test('everything arrives with its status and owners, and nothing real is deleted', async () => {
    const scene = await newScene();
    const { source, target, namespace } = scene;
    const expectNoHarm = await guardInfrastructure(source.client);
    await source.cluster('resting', { paused: true });
    await source.cluster('explicit', { paused: false });
    const before = await source.contents();
    expect(await succeeds(fleetkeel(...from(scene), '--to-kubeconfig', target.kubeconfig))).toBe(
      `Moved 3 clusters (8 objects) of the namespace ${namespace} to target\n`,
    );
    expect(await target.contents()).toEqual(before);
    expect(await source.contents()).toEqual({});
    await expectNoHarm();
  });

  test('a dry run lists what would move, and changes nothing', async () => {
    const scene = await newScene();
    const { source, target, namespace } = scene;
    const output = await succeeds(
      fleetkeel(...from(scene), '--to-kubeconfig', target.kubeconfig, '--dry-run', '-o', 'json'),
    );
    expect(JSON.parse(output)).toMatchObject({ dryRun: true, objects: { length: 6 }, leftBehind: [] });
    expect(await succeeds(fleetkeel(...from(scene), '--dry-run'))).toMatch(
      /^Machine +\S+worker$[^]*no target was checked/m,
    );
    expect((await source.find(Cluster, 'edge')).metadata.resourceVersion).toBe(
      scene.cluster.metadata.resourceVersion,
    );
    expect(await target.client.find(Namespace, { name: namespace })).toBeUndefined();
  });

  test("what was observed of an original's last generation is so of the copy's first", async () => {
    const { source, target, move } = await newScene();
    await source.patch(NewProvider.Cluster, 'edge', { spec: { size: 2 } });
    const status = { observedGeneration: 2, conditions: [{ type: 'Old', observedGeneration: 1 }] };
    await source.patch(NewProvider.Cluster, 'edge', { status }, { subresource: 'status' });
    await move();
    expect((await target.find(NewProvider.Cluster, 'edge')).status).toEqual({
      ...NewProvider.provisioned,
      observedGeneration: 1,
      conditions: [{ type: 'Old' }],
    });
  });

  test("a cluster-wide identity and its Secret are copied and stay, and the target's own wins", async () => {
    const [first, second] = [await newScene(), await newScene()];
    const { source, target } = first;
    const identity = await source.client.create({
      ...typeMeta(Identity),
      metadata: { name: 'cloud' },
      spec: { id: 1 },
    });
    onTestFinished(() =>
      Promise.all([source, target].map(({ client }) => client.delete(Identity, { name: 'cloud' }))),
    );
    await source.create(Secret, 'password', data('word'), ownedBy(identity));
    await first.move();
    const copy = await target.client.patch(Identity, identity.metadata, { spec: { id: 2 } });
    expect((await target.find(Secret, 'password')).metadata).toMatchObject(ownedBy(copy));
    expect((await source.find(Secret, 'password')).metadata).toMatchObject(ownedBy(identity));

    await second.move();
    expect(second.said).toContain(
      'warning: Credential cloud exists on the target with other content, which is kept and used',
    );
    expect(await target.client.get(Identity, identity.metadata)).toEqual(copy);
  });

  test('a resource set that the target has already is used if it is the same, and refused if not', async () => {
    const { source, target, move, expectRefusal } = await newScene();
    await target.createNamespace();
    const spec = {
      clusterSelector: { matchLabels: { cni: 'yes' } },
      resources: [{ kind: 'ConfigMap', name: 'cni' }],
    };
    for (const side of [source, target]) {
      await side.create(ClusterResourceSet, 'cni', { spec });
      await side.create(ConfigMap, 'cni', data(side.config.name));
    }
    await expectRefusal(/ConfigMap \S+cni exists on the target with other content/);
    const same = await target.patch(ConfigMap, 'cni', data('source'));
    await move();
    expect(await target.find(ConfigMap, 'cni')).toEqual(same);
    expect(await source.contents([ClusterResourceSet, ConfigMap])).toEqual({});
  });

  test('an edit during the copying reaches the target', async () => {
    const { source, target, move } = await newScene();
    const clients = steeredClients([source, target], async (write, what) => {
      if (what === 'create Machine on target') await source.patch(Secret, 'edge-ca', data('renewed'));
      return write();
    });
    await move({}, clients);
    expect(await target.find(Secret, 'edge-ca')).toMatchObject(data('renewed'));
  });

  test('an original goes, unharmed, although its controller keeps putting a finalizer back', async () => {
    const { source, target, move } = await newScene();
    const expectNoHarm = await guardInfrastructure(source.client);
    const metadata = { finalizers: ['example.com/host'] };
    const clients = steeredClients([source, target], async (write, what) => {
      if (what === 'delete ModernMachine on source') {
        await source.patch(NewProvider.Machine, 'worker', { metadata });
      }
      return write();
    });
    await move({}, clients);
    expect(await source.contents()).toEqual({});
    await expectNoHarm();
  });
});

describe('block-move', () => {
  test('that stays is named, and the clusters are unpaused', async () => {
    const { source, target, move } = await newScene();
    await source.annotate(NewProvider.Cluster, 'edge', { [BLOCK_MOVE]: '' });
    const before = await source.contents();
    await expect(move({ timeoutMs: 1 })).rejects.toThrow(
      /still have the annotation.*\n +ModernCluster \S+edge/,
    );
    expect([await source.contents(), await target.contents()]).toEqual([before, {}]);
  });

  test.each(['patch Cluster on source', 'create Machine on target'])(
    'that appears only at "%s" is waited for',
    async (moment) => {
      const { source, target, said, move } = await newScene();
      let isDue = true;
      const clients = steeredClients([source, target], async (write, what) => {
        if (what === moment && isDue) {
          await source.annotate(NewProvider.Cluster, 'edge', { [BLOCK_MOVE]: 'true' });
        }
        isDue &&= what !== moment;
        return write();
      });
      const moving = move({}, clients);
      await eventually(() => said.some((line) => line.startsWith('Waiting for ModernCluster')));
      expect(await target.contents()).toEqual({});
      await source.annotate(NewProvider.Cluster, 'edge', { [BLOCK_MOVE]: null });
      await moving;
      expect((await target.find(NewProvider.Cluster, 'edge')).metadata.annotations).toBeUndefined();
    },
  );
});

describe('before anything is paused', () => {
  // https://github.com/kubernetes-sigs/cluster-api/issues/7407
  test('a target that would not admit an object is found out; if it is not asked, the clusters are unpaused', async () => {
    const { source, target, move, expectRefusal } = await newScene();
    await source.patch(Machine, 'worker', { metadata: { labels: { feature: 'gated' } } });
    const policy = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'gate' } };
    const resourceRules = [
      { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE'], resources: ['machines'] },
    ];
    const matchConstraints = { resourceRules, objectSelector: { matchLabels: { feature: 'gated' } } };
    const validations = [{ expression: 'false', message: 'the feature gate is off' }];
    await target.client.create({
      ...policy,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints, validations },
    });
    const binding = { policyName: 'gate', validationActions: ['Deny'] };
    await target.client.create({ ...policy, kind: 'ValidatingAdmissionPolicyBinding', spec: binding });
    await eventually(
      () => expect(move({ dryRun: true })).rejects.toThrow('gate is off'),
      () => true,
    );
    const before = await source.contents();

    await expectRefusal(/The target refuses Machine \S+worker.*the feature gate is off/);
    await expect(move({ serverCheck: false })).rejects.toThrow(
      /the feature gate is off\n +Nothing has moved/,
    );
    expect([await source.contents(), await target.contents()]).toEqual([before, {}]);
  });

  test('the target must have the provider of each kind that moves, and no older', async () => {
    const { source, target, cluster, move, expectRefusal } = await newScene();
    const install = ({ client }, name, version) =>
      client.apply(
        entryFor({ ...identify('InfrastructureProvider', name), version, namespace: 'kube-public' }),
      );
    await source.create(Cloud, 'edge', {}, ownedBy(cluster));
    await install(source, 'cloud', 'v1.2.0');
    await install(source, 'unused', 'v1.0.0');
    await expectRefusal('The target lacks the provider infrastructure-cloud');
    await install(target, 'cloud', 'v1.1.9');
    await expectRefusal('The target has infrastructure-cloud v1.1.9, and the source v1.2.0');
    await install(target, 'cloud', 'v1.10.0');
    await move();
    expect(await target.find(Cloud, 'edge')).toBeDefined();
  });

  test('a kind that the target does not serve is named', async () => {
    const { source, cluster, expectRefusal } = await newScene();
    const Novelty = looseKind('example.com/v1', 'Novelty', { labels });
    await installDefinitions([Novelty.crd()], hubs.source.client);
    await source.create(Novelty, 'edge', {}, ownedBy(cluster));
    await expectRefusal('The target does not serve Novelty in example.com/v1');
  });

  test("a name that is taken on the target is refused, as it may be another cluster's", async () => {
    const { target, expectRefusal } = await newScene();
    await target.createNamespace();
    await target.create(Secret, 'edge-ca', data('authority'));
    await expectRefusal(/Secret \S+edge-ca exists on the target/);
  });

  test('what is immovable, half built or being deleted is named, all at once', async () => {
    const { source, cluster, namespace, expectRefusal } = await newScene();
    await source.create(Rooted, 'mine', {}, ownedBy(cluster));
    await source.machine('young', cluster, { phase: 'Provisioning' });
    await source.cluster('new', { controlPlaneRef: NewProvider.ControlPlane.reference('new') });
    await source.client.delete(NewProvider.Machine, source.at('worker'));
    await expectRefusal(
      [
        `Cluster ${namespace}/new has no control plane yet; wait until it is initialized`,
        `Machine ${namespace}/young has no Node yet; wait for it, or delete it`,
        `ModernMachine ${namespace}/worker is being deleted; wait until it is gone`,
        `Laptop ${namespace}/mine cannot be managed by another hub: it runs on the host of its hub`,
      ].join('\n  '),
    );
  });

  test.each([
    [[], 'Say where to move'],
    [['--to-kubeconfig', '', '--from-directory', 'x'], '--to-kubeconfig is empty'],
    [['--to-directory', 'x', '--from-directory', 'y'], 'cannot be used with'],
    [['--to-kubeconfig-context', 'source'], 'The target is the source'],
  ])('the flags %j are refused', async (flags, text) => {
    expect(await fleetkeel(...from(await newScene()), ...flags)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(text),
    });
  });
});

describe('nothing is left in silence', () => {
  // https://github.com/kubernetes-sigs/cluster-api/issues/8387
  test('an object with one owner outside the move is named; a Secret is copied, and stays with that owner', async () => {
    const { source, target, said, machine, cluster, move, expectRefusal } = await newScene();
    const outsider = await source.create(Unlabelled, 'vault');
    await source.create(Secret, 'sealed', data('word'), ownedBy(cluster, outsider));
    await source.patch(NewProvider.Machine, 'worker', { metadata: ownedBy(machine, outsider) });
    await expectRefusal(
      /ModernMachine \S+worker would be left behind, because its owner Database vault does not move/,
    );

    await source.patch(NewProvider.Machine, 'worker', { metadata: ownedBy(machine) });
    await move();
    expect(said.join()).toMatch(
      /Secret \S+sealed is copied and also stays, because its owner Database vault/,
    );
    expect((await target.contents())['Secret/sealed'].owners).toEqual(['Cluster/edge']);
    expect((await source.find(Secret, 'sealed')).metadata).toMatchObject(ownedBy(outsider));
  });

  // https://github.com/kubernetes-sigs/cluster-api/issues/3903
  test('a Cluster that cannot move is an error, and so is a namespace without any', async () => {
    const { source, expectRefusal } = await newScene();
    await source.patch(Cluster, 'edge', { metadata: ownedBy(await source.create(Unlabelled, 'portal')) });
    await expectRefusal(/Cluster \S+edge would be left behind, because its owner Database portal/);
    await expectRefusal(/nothing to move in the namespace default of source; choose with -n among move-/, {
      namespace: 'default',
    });
  });

  test('dependents of kinds that do not move are named, and released so that they are not collected', async () => {
    const { source, cluster, machine, move } = await newScene();
    await source.create(Unlabelled, 'orders', {}, ownedBy(cluster));
    await source.create(Service, 'api', { spec: { ports: [{ port: 443 }] } }, ownedBy(cluster, machine));
    await source.create(NewProvider.MachineTemplate, 'spare');
    await source.create(Secret, 'token');
    await source.create(Secret, 'unrelated');
    await source.patch(NewProvider.Cluster, 'edge', { spec: { secretRef: { name: 'token' } } });
    const { leftBehind } = await move();
    expect(
      Object.fromEntries(leftBehind.map(({ object, reason }) => [object.metadata.name, reason])),
    ).toEqual({
      orders: expect.stringMatching(/CRD lacks the label.*released from Cluster/),
      api: expect.stringContaining('its kind is never moved'),
      spare: expect.stringContaining('nothing that moves owns it'),
      token: expect.stringMatching(/ModernCluster \S+edge names it/),
    });
    expect(await source.contents([Unlabelled, Service])).toMatchObject({
      'Database/orders': { owners: undefined },
      'Service/api': { owners: undefined },
    });
  });
});

describe("Azure Service Operator's objects", () => {
  const inline = (name, metadata = {}) => ({ ...typeMeta(ResourceGroup), metadata: { name, ...metadata } });
  const asProvider = { fieldManager: 'capz-manager', force: true };

  // https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/6658
  test("move although their CRD has no label, and the provider's next apply ends their pause", async () => {
    const { source, target, namespace, infrastructure, move } = await newScene();
    const expectNoHarm = await guardInfrastructure(source.client);
    await source.patch(NewProvider.Cluster, 'edge', {
      spec: { resources: [inline('owned'), inline('loose')] },
    });
    const paused = { namespace, annotations: { [POLICY]: 'skip' } };
    const group = await source.client.apply(
      inline('owned', { ...paused, ...ownedBy(infrastructure) }),
      asProvider,
    );
    // Upstream's pause drops the owner reference.
    await source.client.apply(inline('loose', paused), asProvider);
    const annotations = { [POLICY]: 'detach-on-delete' };
    await source.create(ResourceGroup, 'by-hand', {}, { ...ownedBy(group), annotations });
    const before = await source.contents();
    await move();
    expect([await source.contents(), await target.contents()]).toEqual([{}, before]);
    await expectNoHarm();

    const { metadata } = await target.client.apply(inline('owned', { namespace }), asProvider);
    expect([metadata.annotations, metadata.ownerReferences]).toEqual([undefined, undefined]);
  });

  // https://github.com/kubernetes-sigs/cluster-api-provider-azure/issues/6643
  test('bring their credentials along, which also stay', async () => {
    const { source, target, cluster, infrastructure, move } = await newScene();
    const annotations = { 'serviceoperator.azure.com/credential-from': 'team' };
    await source.create(ResourceGroup, 'named', {}, { ...ownedBy(infrastructure), annotations });
    await source.create(ResourceGroup, 'plain', {}, ownedBy(infrastructure));
    await source.create(Secret, 'team', data('one'), ownedBy(cluster));
    await source.create(Secret, 'aso-credential', data('two'));
    await move();
    const credentials = { 'Secret/team': data('one'), 'Secret/aso-credential': data('two') };
    expect(await target.contents()).toMatchObject(credentials);
    expect(await source.contents()).toMatchObject({ ...credentials, 'Secret/team': { owners: undefined } });
  });

  test('bring a copy of a parent that belongs to no cluster, which only the source goes on managing', async () => {
    const { source, target, infrastructure, move } = await newScene();
    const parent = await source.create(ResourceGroup, 'common');
    await source.create(ResourceGroup, 'sibling', {}, ownedBy(parent));
    await source.create(ResourceGroup, 'inline', {}, ownedBy(infrastructure, parent));
    await move();
    expect(await source.find(ResourceGroup, 'common')).toEqual(parent);
    expect(Object.keys(await source.contents([ResourceGroup]))).toEqual([
      'ResourceGroup/common',
      'ResourceGroup/sibling',
    ]);
    expect(await target.contents()).toMatchObject({
      'ResourceGroup/common': { annotations: { [POLICY]: 'skip' } },
      'ResourceGroup/inline': {
        annotations: undefined,
        owners: ['ModernCluster/edge', 'ResourceGroup/common'],
      },
    });
  });

  test("keep their namespace's policy", async () => {
    const { source, target, namespace, infrastructure, move, expectRefusal } = await newScene();
    const annotations = { [POLICY]: 'detach-on-delete' };
    const guarded = { ...typeMeta(Namespace), metadata: { name: namespace, annotations } };
    await source.client.apply(guarded);
    await source.create(ResourceGroup, 'group', {}, ownedBy(infrastructure));
    await expectRefusal('detach-on-delete; give it the same on the target');
    await target.client.apply(guarded);
    expect((await move()).items).toHaveLength(7);
  });

  test("may have their Secret exported by the target's operator before it is copied", async () => {
    const { source, target, infrastructure, move } = await newScene();
    const group = await source.create(ResourceGroup, 'group', {}, ownedBy(infrastructure));
    await source.create(Secret, 'exported', data('original'), ownedBy(group));
    const clients = steeredClients([source, target], async (write, what) => {
      const answer = await write();
      if (what === 'create ResourceGroup on target') {
        await target.create(Secret, 'exported', {}, ownedBy(answer));
      }
      return answer;
    });
    await move({}, clients);
    expect(await target.find(Secret, 'exported')).toMatchObject(data('original'));
  });
});

describe('by way of a folder', () => {
  async function savedScene() {
    const scene = await newScene();
    const folder = await newFolder();
    const file = (kind, name) => join(folder, `${kind}_${scene.namespace}_${name}.yaml`);
    const save = (options = {}) => moveToFolder(scene.source.client, folder, { ...scene.run, ...options });
    const restore = (client = scene.target.client) => moveFromFolder(folder, client, scene.run);
    await save();
    return { ...scene, folder, file, save, restore };
  }

  test("the files are private and in clusterctl's format, the source stays as it was, and all comes back", async () => {
    const scene = await newScene();
    const { source, target, namespace, infrastructure } = scene;
    const folder = await newFolder();
    await source.cluster('resting', { paused: true });
    await source.create(ResourceGroup, 'group', {}, ownedBy(infrastructure));
    const before = await source.contents();
    await succeeds(fleetkeel(...from(scene), '--to-directory', folder));
    expect(await source.contents()).toEqual(before);
    const names = await readdir(folder);
    expect(names.toSorted()).toEqual(
      Object.keys(before)
        .map((key) => `${key.replace('/', `_${namespace}_`)}.yaml`)
        .toSorted(),
    );
    const modes = await Promise.all(
      ['.', ...names].map(async (name) => (await stat(join(folder, name))).mode & 0o777),
    );
    expect(modes).toEqual([0o700, ...names.map(() => 0o600)]);
    expect(
      JSON.parse(await readFile(join(folder, `Cluster_${namespace}_edge.yaml`), 'utf8')).spec.paused,
    ).toBe(true);

    await succeeds(fleetkeel('--from-directory', folder, '--to-kubeconfig', target.kubeconfig));
    expect(await target.contents()).toEqual(before);
  });

  test("clusterctl's own files are restored and unpaused, also as YAML from Windows", async () => {
    const { source, target, namespace, run } = await newScene();
    const folder = join(await newFolder(), '..');
    const before = await source.contents();
    await source.patch(Cluster, 'edge', { spec: { paused: true } });
    for (const kind of [Cluster, Machine, NewProvider.Cluster, NewProvider.Machine, Secret]) {
      for (const object of await source.list(kind)) {
        const text =
          kind === Machine
            ? `\uFEFF${stringifyYaml(object).replaceAll('\n', '\r\n')}`
            : JSON.stringify(object);
        await writeFile(join(folder, `${kind.kind}_${namespace}_${object.metadata.name}.yaml`), text);
      }
    }
    await moveFromFolder(folder, target.client, run);
    expect(await target.contents()).toEqual(before);
  });

  test('a save that was cut short is not restored, until the next completes it', async () => {
    const { source, target, folder, file, run, save, restore } = await savedScene();
    const before = await source.contents();
    const stop = new AbortController();
    const [client] = steeredClients([source], (write) => write());
    // The hub's id is the last thing that is read before the files are written.
    const get = client.get.bind(client);
    client.get = (kind, ...rest) => (
      kind === Namespace && stop.abort(new Error('Interrupted')),
      get(kind, ...rest)
    );
    await expect(moveToFolder(client, folder, { ...run, signal: stop.signal })).rejects.toThrow(
      'Interrupted',
    );
    expect(await source.contents()).toEqual(before);
    await expect(restore()).rejects.toThrow('is incomplete');

    await writeFile(`${file('Secret', 'edge-ca')}.${crypto.randomUUID()}.partial`, '{');
    await save();
    expect(await readdir(folder)).toHaveLength(6);
    await restore();
    expect(await target.contents()).toEqual(before);
  });

  test('a save neither writes through a link, nor mixes with the files of objects that are gone', async () => {
    const { source, folder, file, save } = await savedScene();
    const outside = join(folder, '..', 'outside');
    await writeFile(outside, 'untouched');
    await rm(file('Secret', 'edge-ca'));
    await symlink(outside, file('Secret', 'edge-ca'));
    await save();
    expect(await readFile(outside, 'utf8')).toBe('untouched');
    await source.client.delete(Secret, source.at('edge-ca'));
    await expect(save()).rejects.toThrow(
      `${file('Secret', 'edge-ca')} is of an object that is not saved now`,
    );
  });

  test.each([
    [
      'missing',
      (path) => rm(path),
      /ModernMachine \S+worker would be left behind, because its owner Machine worker/,
    ],
    ['empty', (path) => writeFile(path, ''), /Machine_\S+ is empty/],
    ['cut off', (path) => writeFile(path, '{"kind": "Mach'), /Machine_\S+:1: /],
  ])('a file that is %s stops the restore before it begins', async (_how, damage, text) => {
    const { target, namespace, file, restore } = await savedScene();
    await damage(file('Machine', 'worker'));
    await expect(restore()).rejects.toThrow(text);
    expect(await target.client.find(Namespace, { name: namespace })).toBeUndefined();
  });

  test.each(['create ModernMachine on target', 'patch Cluster on target'])(
    'a restore that is killed at "%s" is completed by the next, and one more is refused',
    async (moment) => {
      const { source, target, restore } = await savedScene();
      let isDead = false;
      let isCommitted = false;
      const [client] = steeredClients([target], (write, what) => {
        isCommitted ||= what === 'commit';
        isDead ||= what === moment && isCommitted === moment.startsWith('patch');
        return isDead ? Promise.reject(new Error('Killed')) : write();
      });
      await expect(restore(client)).rejects.toThrow('Killed');
      expect((await target.find(Cluster, 'edge')).spec.paused).toBe(true);
      await restore();
      expect(await target.contents()).toEqual(await source.contents());
      await expect(restore()).rejects.toThrow(/Cluster \S+edge exists on the target/);
    },
  );

  test('a save of the hub undoes a restore that was killed there, and unpauses none of it', async () => {
    const { target, run, restore } = await savedScene();
    let isDead = false;
    const [client] = steeredClients([target], (write, what) => {
      isDead ||= what === 'create Machine on target';
      return isDead ? Promise.reject(new Error('Killed')) : write();
    });
    await expect(restore(client)).rejects.toThrow('Killed');
    await expect(moveToFolder(target.client, await newFolder(), run)).rejects.toThrow('nothing to move');
    expect(await target.contents()).toEqual({});
  });

  test('what is immovable can be saved, and restored only where it was', async () => {
    const { source, folder, run, save, restore } = await savedScene();
    await source.create(Rooted, 'mine', {}, { labels: { [MOVE]: '' } });
    await save();
    await expect(restore()).rejects.toThrow(/Laptop \S+mine cannot be managed by another hub/);
    for (const name of await readdir(folder)) if (!name.startsWith('Laptop')) await rm(join(folder, name));
    await source.client.delete(Rooted, source.at('mine'));
    await moveFromFolder(folder, source.client, run);
    expect(await source.find(Rooted, 'mine')).toBeDefined();
  });
});
