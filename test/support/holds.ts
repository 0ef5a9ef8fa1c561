import { expect, onTestFinished } from 'vitest';
import { Cluster, RemovalHold, Work } from '../../src/api/index.ts';
import { DELETION_LEDGER } from '../../src/api/keys.ts';
import { readStatus } from '../../src/inspect/status.ts';
import { ConfigMap, Namespace } from '../../src/kube/index.ts';
import { compareText } from '../../src/kube/json.ts';
import { consistently, eventually } from '../../src/testing/index.ts';
import { succeeds } from './cli.ts';
import { apply, expectSoon, fleet, fleetkeel, members, newNamespace, remove } from './fleet.ts';
import { brakeSettings } from './objects.ts';

export const listHolds = async () => (await fleet.list(RemovalHold)).items;
export const removals = (...args) => succeeds(fleetkeel(['removals', ...args]));
export const label = (name, labels) => fleet.patch(Cluster, { name }, { metadata: { labels } });

/** The one hold that there is, once there is one. */
export async function theHold() {
  const holds = await eventually(listHolds, (found) => found.length > 0, { timeoutMs: 60_000 });
  expect(holds).toHaveLength(1);
  return holds[0];
}

export const expectNoHoldSoon = () => expectSoon(listHolds, []);

/** For longer than removals are gathered. */
export function expectPastGathering(read, expected) {
  return consistently(read, (value) => expect(value).toEqual(expected), { timeoutMs: 3500, intervalMs: 250 });
}

/** Each copy of a kind, by `member/name`, with what would tell that it was made again or written to by the fleet. */
export async function stampsOf(kind, namespace) {
  const lists = await Promise.all(
    members.map(async (member) => {
      const { items } = await member.list(kind, {
        namespace,
        labels: { matchLabels: { 'karmada.io/managed': 'true' } },
      });
      return items.map(({ metadata }) => {
        const applied = metadata.managedFields.find(({ manager }) => manager === 'fleetkeel');
        return [
          `${member.name}/${metadata.name}`,
          [metadata.uid, metadata.generation, applied.time, metadata.deletionTimestamp].join(),
        ];
      });
    }),
  );
  return Object.fromEntries(lists.flat());
}

export const namesOf = async (kind, namespace) =>
  Object.keys(await stampsOf(kind, namespace)).toSorted(compareText);

/** Removes a test's namespace from the fleet with the brake off, and leaves the brake as a new fleet has it. */
export async function clearAway(...namespaces) {
  await apply(brakeSettings({ enabled: false }));
  for (const { metadata, spec } of await listHolds()) {
    if (!spec.decision) await fleet.patch(RemovalHold, metadata, { spec: { decision: 'Approved' } });
  }
  for (const name of namespaces) await fleet.delete(Namespace, { name });
  const isOfThem = ({ metadata }) =>
    namespaces.some((name) => metadata.annotations?.['fleetkeel.io/template']?.includes(name));
  await expectSoon(
    async () => (await fleet.list(Work, { metadataOnly: true })).items.filter(isOfThem).length,
    0,
  );
  await expectNoHoldSoon();
  await fleet.delete(ConfigMap, DELETION_LEDGER);
  await remove(fleet, brakeSettings({}));
}

/** Gives a way to learn which holds there have been since, however briefly. */
export function watchHolds() {
  const stop = new AbortController();
  const seen = new Set();
  const watching = (async () => {
    for await (const event of fleet.watch(RemovalHold, { signal: stop.signal })) {
      for (const hold of event.items ?? [event.object ?? []].flat()) seen.add(hold.spec.message);
    }
  })();
  onTestFinished(() => {
    stop.abort();
    return watching;
  });
  return () => [...seen];
}

/** A namespace that is cleared away when the test ends. */
export async function ownNamespace() {
  const namespace = await newNamespace();
  onTestFinished(() => clearAway(namespace));
  return namespace;
}

export async function untilReady(namespace, copies) {
  const states = async () =>
    (await readStatus(fleet, namespace)).workloads.flatMap((workload) =>
      workload.copies.map(({ state }) => state),
    );
  await expectSoon(
    states,
    Array.from({ length: copies }, () => 'Ready'),
  );
}
