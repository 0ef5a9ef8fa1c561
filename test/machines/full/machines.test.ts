import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { mkdir, readdir, readFile, symlink, truncate, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { writeImage } from '../../../src/local/image/archive.ts';
import { END_OF_TAR, tarFile, tarHeader } from '../../../src/local/image/layer.ts';
import { programLayer } from '../../../src/local/image/programs.ts';
import { launchCommand } from '../../../src/local/machines/boot-script.ts';
import { createCgroup, removeCgroup } from '../../../src/local/machines/cgroups.ts';
import { Machine } from '../../../src/local/machines/machine.ts';
import { eventually, findBinaries } from '../../../src/testing/index.ts';
import { freePort } from '../../../src/testing/ports.ts';
import { bin, fleetkeelIn, run, succeeds, temporaryHome } from '../../support/cli.ts';

const BUSYBOX = '/usr/bin/busybox';
const SLOW = { timeoutMs: 120_000, intervalMs: 200 };
// What the kubelet, kube-proxy and the CNI plugins would change if they could.
const SYSCTLS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/hostname',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
  'net/ipv4/ip_forward',
  'net/ipv4/icmp_ratemask',
  'net/ipv4/conf/all/route_localnet',
  'net/netfilter/nf_conntrack_max',
];
const PATHS = [
  '/etc/cni',
  '/etc/kubernetes',
  '/opt/containerd',
  '/run/netns',
  '/run/containerd',
  '/var/lib/kubelet',
  '/var/lib/etcd',
  '/var/log/pods',
  '/usr/libexec/kubernetes',
];

const { kubectl: kubectlPath } = await findBinaries(['kubectl']);
const hostBefore = hostState();

function hostState() {
  return {
    sysctls: SYSCTLS.map((name) => unlessGone(() => readFileSync(`/proc/sys/${name}`, 'utf8'))),
    paths: PATHS.filter((path) => existsSync(path)),
    links: readdirSync('/sys/class/net'),
    routes: readFileSync('/proc/net/route', 'utf8'),
    mounts: readFileSync('/proc/self/mountinfo', 'utf8'),
  };
}

function unlessGone(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Commands for one sandbox, each run behind a prefix such as nsenter. */
function sandboxIn(home, prefix = () => []) {
  const within = (...words) => {
    const [program, ...args] = [...prefix(), ...words];
    return [program, args];
  };
  const command = (...args) => within(process.execPath, bin, '--dir', home, ...args);
  const kubectlCommand = (context, ...args) =>
    within(
      kubectlPath,
      `--kubeconfig=${home}/kubeconfig`,
      `--cache-dir=${home}.cache`,
      `--context=${context}`,
      ...args,
    );
  const fleetkeel = (...args) => succeeds(run(...command(...args)));
  const kubectl = (...args) => succeeds(run(...kubectlCommand(...args)));
  const page = (context, name) =>
    kubectl(context, 'get', '--raw', `/api/v1/namespaces/default/services/${name}:8080/proxy/`);
  return {
    command,
    kubectlCommand,
    fleetkeel,
    kubectl,
    attempt: (...args) => run(...command(...args)),
    pids: async () =>
      Object.fromEntries(
        JSON.parse(await fleetkeel('sandbox', 'ps', '-o', 'json')).map(({ name, pid }) => [name, pid]),
      ),
    serve: async (context, name, image) => {
      await kubectl(context, 'create', 'deployment', name, `--image=${image}`);
      await kubectl(context, 'expose', 'deployment', name, '--port=8080');
      await kubectl(context, 'rollout', 'status', `deployment/${name}`, '--timeout=90s');
      await eventually(
        () => page(context, name),
        (text) => text !== undefined,
      );
    },
    page,
  };
}

async function webImage(file, name, page) {
  await writeImage(file, {
    name,
    layers: [await programLayer({ busybox: BUSYBOX }), { '/www/index.html': { text: page } }],
    entrypoint: ['busybox', 'httpd', '-f', '-vv', '-p', '8080', '-h', '/www'],
    user: '65532',
  });
  return file;
}

function dockerIndex(layer) {
  const images = [{ Config: 'config', RepoTags: ['bad:1'], Layers: [layer] }];
  return tarFile('manifest.json', Buffer.from(JSON.stringify(images)));
}

/** Notes what a sandbox has now, and gives a function that lists what is left of it. */
function traceOf(home, pids) {
  const lists = readdirSync(join(home, 'machines')).map((name) => join(home, 'machines', name, 'cgroups'));
  const cgroups = lists
    .filter((list) => existsSync(list))
    .flatMap((list) => readFileSync(list, 'utf8').split('\n'));
  const ours = namespacesOf(process.pid);
  const namespaces = Object.values(pids)
    .flatMap(namespacesOf)
    .filter((namespace) => !ours.includes(namespace));
  const everyone = () => readdirSync('/proc').filter((entry) => /^\d+$/.test(entry));
  // The kernel gives a namespace's number to the next one made, so processes are told apart by when they started.
  const identity = (pid) =>
    unlessGone(() => `${pid} ${readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[19]}`);
  const isAlive = (pid) => namespacesOf(pid).length > 0;
  const inside = everyone().filter((pid) =>
    namespacesOf(pid).some((namespace) => namespaces.includes(namespace)),
  );
  const processes = inside.map(identity);
  expect(Math.min(cgroups.length, processes.length)).toBeGreaterThan(0);
  return () => [
    ...cgroups.filter((cgroup) => existsSync(cgroup)),
    ...inside.filter((pid) => isAlive(pid) && processes.includes(identity(pid))),
    ...everyone().filter((pid) =>
      unlessGone(() => readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(home)),
    ),
  ];
}

function namespacesOf(pid) {
  return ['net', 'mnt', 'pid_for_children'].flatMap(
    (kind) => unlessGone(() => readlinkSync(`/proc/${pid}/ns/${kind}`)) ?? [],
  );
}

/** Each route of a process's network namespace, in both families, that leads to no machine. */
async function routesOut(pid) {
  const show = (family) =>
    succeeds(run('nsenter', [`--target=${pid}`, '--net', 'ip', family, '-json', 'route']));
  const routes = [...JSON.parse(await show('-4')), ...JSON.parse(await show('-6'))];
  return routes.map(({ dst }) => dst).filter((dst) => !['10.213.0.0/24', 'fe80::/64'].includes(dst));
}

test('everything that is missing is named at once, with its packages, and nothing is made', async () => {
  const { home, folder, remove } = temporaryHome();
  onTestFinished(remove);
  await symlink('/usr/bin/unshare', join(folder, 'unshare'));
  const { status, stderr } = await fleetkeelIn(home, ['up', '--machines', '--egress'], {
    env: { PATH: folder },
  });
  expect(status).toBe(1);
  expect(stderr).toMatch(/on PATH: containerd, .*runc, ip, nft, .*slirp4netns/);
  expect(stderr).toMatch(/apt-get install containerd runc iproute2 nftables .*slirp4netns/);
  expect(stderr).not.toContain('unshare');
  expect(await readdir(home)).toEqual([]);
});

test('"down --delete" leaves nothing after "up" is killed while kubeadm runs', async () => {
  const { home, remove } = temporaryHome();
  onTestFinished(remove);
  const { command, fleetkeel, pids } = sandboxIn(home);
  const up = spawn(...command('up', '--machines', '--no-init', '--members=0'), { stdio: 'ignore' });
  await eventually(
    () => existsSync(join(home, 'machines/management/disk/var/lib/etcd/member')),
    Boolean,
    SLOW,
  );
  up.kill('SIGKILL');
  await once(up, 'exit');
  const remains = traceOf(home, await pids());
  await writeFile(join(home, 'sandbox.json'), 'damaged');

  await fleetkeel('down', '--delete');
  expect(existsSync(home)).toBe(false);
  await eventually(remains, (left) => left.length === 0);
  expect(hostState()).toEqual(hostBefore);
});

test('"down --delete" does not empty a folder that someone has mounted on a machine\'s disk', async () => {
  const { home, folder, remove } = temporaryHome();
  onTestFinished(remove);
  const [lent, point] = [join(folder, 'lent'), join(home, 'machines/management/disk/mnt')];
  for (const path of [lent, point]) await mkdir(path, { recursive: true });
  await writeFile(join(lent, 'precious'), '');
  await writeFile(join(home, 'sandbox.json'), 'damaged');
  const script = 'mount -n --bind "$0" "$1"; shift; exec "$@"';
  const mounted = sandboxIn(home, () => ['unshare', '--mount', 'sh', '-ec', script, lent, point]);

  expect((await mounted.attempt('down', '--delete')).stderr).toContain(`something is mounted at ${point}`);
  expect(await readdir(lent)).toEqual(['precious']);
  await sandboxIn(home).fleetkeel('down', '--delete');
  expect(existsSync(home)).toBe(false);
});

// A cgroup without controllers behaves alike on a v2 host and in the v2 hierarchy of a hybrid one.
test("on cgroup v2 a machine is the root of its own tree, and the caller's cgroup is restored", async () => {
  const { folder, remove } = temporaryHome();
  onTestFinished(remove);
  const root = (await succeeds(run('findmnt', ['-nfo', 'TARGET', '-t', 'cgroup2']))).trim();
  const cgroupOf = (pid) => join(root, /^0::(.*)$/m.exec(readFileSync(`/proc/${pid}/cgroup`, 'utf8'))[1]);
  const own = join(cgroupOf(process.pid), `test-${process.pid}`);
  await mkdir(own);
  onTestFinished(() => removeCgroup(own));
  const caller = spawn('sleep', ['infinity']);
  await writeFile(join(own, 'cgroup.procs'), String(caller.pid));

  const hierarchy = { version: 2, controllers: [], own };
  await createCgroup(hierarchy, 'machine');
  expect(cgroupOf(caller.pid)).toBe(join(own, 'fleetkeel-callers'));
  await writeFile(join(folder, 'boot'), 'grep ^0:: /proc/self/cgroup; exec sleep infinity');
  const [program, ...args] = launchCommand([join(own, 'machine')], [hierarchy], join(folder, 'boot'));
  const machine = spawn(program, args);
  expect(String(await once(machine.stdout, 'data'))).toBe('0::/init\n');
  expect(readFileSync(join(own, 'machine/cgroup.procs'), 'utf8')).toBe('');

  await removeCgroup(join(own, 'machine'));
  expect(cgroupOf(caller.pid)).toBe(own);
  expect(readdirSync(own, { withFileTypes: true }).filter((entry) => entry.isDirectory())).toEqual([]);
});

describe('a sandbox of machines', () => {
  const { folder, remove } = temporaryHome();
  const home = join(folder, `it's $HOME, a:b`);
  const { attempt, fleetkeel, kubectl, kubectlCommand, page, pids, serve } = sandboxIn(home);
  let described;
  beforeAll(async () => {
    described = JSON.parse(await fleetkeel('up', '--machines', '--no-init', '--members=0', '-o', 'json'));
  });
  afterAll(() => fleetkeel('down', '--delete').finally(remove));

  test('a pod runs from a loaded archive, behind a Service, with logs, exec and port-forward', async () => {
    const archive = await webImage(join(folder, 'web.tar'), 'web:1', 'first');
    expect(await fleetkeel('image', 'load', archive)).toBe(
      'Loaded docker.io/library/web:1 onto management\n',
    );
    await serve('management', 'web', 'web:1');
    expect(await page('management', 'web')).toBe('first');
    await eventually(
      () => kubectl('management', 'logs', 'deployment/web'),
      (log) => log.includes('response:200'),
    );

    const ip = await kubectl('management', 'get', 'service/web', '-o', 'jsonpath={.spec.clusterIP}');
    const get = ['busybox', 'wget', '-qO-', `http://${ip}:8080`];
    await eventually(
      () => kubectl('management', 'exec', 'deployment/web', '--', ...get),
      (text) => text === 'first',
    );
    // The API server is on the machine's own network.
    expect(await new Machine(home, 'management').run('get a page', get)).toBe('first');

    const port = await freePort();
    const forward = spawn(...kubectlCommand('management', 'port-forward', 'service/web', `${port}:8080`));
    onTestFinished(() => void forward.kill());
    await eventually(
      async () => (await fetch(`http://127.0.0.1:${port}`)).text(),
      (text) => text === 'first',
    );
  });

  test('a member that is added later has the loaded images, each as it was loaded last', async () => {
    const archive = await webImage(join(folder, 'web.tar'), 'web:1', 'second');
    await writeFile(`${archive}.gz`, gzipSync(await readFile(archive)));
    await fleetkeel('image', 'load', `${archive}.gz`);
    described = JSON.parse(await fleetkeel('up', '--no-init', '--members=1', '-o', 'json'));
    await serve('member1', 'web', 'web:1');
    expect(await page('member1', 'web')).toBe('second');
  });

  test("Fleetkeel's image runs unprivileged and read-only, writes to a volume, and reaches a member", async () => {
    const script = `
      const answer = await fetch('${described.clusters[1].endpoint}/version');
      fs.writeFileSync('/data/proof', '');
      child_process.execFileSync('node', ['/app/dist/cli/bin.js', 'sandbox', 'ps'], { stdio: 'pipe' });
      console.log(process.getuid(), answer.status);`;
    const container = {
      name: 'probe',
      image: described.image,
      command: ['node', '--no-warnings', '-e', `(async () => { ${script} })()`],
      env: [{ name: 'NODE_TLS_REJECT_UNAUTHORIZED', value: '0' }],
      resources: { limits: { memory: '256Mi' } },
      securityContext: { readOnlyRootFilesystem: true, runAsNonRoot: true },
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    };
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'probe' } }];
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '8Gi' } } };
    const input = [
      { kind: 'PersistentVolumeClaim', spec: claim },
      { kind: 'Pod', spec: { restartPolicy: 'Never', containers: [container], volumes } },
    ].map((object) => JSON.stringify({ apiVersion: 'v1', metadata: { name: 'probe' }, ...object }));
    await succeeds(run(...kubectlCommand('management', 'create', '-f', '-'), { input: input.join('\n') }));
    await eventually(
      () => kubectl('management', 'logs', 'probe'),
      (log) => log.endsWith('65532 200\n'),
      SLOW,
    );
  });

  test('there is no route out, the APIs listen on loopback only, and the host is as it was', async () => {
    const running = await pids();
    expect(await routesOut(running.network)).toEqual([]);
    const routes = await new Machine(home, 'member1').run('list routes', ['ip', 'route', 'show', 'default']);
    expect(routes.trim()).toBe('default via 10.213.0.1 dev eth0');
    for (const port of [
      described.fleetPort,
      ...described.clusters.map(({ server }) => new URL(server).port),
    ]) {
      expect(await succeeds(run('ss', ['-Hltn', `sport = ${port}`]))).toMatch(
        /^LISTEN +\d+ +\d+ +127\.0\.0\.1:.*\n$/,
      );
    }
    expect(hostState()).toEqual(hostBefore);
  });

  test('a bad archive is refused, and is not kept', async () => {
    const kept = await readdir(join(home, 'image-archives'));
    const file = join(folder, 'bad.tar');
    const load = async (content) => {
      if (content) await writeFile(file, content);
      return (await attempt('image', 'load', file)).stderr;
    };
    expect(await load('some text')).toMatch(/Cannot load .*bad\.tar: it is not a tar archive/);
    await truncate(await webImage(file, 'cut:1', ''), 100_000);
    expect(await load()).toMatch(/cut short/);
    expect(await load(Buffer.concat([dockerIndex('absent'), END_OF_TAR]))).toMatch(
      /Cannot load .* on management: ctr:/,
    );

    expect(await readdir(join(home, 'image-archives'))).toEqual(kept);
  });

  test('paths in an archive and in its layers stay inside', async () => {
    const outside = join(folder, 'outside');
    await mkdir(outside);
    const above = tarFile(`${'../'.repeat(12)}${outside.slice(1)}/above`, Buffer.from('x'));
    const layer = Buffer.concat([
      tarHeader({ path: 'link', type: 'SymbolicLink', linkpath: outside }),
      tarFile('link/through', Buffer.from('x')),
      above,
      END_OF_TAR,
    ]);
    const rootfs = {
      type: 'layers',
      diff_ids: [`sha256:${createHash('sha256').update(layer).digest('hex')}`],
    };
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    const config = tarFile('config', Buffer.from(JSON.stringify({ os: 'linux', architecture, rootfs })));
    const file = join(folder, 'paths.tar');
    await writeFile(
      file,
      Buffer.concat([above, config, tarFile('layer', layer), dockerIndex('layer'), END_OF_TAR]),
    );

    // containerd may refuse such a layer, or keep its files within the image.
    const { stdout, stderr } = await attempt('image', 'load', file);
    expect(stdout + stderr).toMatch(/^Loaded|failed to extract layer/);
    expect(await readdir(outside)).toEqual([]);
    expect(existsSync(join(home, 'machines/management/disk', outside))).toBe(false);
  });

  test('"sandbox stop" and "start" scale the hub, and say so if it is not installed', async () => {
    expect((await attempt('sandbox', 'stop', 'hub')).stderr).toContain('Fleetkeel is not installed');
    const inSystem = (...args) => kubectl('management', '--namespace=fleetkeel-system', ...args);
    await inSystem('create', 'namespace', 'fleetkeel-system');
    await inSystem('create', 'deployment', 'fleetkeel-hub', '--image=web:1', '--replicas=0');
    await inSystem(
      'patch',
      'deployment',
      'fleetkeel-hub',
      '-p',
      '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":1}}}}',
    );
    const phases = () => inSystem('get', 'pods', '-o', 'jsonpath={.items[*].status.phase}');
    await fleetkeel('sandbox', 'start', 'hub');
    expect(await phases()).toBe('Running Running');
    await fleetkeel('sandbox', 'stop', 'hub');
    expect(await phases()).not.toContain('Running');
  });

  test('"sandbox stop" powers one machine off, and "start" brings its pods back', async () => {
    const { member1 } = await pids();
    const listed = await readFile(join(home, 'machines/member1/cgroups'), 'utf8');
    await fleetkeel('sandbox', 'stop', 'member1');
    expect(Object.values(await pids())).not.toContain(member1);
    expect(listed.split('\n').filter((cgroup) => existsSync(cgroup))).toEqual([]);
    expect(await page('management', 'web')).toBe('first');

    const squatter = createServer().listen(Number(new URL(described.clusters[1].server).port), '127.0.0.1');
    expect((await attempt('sandbox', 'start', 'member1')).stderr).toMatch(/port \d+ on 127.0.0.1 is in use/);
    await once(squatter.close(), 'close');
    await fleetkeel('sandbox', 'start', 'member1');
    await eventually(
      () => page('member1', 'web'),
      (text) => text === 'second',
      SLOW,
    );
  });

  test('"down" keeps the data and ends all else, also after crashes, and "up" resumes', async () => {
    const running = await pids();
    const remains = traceOf(home, running);
    process.kill(running.member1, 'SIGKILL');
    await fleetkeel('down');
    await eventually(remains, (left) => left.length === 0);
    expect((await attempt('image', 'load', join(folder, 'web.tar'))).stderr).toContain(
      'No machine is running',
    );

    await fleetkeel('up', '--no-init');
    for (const context of ['management', 'member1']) {
      await eventually(
        () => page(context, 'web'),
        (text) => text === 'second',
        SLOW,
      );
    }
  });

  test('"down --delete" leaves nothing after every process was killed', async () => {
    const running = await pids();
    const remains = traceOf(home, running);
    for (const pid of Object.values(running)) process.kill(pid, 'SIGKILL');
    await fleetkeel('down', '--delete');
    expect(existsSync(home)).toBe(false);
    await eventually(remains, (left) => left.length === 0);
    expect(hostState()).toEqual(hostBefore);
  });
});

// The whole sandbox runs in a network namespace that stands in for the host and has no link but its loopback.
describe('--egress', () => {
  const { home, folder, remove } = temporaryHome();
  const SERVERS = `
    http.createServer((request, response) => response.end('outside')).listen(8080);
    const names = dgram.createSocket('udp4').bind(53, '127.0.0.1', () => console.log('ready'));
    names.on('message', (query, { port, address }) => {
      const question = query.subarray(12, query.indexOf(0, 12) + 5);
      const answers = question.at(-3) === 1 ? 1 : 0;
      const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, answers, 0, 0, 0, 0]);
      const record = Buffer.from(answers ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 192, 0, 2, 1] : []);
      names.send(Buffer.concat([header, question, record]), port, address);
    });
    process.stdin.resume().on('end', () => process.exit());`;
  let outer;
  const { command, fleetkeel, kubectl, pids, serve } = sandboxIn(home, () => [
    'nsenter',
    `--target=${outer.pid}`,
    '--net',
    '--mount',
  ]);
  const get = (url) => kubectl('management', 'exec', 'deployment/web', '--', 'busybox', 'wget', '-qO-', url);

  beforeAll(async () => {
    await writeFile(join(folder, 'resolv.conf'), 'nameserver 127.0.0.1\n');
    const script = `ip link set lo up; ip address add 192.0.2.1/32 dev lo; mount -n --bind "$0" /etc/resolv.conf; mount --make-rshared /; exec "$@"`;
    const servers = [join(folder, 'resolv.conf'), process.execPath, '-e', SERVERS];
    outer = spawn('unshare', ['--net', '--mount', 'sh', '-ec', script, ...servers], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    await once(outer.stdout, 'data');
    if ((await routesOut(outer.pid)).length > 0) throw new Error('The outer namespace has a route out');
  });
  afterAll(() => Promise.all([remove(), outer.stdin.end()]));

  test('an "up" that was killed while kubeadm ran is completed by the next', async () => {
    const up = spawn(...command('up', '--machines', '--no-init', '--members=0'), { stdio: 'ignore' });
    await eventually(
      () => existsSync(join(home, 'machines/management/disk/etc/kubernetes/admin.conf')),
      Boolean,
      SLOW,
    );
    up.kill('SIGKILL');
    await once(up, 'exit');
    // Its mounts are shared among themselves, as under systemd, and with nothing of the real host's.
    const mounts = () => readFileSync(`/proc/${outer.pid}/mountinfo`, 'utf8');
    const before = mounts();
    expect(await fleetkeel('up', '--no-init', '--egress')).toContain('with a route out');
    expect(mounts()).toBe(before);
  });

  test("a pod resolves a name and reaches its server, but not the host's loopback", async () => {
    await fleetkeel('image', 'load', await webImage(join(folder, 'web.tar'), 'web:1', ''));
    await serve('management', 'web', 'web:1');
    expect(await get('http://server.test.:8080')).toBe('outside');
    // The address under which slirp4netns would offer it.
    await expect(get('http://10.0.2.2:8080')).rejects.toThrow(/can't connect/);
  });

  test('an "up" without the flag takes the route away', async () => {
    expect(await routesOut((await pids()).network)).toContain('default');
    await fleetkeel('up', '--no-init');
    expect(await routesOut((await pids()).network)).toEqual([]);
  });
});
