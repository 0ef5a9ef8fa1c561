import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Cluster, Work } from '../../src/api/index.ts';
import { ConfigMap, Deployment, Secret, typeMeta } from '../../src/kube/index.ts';
import { compareText } from '../../src/kube/json.ts';
import { succeeds } from '../support/cli.ts';
import { asInput, expectSoon, fleet, fleetkeel, members, whileStopped } from '../support/fleet.ts';
import { expectPastGathering, listHolds, ownNamespace, removals } from '../support/holds.ts';
import {
  byKind,
  claim,
  configMap,
  deployment,
  overridePolicy,
  policy,
  weighted,
  withPod,
} from '../support/objects.ts';

// Random changes to a real fleet, each planned first. FLEETKEEL_TEST_SEED picks other ones.

const SEED = Number(process.env.FLEETKEEL_TEST_SEED ?? 1);
const ROUNDS = Number(process.env.FLEETKEEL_TEST_ROUNDS ?? 40);
const NAMES = members.map(({ name }) => name);
const KINDS = [Deployment, ConfigMap, Secret, claim()].map(byKind);

const oneOf = fc.constantFrom;
const team = oneOf('red', 'blue');
const someMembers = fc.subarray(NAMES, { minLength: 1 });
const affinity = fc.oneof(
  // Kubernetes' server-side apply turns a map that is emptied into a null, which the CRD refuses.
  fc.constant({ exclude: ['no-such-member'] }),
  someMembers.map((clusterNames) => ({ clusterNames })),
  oneOf('east', 'west').map((zone) => ({ labelSelector: { matchLabels: { zone } } })),
);
const scheduling = fc.oneof(
  fc.constant({}),
  fc
    .record(Object.fromEntries(NAMES.map((name) => [name, fc.integer({ min: 1, max: 3 })])))
    .map((weights) => weighted(weights).placement),
  fc.constant({ spreadConstraints: [{ spreadByField: 'cluster', minGroups: 1, maxGroups: 2 }] }),
);

function arbitrariesIn(namespace) {
  const labelled = (object, owner) => ({
    ...object,
    metadata: { ...object.metadata, labels: { team: owner } },
  });
  const workload = fc
    .tuple(oneOf('a', 'b', 'c', 'd'), team, fc.nat(5), fc.nat(2), oneOf('one', 'two'))
    .map(([name, owner, replicas, tag, settings]) => {
      const container = { name: 'web', image: `web:${tag}`, envFrom: [{ configMapRef: { name: settings } }] };
      return labelled(withPod(deployment(namespace, name, replicas), { containers: [container] }), owner);
    });
  const data = fc.oneof(
    fc
      .tuple(oneOf('one', 'two'), fc.nat(2))
      .map(([name, value]) => configMap(namespace, name, { value: String(value) })),
    fc.tuple(team, fc.nat(2)).map(([owner, value]) =>
      labelled(
        {
          ...typeMeta(Secret),
          metadata: { namespace, name: 'key' },
          stringData: { value: `secret-${value}` },
        },
        owner,
      ),
    ),
    team.map((owner) => labelled(claim(namespace, 'volume'), owner)),
  );
  const placing = fc
    .tuple(team, affinity, scheduling, fc.boolean(), fc.nat(7))
    .map(([owner, clusterAffinity, how, propagateDeps, luck]) =>
      policy(
        namespace,
        owner,
        KINDS.map((kind) => ({ ...kind, labelSelector: { matchLabels: { team: owner } } })),
        {
          placement: { clusterAffinity, ...how },
          propagateDeps,
          ...(luck === 0 && { suspension: { dispatchingOnClusters: { clusterNames: ['member2'] } } }),
        },
      ),
    );
  const overriding = fc.tuple(affinity, fc.nat(1)).map(([targetCluster, value]) =>
    overridePolicy(namespace, 'mirror', [byKind(Deployment)], {
      targetCluster,
      overriders: {
        imageOverrider: [{ component: 'Registry', operator: 'replace', value: `mirror-${value}.example` }],
      },
    }),
  );
  const member = fc
    .tuple(oneOf(...NAMES), oneOf('east', 'west'), oneOf(undefined, undefined, 'NoSchedule', 'NoExecute'))
    .map(([name, zone, effect]) =>
      memberAs(name, { zone }, effect ? [{ key: 'example.test/busy', effect }] : []),
    );
  const anything = fc.oneof(
    { arbitrary: workload, weight: 3 },
    { arbitrary: data, weight: 2 },
    { arbitrary: placing, weight: 4 },
    overriding,
    { arbitrary: member, weight: 3 },
  );
  return {
    first: fc.array(fc.oneof(workload, workload, data, placing), { minLength: 30, maxLength: 30 }),
    round: fc.oneof(
      { arbitrary: anything.map((object) => ({ objects: [object] })), weight: 8 },
      fc.array(anything, { minLength: 3, maxLength: 4 }).map((objects) => ({ objects })),
      fc.oneof(workload, data, overriding).map((object) => ({ objects: [object], isDeletion: true })),
    ),
  };
}

function memberAs(name, labels, taints) {
  return { ...typeMeta(Cluster), metadata: { name, labels }, spec: { taints } };
}

/** By `member kind name`, what tells one copy from the next and one revision from the next. */
async function readCopies(namespace) {
  const labels = { matchLabels: { 'karmada.io/managed': 'true' } };
  const lists = members.flatMap((member) =>
    KINDS.map(async (kind) =>
      (await member.list(kind, { namespace, labels, metadataOnly: true })).items.map(({ metadata }) => [
        `${member.name} ${kind.kind} ${metadata.name}`,
        { uid: metadata.uid, revision: metadata.annotations['fleetkeel.io/revision'] },
      ]),
    ),
  );
  return new Map((await Promise.all(lists)).flat());
}

function changesBetween(before, after) {
  return [...new Set([...before.keys(), ...after.keys()])]
    .flatMap((copy) => {
      const [was, is] = [before.get(copy), after.get(copy)];
      if (was?.uid === is?.uid) return was.revision === is.revision ? [] : [`update ${copy}`];
      return [was && `remove ${copy}`, is && `create ${copy}`].filter(Boolean);
    })
    .toSorted(compareText);
}

const lineOf = ({ action, cluster, kind, name }) => `${action} ${cluster} ${kind} ${name}`;
const heldIn = (specs) =>
  specs
    .flatMap(({ reason, removals: all }) =>
      all.flatMap(({ kind, name, clusters }) =>
        clusters.map((cluster) => `${reason} ${cluster} ${kind} ${name}`),
      ),
    )
    .toSorted(compareText);

/** The Works that have yet to be carried out, or whose copies have yet to become healthy. A claim never does here. */
async function unsettledIn(namespace) {
  const isSettled = ({ metadata, spec, status }) => {
    const answer = status?.conditions.find(
      ({ type }) => type === (spec.suspendDispatching ? 'Dispatching' : 'Applied'),
    );
    const isWell = (status?.manifestStatuses ?? []).every(
      ({ health, identifier }) => health === 'Healthy' || identifier.name === 'volume',
    );
    return !metadata.deletionTimestamp && answer?.observedGeneration === metadata.generation && isWell;
  };
  const { items } = await fleet.list(Work);
  return items
    .filter((work) => work.spec.workload.manifests[0].metadata.namespace === namespace && !isSettled(work))
    .map(({ metadata }) => metadata.name);
}

test(
  `what plan predicts is what happens, in ${ROUNDS} random changes from the seed ${SEED}`,
  { timeout: ROUNDS * 20_000 },
  async () => {
    const namespace = await ownNamespace();
    onTestFinished(() =>
      succeeds(fleetkeel(['apply', '-f', '-'], asInput(...NAMES.map((name) => memberAs(name, {}, []))))),
    );
    const { first, round } = arbitrariesIn(namespace);
    const rounds = [
      { objects: fc.sample(first, { seed: SEED, numRuns: 1 })[0] },
      ...fc.sample(round, { seed: SEED, numRuns: ROUNDS }),
    ];
    const seen = new Set();
    let copies = await readCopies(namespace);

    for (const [index, { objects, isDeletion }] of rounds.entries()) {
      const input = asInput(...objects);
      const planned = await fleetkeel(
        ['plan', '-f', '-', '-o', 'json', ...(isDeletion ? ['--delete'] : [])],
        input,
      );
      const { changes, outcomes, holds, notes, errors } = JSON.parse(planned.stdout);
      const denials = outcomes.flatMap(({ steps }) => steps.flatMap(({ denial }) => denial ?? []));
      const about = { index, isDeletion, input: input.input, notes };
      const happened = async () => ({
        about,
        changes: changesBetween(copies, await readCopies(namespace)),
        held: heldIn((await listHolds()).map(({ spec }) => spec)),
      });
      expect({ about, status: planned.status, errors, denials }).toEqual({
        about,
        status: holds.length > 0 ? 3 : changes.length > 0 ? 2 : 0,
        errors: [],
        denials: [],
      });

      const act = () =>
        succeeds(
          fleetkeel(isDeletion ? ['delete', '-f', '-', '--ignore-not-found'] : ['apply', '-f', '-'], input),
        );
      // A plan takes its input as one edit. A running hub would also act on each state between its objects.
      await (objects.length > 1 ? whileStopped('hub', act) : act());

      if (holds.length > 0) {
        const atOnce = outcomes.flatMap(({ clusters, steps }) =>
          clusters.flatMap((cluster) =>
            steps.filter(({ held }) => !held).map((step) => lineOf({ ...step, cluster })),
          ),
        );
        await expectSoon(happened, { about, changes: atOnce.toSorted(compareText), held: heldIn(holds) });
        await removals('approve', ...(await listHolds()).map(({ metadata }) => metadata.name));
        seen.add('hold');
      }
      await expectSoon(happened, { about, changes: changes.map(lineOf).toSorted(compareText), held: [] });
      await expectSoon(() => unsettledIn(namespace), []);
      // Whatever happens late, unforeseen, shows in the next round.
      const now = await readCopies(namespace);
      expect(changesBetween(copies, now)).toEqual(changes.map(lineOf).toSorted(compareText));
      copies = now;
      for (const { action } of changes) seen.add(action);
    }

    await expectPastGathering(
      async () => [changesBetween(copies, await readCopies(namespace)), await listHolds()],
      [[], []],
    );
    expect([...seen].toSorted(compareText)).toEqual(['create', 'hold', 'remove', 'update']);
  },
);
