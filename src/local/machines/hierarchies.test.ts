import { expect, test } from 'vitest';
import { cgroupFolder, missingControllers } from './cgroups.ts';
import { parseHierarchies } from './hierarchies.ts';

const mount = (root, point, type, options) =>
  `36 27 0:32 ${root} ${point} rw shared:9 - ${type} cgroup rw,${options}`;

test('a hybrid host uses its mounted v1 hierarchies, and what they lack is named', () => {
  const mounts = [
    mount('/', '/sys/fs/cgroup/unified', 'cgroup2', 'nsdelegate'),
    mount('/', '/sys/fs/cgroup/cpuset', 'cgroup', 'cpuset'),
    mount('/', '/sys/fs/cgroup/cpu,cpuacct', 'cgroup', 'cpu,cpuacct'),
    mount('/', '/sys/fs/cgroup/memory', 'cgroup', 'memory'),
    mount('/', '/sys/fs/cgroup/systemd', 'cgroup', 'xattr,name=systemd'),
  ];
  const cgroups = '4:pids:/\n3:cpu,cpuacct:/\n2:memory:/a:b\n1:name=systemd:/user.slice\n0::/user.slice\n';
  const hierarchies = parseHierarchies(cgroups, mounts.join('\n'));
  expect(hierarchies).toEqual([
    { version: 1, controllers: ['cpu', 'cpuacct'], own: '/sys/fs/cgroup/cpu,cpuacct' },
    { version: 1, controllers: ['memory'], own: '/sys/fs/cgroup/memory/a:b' },
    { version: 1, controllers: ['name=systemd'], own: '/sys/fs/cgroup/systemd/user.slice' },
  ]);
  expect(missingControllers(hierarchies)).toEqual(['cpuset', 'devices', 'freezer', 'pids']);
});

test("in a container, a mount's root is already part of the way", () => {
  const mounts = mount('/docker/1', String.raw`/my\040cgroups`, 'cgroup', 'memory');
  expect(parseHierarchies('1:memory:/docker/1/job', mounts)).toMatchObject([{ own: '/my cgroups/job' }]);
});

test.each(['/work.scope', '/work.scope/fleetkeel-callers'])(
  'on v2, a caller in %s makes machines in the cgroup that it started in',
  (path) => {
    const mounts = [
      mount('/', '/sys/fs/cgroup', 'cgroup2', ''),
      mount('/', '/run/net_cls', 'cgroup', 'net_cls'),
    ];
    const hierarchies = parseHierarchies(`1:net_cls:/\n0::${path}\n`, mounts.join('\n'));
    expect(hierarchies.map((hierarchy) => cgroupFolder(hierarchy, 'one'))).toEqual([
      '/sys/fs/cgroup/work.scope/one',
    ]);
  },
);
