import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, inject } from 'vitest';
import { Cluster, Work } from '../../src/api/index.ts';
import { refOf, uniqueName } from '../../src/delivery/names.ts';
import { Client, Event, loadConfig, Namespace, stringifyJson, typeMeta } from '../../src/kube/index.ts';
import { consistently, eventually } from '../../src/testing/index.ts';
import { fleetkeelIn, run, succeeds } from './cli.ts';

// The shared sandbox, as a test sees it. Each test keeps to a namespace of its own.

const sandbox = inject('sandbox');

export const home = String(sandbox.home);
export const kubeconfig = join(home, 'kubeconfig');

const connect = (context) => new Client(loadConfig({ path: kubeconfig, context }), { fieldManager: 'test' });
export const fleet = connect('fleet');
export const management = connect('management');
export const members = ['member1', 'member2', 'member3'].map(connect);
export const [member1, member2, member3] = members;

export const fleetkeel = (args, options) => fleetkeelIn(home, args, options);

export function tryKubectl(args, options) {
  return run(
    sandbox.kubectl,
    ['--kubeconfig', kubeconfig, '--cache-dir', join(home, '..', 'kubectl-cache'), ...args],
    options,
  );
}

export const kubectl = (args, options) => succeeds(tryKubectl(args, options));

export const asInput = (...objects) => ({
  input: objects.map((object) => stringifyJson(object)).join('\n---\n'),
});

export const unique = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`;

/** A new namespace on the fleet API, once it has reached the given members. */
export async function newNamespace(reaching = members) {
  const name = unique('test');
  await fleet.create({ ...typeMeta(Namespace), metadata: { name } });
  for (const member of reaching) await eventually(() => member.find(Namespace, { name }));
  return name;
}

export async function apply(...objects) {
  for (const object of objects) await fleet.apply(object, { force: true });
}

export const find = (client, object) => client.find(object, object.metadata);
export const remove = (client, object) => client.delete(object, object.metadata);
export const patch = (client, object, change) => client.patch(object, object.metadata, change);

/** The object on each of the three members, or undefined where it is not. */
export const copiesOf = (object) => Promise.all(members.map((member) => find(member, object)));

export async function holdersOf(object) {
  const copies = await copiesOf(object);
  return members.filter((_member, index) => copies[index]).map(({ name }) => name);
}

export function expectSoon(read, expected) {
  return eventually(read, (value) => expect(value).toEqual(expected), { timeoutMs: 60_000, intervalMs: 100 });
}

export function expectStill(read, expected) {
  return consistently(read, (value) => expect(value).toEqual(expected), { timeoutMs: 1500 });
}

export async function conditionOf(object, type) {
  return (await find(fleet, object))?.status?.conditions?.find((condition) => condition.type === type);
}

export async function eventsOf({ kind, metadata }) {
  const fields = `involvedObject.kind=${kind},involvedObject.name=${metadata.name}`;
  const { items } = await fleet.list(Event, { namespace: metadata.namespace ?? 'default', fields });
  return items.map(({ type, reason, message }) => `${type} ${reason} ${message}`).toSorted();
}

/** The hub's Works for a template. */
export async function worksOf(template) {
  const fields = `metadata.name=${uniqueName(refOf(template))}`;
  return (await fleet.list(Work, { fields })).items;
}

export function bindingOf({ kind, metadata: { namespace, name } }) {
  return {
    apiVersion: 'work.karmada.io/v1alpha2',
    kind: namespace ? 'ResourceBinding' : 'ClusterResourceBinding',
    metadata: { namespace, name: `${name}-${kind}`.toLowerCase() },
  };
}

export async function statusJson(...args) {
  return JSON.parse(await succeeds(fleetkeel(['status', '-o', 'json', ...args])));
}

export async function pidOf(name) {
  const processes = JSON.parse(await succeeds(fleetkeel(['sandbox', 'ps', '-o', 'json'])));
  return processes.find((entry) => entry.name === name)?.pid;
}

/** Runs `during` with a part of the sandbox stopped, and starts that again whatever happens. */
export async function whileStopped(name, during) {
  await succeeds(fleetkeel(['sandbox', 'stop', name]));
  try {
    await during();
  } finally {
    await succeeds(fleetkeel(['sandbox', 'start', name]));
  }
}

/** Waits until the fleet has its three members and no other, each Ready and without a taint. */
export function untilFleetIsWhole() {
  const stateOf = ({ metadata, spec, status }) => ({
    name: metadata.name,
    ready: status?.conditions?.find(({ type }) => type === 'Ready')?.status,
    taints: spec.taints ?? [],
  });
  return eventually(
    async () => (await fleet.list(Cluster)).items.map(stateOf),
    (states) => expect(states).toEqual(members.map(({ name }) => ({ name, ready: 'True', taints: [] }))),
    { timeoutMs: 60_000 },
  );
}
