import { Deployment, typeMeta } from 'fleetkeel/kube';
import { findCondition, installKinds, runManager } from 'fleetkeel/runtime';
import { consistently, eventually, startControlPlane } from 'fleetkeel/testing';
import { beforeAll, expect, test } from 'vitest';
import { startOperator } from './operator.ts';
import { WebApp } from './web-app.ts';

let client;

beforeAll(async () => {
  const plane = await startControlPlane({ nodes: 1 });
  client = plane.client;
  await installKinds(client, [WebApp]);
  const shutdown = new AbortController();
  const manager = runManager(
    { name: 'operator', config: plane.config, signal: shutdown.signal },
    startOperator,
  );
  return async () => {
    shutdown.abort();
    await manager;
    await plane.stop();
  };
});

const applyApp = (name, spec) => client.apply({ ...typeMeta(WebApp), metadata: { name }, spec });
const reasonOf = async (name) => findCondition((await client.get(WebApp, { name })).status, 'Ready')?.reason;
const expectReason = (name, expected) =>
  eventually(
    () => reasonOf(name),
    (reason) => reason === expected,
  );

test('a WebApp is Ready once its pods are', async () => {
  await applyApp('shop', { image: 'shop:1', replicas: 2 });
  await expectReason('shop', 'RolledOut');
  expect((await client.get(WebApp, { name: 'shop' })).status.availableReplicas).toBe(2);
});

test('a new image that cannot be pulled makes it not Ready, though the old pod still runs', async () => {
  await applyApp('blog', { image: 'blog:1' });
  await expectReason('blog', 'RolledOut');
  await applyApp('blog', { image: 'blog:broken' });
  await expectReason('blog', 'RollingOut');
  await consistently(
    () => reasonOf('blog'),
    (reason) => reason === 'RollingOut',
  );
});

test('a deleted Deployment comes back', async () => {
  await applyApp('wiki', { image: 'wiki:1' });
  const { metadata } = await eventually(() => client.find(Deployment, { name: 'wiki' }));
  await client.delete(Deployment, metadata);
  await eventually(
    () => client.get(Deployment, metadata),
    (deployment) => deployment.metadata.uid !== metadata.uid,
  );
});

test("someone else's Deployment of the same name is left alone", async () => {
  const labels = { team: 'theirs' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'theirs:1' }] } };
  const spec = { selector: { matchLabels: labels }, template };
  await client.create({ ...typeMeta(Deployment), metadata: { name: 'taken' }, spec });
  await applyApp('taken', { image: 'ours:1' });
  await expectReason('taken', 'NameTaken');
  expect((await client.get(Deployment, { name: 'taken' })).spec).toMatchObject(spec);
});

test('the API server refuses a WebApp that breaks the schema', async () => {
  await expect(applyApp('greedy', { image: 'shop:1', replicas: 101 })).rejects.toThrow('spec.replicas');
});
