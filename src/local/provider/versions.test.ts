import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES_VERSION } from '../../testing/versions.ts';
import { environmentFor, upgradeProblem } from './versions.ts';

test.each(['1.33.1', '1.33.9', '1.34.0'])('1.33.4 may become %s', (wanted) => {
  expect(upgradeProblem('1.33.4', wanted)).toBeUndefined();
});

test.each([
  ['1.35.0', 'go to v1.34 first'],
  ['1.32.9', 'Cannot go back'],
])('1.33.4 may not become %s', (wanted, problem) => {
  expect(upgradeProblem('1.33.4', wanted)).toContain(problem);
});

test('an assets folder counts only for the version that it holds', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-assets-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, 'kube-apiserver'), '#!/bin/sh\necho Kubernetes v1.33.4', { mode: 0o755 });
  const env = { FLEETKEEL_ASSETS: folder, HOME: '/home/ada' };
  expect(await environmentFor('1.33.4', env)).toEqual(env);
  expect(await environmentFor('1.34.3', env)).toEqual({ HOME: '/home/ada' });
});

test.each(['sandbox', 'machines'])(
  'the %s template defaults to the version that is in the cache',
  async (flavor) => {
    const path = `../../../templates/infrastructure-local/cluster-template-${flavor}.yaml`;
    const defaults = (await readFile(new URL(path, import.meta.url), 'utf8')).match(
      /KUBERNETES_VERSION[^}]*/g,
    );
    expect(new Set(defaults)).toEqual(new Set([`KUBERNETES_VERSION:=v${KUBERNETES_VERSION}`]));
  },
);
