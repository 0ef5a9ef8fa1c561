import { readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fleetkeelIn, succeeds } from '../support/cli.ts';
import { configMap, controller, namespace, workshop, yamlOf } from '../support/provider-releases.ts';

const generate = (shop, args, { env, input } = {}) =>
  fleetkeelIn(shop.home, ['generate', ...args], { env: { ...shop.env, ...env }, input });
const TEMPLATE = yamlOf([configMap('${CLUSTER_NAME}', { key: 'is ${KEY}', size: 'is ${SIZE:=small}' })]);

test('generate yaml fills in any documents from stdin, and prints nothing if a variable is missing', async () => {
  const shop = workshop();
  const input = 'a: ${A}\n---\n- ${B:=b}\n- ${C}\n';
  expect(await succeeds(generate(shop, ['yaml'], { input, env: { A: 'foo$bar', C: 'c' } }))).toBe(
    'a: foo$bar\n---\n- b\n- c\n',
  );
  expect(await generate(shop, ['yaml'], { input })).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('error: value for variables [A, C] is not set'),
  });
});

test("generate cluster needs no cluster, takes the context's namespace if there is one, and writes privately", async () => {
  const shop = workshop();
  const path = shop.write('out.yaml', 'readable by all');
  const from = shop.write(
    'template.yaml',
    Buffer.from(`\uFEFF${TEMPLATE.replaceAll('\n', '\r\n')}`, 'utf16le'),
  );
  const args = ['cluster', 'edge', '--from', from, '--config', shop.write('own.yaml', 'KEY: 1.30')];
  const expected = (where) => configMap('edge', { key: 'is 1.30', size: 'is small' }, { namespace: where });

  expect(await succeeds(generate(shop, [...args, '--write-to', path]))).toBe('');
  expect(readFileSync(path, 'utf8')).toBe(yamlOf([expected('default')]));
  expect(statSync(path).mode & 0o777).toBe(0o600);

  const kubeconfig = {
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
    contexts: [{ name: 'a', context: { cluster: 'a', namespace: 'team' } }],
  };
  const chosen = [
    '--kubeconfig',
    shop.write('kubeconfig', yamlOf([kubeconfig])),
    '--kubeconfig-context',
    'a',
  ];
  expect(JSON.parse(await succeeds(generate(shop, [...args, ...chosen, '-o', 'json']))).items).toEqual([
    expected('team'),
  ]);
});

test('--list-variables shows defaults, and no value from the environment', async () => {
  const args = ['cluster', 'edge', '--from', '-', '--list-variables'];
  expect(
    await succeeds(generate(workshop(), args, { input: TEMPLATE, env: { KEY: 'sesame', SIZE: 'large' } })),
  ).toBe(
    'Required Variables:\n  - KEY\nOptional Variables:\n  - CLUSTER_NAME  (defaults to edge)\n  - SIZE          (defaults to small)\n',
  );
});

test('generate provider renders, describes, or leaves the variables', async () => {
  const shop = workshop();
  shop.release('a', 'v1.0.0', [namespace('a'), controller('a.test/m:1'), configMap('a', { key: '${KEY}' })]);
  const provider = (...args) =>
    succeeds(generate(shop, ['provider', '-i', 'a', ...args], { env: { KEY: 'sesame' } }));

  expect(await provider('--target-namespace', 'moved')).toMatch(/namespace: moved\n.*key: sesame/s);
  expect(await provider('--raw')).toContain('key: ${KEY}');
  expect(await provider('--describe')).toMatch(
    /^Name: +a\n.*Version: +v1.0.0\n.*Namespace: +a\nRequired Variables:\n {2}- KEY\nImages:\n {2}- a.test\/m:1\n$/s,
  );
});

test.each([
  [['provider'], 'Name one provider'],
  [['provider', '--core', 'cluster-api'], 'cluster-api is built into Fleetkeel'],
  [['cluster', 'edge', '--from', 'none.yaml'], 'Cannot read none.yaml: there is no such file'],
  [['cluster', 'edge', '--from', '-', '--kubeconfig', 'none'], 'none'],
  [['cluster', 'edge', '-n', 'a', '--target-namespace', 'b'], 'are the same flag'],
])('generate %j is refused', async (args, message) => {
  expect(await generate(workshop(), args)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(message),
  });
});
