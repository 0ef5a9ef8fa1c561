import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { answer, mockServer } from '../../test/support/kube-servers.ts';
import { Client } from '../kube/index.ts';
import { saveMetrics } from './pod-files.ts';

const pod = {
  metadata: { namespace: 'capi-system', name: 'manager' },
  spec: { containers: [{ name: 'manager', ports: [{ name: 'metrics', containerPort: 8443 }] }] },
};

test('metrics come from the named port, else from the default one, and the last ones outlive a failure', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-metrics-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  let open = [];
  const { config } = await mockServer(({ url }, response) => {
    const [, port] = /\/pods\/manager:(\d+)\/proxy\/metrics$/.exec(url);
    if (open.includes(port)) response.writeHead(200, { 'content-type': 'text/plain' }).end(`port ${port}`);
    else answer(response, { kind: 'Status', code: 400, message: `${port} wants TLS` }, 400);
  });
  const client = new Client(config);
  onTestFinished(() => client.close());
  async function filesWith(...ports) {
    open = ports;
    await saveMetrics(client, pod, folder, new AbortController().signal);
    const read = async (name) => [name, await readFile(join(folder, name), 'utf8')];
    return Object.fromEntries(await Promise.all((await readdir(folder)).map(read)));
  }

  expect(await filesWith('8443', '8080')).toEqual({ 'metrics.txt': 'port 8443' });
  expect(await filesWith()).toEqual({
    'metrics.txt': 'port 8443',
    'metrics-error.txt': expect.stringMatching(/8443 wants TLS[^]*8080 wants TLS/),
  });
  expect(await filesWith('8080')).toEqual({ 'metrics.txt': 'port 8080' });
});
