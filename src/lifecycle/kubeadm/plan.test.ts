import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { KUBEADM_ANNOTATIONS } from '../../api/kubeadm/keys.ts';
import { ANNOTATIONS } from '../../api/lifecycle/keys.ts';
import { membersOf } from './health.ts';
import { hasQuorum } from './membership.ts';
import { plan } from './plan.ts';

const NOW = Date.parse('2030-01-01T01:00:00Z');
const FAILED_CHECK = ['HealthCheckSucceeded', 'OwnerRemediated'].map((type) => ({ type, status: 'False' }));

/** Each machine is its name and its traits, such as `a old down`. The oldest is first. */
function situationOf(replicas, machines, { spec, annotations, ...rest } = {}) {
  const hosts = machines.map((text) => {
    const [name, ...traits] = text.split(' ');
    return {
      name,
      is: (trait) => traits.includes(trait),
      zone: traits.find((trait) => trait.startsWith('@'))?.slice(1),
    };
  });
  const replicaOf = ({ name, is, zone }) => ({
    outdated: is('old') ? 'It is old' : undefined,
    problem: ['down', 'sick', 'booting', 'removed'].find(is),
    machine: {
      metadata: {
        name,
        deletionTimestamp: is('draining') || is('drained') ? 'now' : undefined,
        annotations: {
          [KUBEADM_ANNOTATIONS.cleanupHook]: '',
          ...(is('marked') && { [ANNOTATIONS.deleteMachine]: '' }),
          ...(is('replacement') && {
            [KUBEADM_ANNOTATIONS.remediationFor]:
              '{"machine":"z","timestamp":"2030-01-01T00:50:00Z","retryCount":1}',
          }),
        },
      },
      spec: { failureDomain: zone, providerID: is('pending') ? undefined : name, bootstrap: {} },
      status: {
        nodeRef: is('booting') ? undefined : { name },
        conditions: [
          ...(is('flagged') ? FAILED_CHECK : []),
          ...(is('drained') ? [{ type: 'Deleting', reason: 'WaitingForPreTerminateHook' }] : []),
        ],
      },
    },
  });
  return {
    controlPlane: { metadata: { annotations }, spec: { replicas, ...spec } },
    isInitialized: true,
    replicas: hosts.filter(({ is }) => !is('stray')).map((host) => replicaOf(host)),
    members: hosts
      .filter(({ is }) => !is('booting') && !is('removed'))
      .map(({ name, is }) => ({
        id: name,
        name,
        hosts: [],
        isLearner: is('learner'),
        node: is('down') ? undefined : name,
        problem: ['down', 'learner'].find(is),
      })),
    readyNodes: hosts.filter(({ is }) => !is('down')).map(({ name }) => name),
    failureDomains: [],
    now: NOW,
    ...rest,
  };
}

function describeStep({ action, why, machine, member, failureDomain, remediation }) {
  const details = [
    why,
    machine?.metadata.name,
    member && `member ${member.name}`,
    failureDomain,
    remediation && `retry ${remediation.retryCount}`,
  ];
  return [action, ...details].filter(Boolean).join(' ');
}

const NEW = { isInitialized: false };
const NO_SURGE = { spec: { rollout: { strategy: { rollingUpdate: { maxSurge: 0 } } } } };
const ZONES = { failureDomains: ['x', 'y'] };
const REPAIRING = { annotations: { [KUBEADM_ANNOTATIONS.remediationInProgress]: '{}' } };
const remediation = (limits) => ({ spec: { remediation: limits } });

test.each(
  [
    [3, [], /^create$/, NEW],
    [3, ['a booting'], /^wait Waiting for Machine a to initialise/, NEW],
    [3, ['a booting pending old'], /^delete a$/, NEW],
    [3, ['a booting old'], /^wait/, NEW],
    [3, ['a booting flagged'], /^delete a retry 0$/, NEW],
    [3, [], /^wait No Machine is left/],
    [3, ['a', 'b', 'c'], /^rest$/],
    [3, ['a', 'b booting'], /^wait Machine b: booting$/],
    [3, ['a', 'b sick'], /^wait Machine b: sick$/],
    [3, ['a', 'b sick'], /^create$/, REPAIRING],
    [3, ['a', 'b down'], /^wait/, REPAIRING],
    [3, ['a @x', 'b @y', 'c @x old'], /^create y$/, ZONES],
    [1, ['a @y', 'b @x', 'c @x'], /^delete b$/, ZONES],
    [1, ['a @x', 'b @x', 'c @gone'], /^delete c$/, ZONES],
    [1, ['a', 'b down', 'c'], /^delete b$/],
    [1, ['a', 'b', 'c marked'], /^delete c$/],
    [1, ['a', 'b down', 'c marked'], /^wait Machine b: down$/],
    [1, ['a draining', 'b', 'c'], /^wait Machine a is being deleted$/],
    [3, ['a old', 'b old', 'c old'], /^create$/],
    [3, ['a old', 'b old', 'c old'], /^delete a$/, NO_SURGE],
    [1, ['a old'], /^wait .*maxSurge 0/, NO_SURGE],
    [
      1,
      ['a old'],
      /^wait .*certificatesExpiryDays/,
      { spec: { rollout: { before: { certificatesExpiryDays: 365 } } } },
    ],
    [3, ['a old', 'b old sick', 'c old', 'd'], /^delete b$/],
    [3, ['a old', 'b old', 'c old', 'd booting'], /^wait Machine d: booting$/],
    [1, ['a drained', 'b'], /^release a member a$/],
    [1, ['a drained removed', 'b'], /^release a$/],
    [1, ['a drained', 'b'], /^release a$/, { members: undefined }],
    [1, ['a drained', 'b booting'], /^wait .*no other Machine has a Node yet$/, { members: undefined }],
    [1, ['a drained', 'b'], /^wait .*not known: silence$/, { members: 'silence' }],
    [1, ['a drained'], /^create$/],
    [1, ['a drained', 'b learner'], /^wait .*only copy/],
    [3, ['a drained', 'b down', 'c'], /^wait .*lose its quorum$/],
    [3, ['a drained', 'b down flagged', 'c'], /^delete b retry 0$/],
    [3, ['a', 'b', 'c down stray'], /^release member c$/],
    [3, ['a', 'b', 'c stray'], /^wait The etcd member c has no Machine/],
    [3, ['a', 'b booting', 'c down stray'], /^wait Machine b/],
    [3, ['a', 'b booting pending', 'c down learner stray'], /^wait Machine b/],
    [1, ['a flagged'], /^wait .*the only one$/],
    [3, ['a flagged', 'b down flagged', 'c'], /^delete b retry 0$/],
    [3, ['a flagged', 'b flagged'], /^create$/],
    [3, ['a', 'b down flagged', 'c down flagged'], /^wait .*lose its quorum$/],
    [5, ['a', 'b', 'c', 'd down flagged'], /^delete d retry 0$/, REPAIRING],
    [3, ['a old', 'b old down flagged', 'c old', 'd booting flagged'], /^delete d retry 0$/],
    [3, ['a old', 'b old down flagged', 'c old'], /^delete b retry 0$/, REPAIRING],
    [3, ['a', 'b', 'c flagged replacement'], /^delete c retry 2$/],
    [3, ['a', 'b', 'c flagged replacement'], /^wait .*maxRetry \(1\)/, remediation({ maxRetry: 1 })],
    [
      3,
      ['a', 'b', 'c flagged replacement'],
      /^wait .*retryPeriodSeconds/,
      remediation({ retryPeriodSeconds: 601 }),
    ],
    [
      3,
      ['a', 'b', 'c flagged replacement'],
      /^delete c retry 0$/,
      remediation({ maxRetry: 1, minHealthyPeriodSeconds: 600 }),
    ],
  ].map(([replicas, machines, step, options]) => ({ replicas, machines, step, options })),
)('for $replicas replicas and $machines: $step', ({ replicas, machines, step, options }) => {
  expect(describeStep(plan(situationOf(replicas, machines, options)))).toMatch(step);
});

test('in no situation does a step take a member that the quorum needs', () => {
  const traits = fc.subarray(['old', 'down', 'sick', 'flagged', 'marked', 'drained', 'learner', 'stray'], {
    maxLength: 3,
  });
  let departures = 0;
  fc.assert(
    fc.property(
      fc.constantFrom(1, 3, 5),
      fc.array(traits, { minLength: 1, maxLength: 6 }),
      (replicas, all) => {
        const situation = situationOf(
          replicas,
          all.map((each, index) => [`m${index}`, ...each].join(' ')),
        );
        const { member, machine } = plan(situation);
        const leaving = member?.name ?? machine?.metadata.name;
        if (leaving) departures++;
        return !leaving || hasQuorum(situation.members.filter(({ name }) => name !== leaving));
      },
    ),
    { seed: 2651, numRuns: 1500 },
  );
  expect(departures).toBeGreaterThan(150);
});

const report = (id, fields) => ({
  id,
  clusterId: '1',
  leader: 'a',
  members: ['a', 'b'].map((name) => ({ id: name, name })),
  ...fields,
});

test.each([
  [report('b'), [undefined, undefined]],
  ['refused', [undefined, 'refused']],
  [report('b', { members: undefined, problem: 'it is a learner' }), [undefined, 'it is a learner']],
  [report('b', { clusterId: '2' }), 'Nodes a and b report different members'],
  [report('b', { members: [{ id: 'b' }] }), 'Nodes a and b report different members'],
])("what the second member's answer says of both", (second, expected) => {
  const members = membersOf(new Map(Object.entries({ a: report('a'), b: second })));
  expect(typeof members === 'string' ? members : members.map(({ problem }) => problem)).toEqual(expected);
});

test('a member with an alarm is not healthy', () => {
  const alarms = [{ memberID: 'a', alarm: 'NOSPACE' }];
  expect(membersOf(new Map([['a', report('a', { alarms })]]))[0].problem).toBe('it has the alarm NOSPACE');
});
