import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connect, failureOf, inNewNamespace } from '../../test/support/kube-cluster.ts';
import { answer, frontProxy, mockServer, relay } from '../../test/support/kube-servers.ts';
import { eventually, ManualClock } from '../testing/index.ts';
import { Node, Pod, typeMeta } from './index.ts';

/** A pod on the real API server, on a node whose kubelet is a mock. */
async function podServedBy(serve) {
  const { client, config, namespace } = await inNewNamespace();
  const kubelet = await mockServer((_, response) => serve(response), { http1: true });
  const status = {
    addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
    daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
  };
  await client.create({ ...typeMeta(Node), metadata: { name: namespace }, status });
  onTestFinished(() => client.delete(Node, { name: namespace }));
  await client.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } });
  const spec = { nodeName: namespace, containers: [{ name: 'app', image: 'app' }] };
  await client.create({ ...typeMeta(Pod), metadata: { name: 'web' }, spec });
  return { client, config, kubelet, pod: { name: 'web', namespace } };
}

describe('logs', () => {
  it('gives the whole log, and passes its options on', async () => {
    const log = 'né😀\n'.repeat(50_000);
    const { client, kubelet, pod } = await podServedBy((response) => response.end(log));
    expect(await text(client.logs({ ...pod, container: 'app', tailLines: 5, timestamps: true }))).toBe(log);
    expect(kubelet.requests[0].url).toBe(
      `/containerLogs/${pod.namespace}/web/app?tailLines=5&timestamps=true`,
    );
  });

  it('follows past the deadline, and hangs up when the reader stops', async () => {
    const { config, kubelet, pod } = await podServedBy((response) => response.write('one\n'));
    const clock = new ManualClock();
    const log = connect(config, { clock }).logs({ ...pod, follow: true, timeoutMs: 1000 });
    expect((await log.next()).value).toBe('one\n');
    await clock.advance(5000);
    kubelet.requests[0].response.write('two\n');
    expect((await log.next()).value).toBe('two\n');
    await log.return();
    await eventually(() => kubelet.sockets.size === 0);
  });

  it.each([
    ['HTTP/2', relay],
    ['HTTP/1.1', frontProxy],
  ])('takes a lost connection for an error, not for the end, on %s', async (_protocol, start) => {
    const { pod } = await podServedBy((response) => response.write('one\n'));
    const network = await start();
    const log = connect(network.config).logs({ ...pod, follow: true });
    await log.next();
    const next = failureOf(log.next());
    network.cut();
    expect(await next).toMatchObject({ name: 'ConnectionError', code: 'ECONNRESET' });
  });

  it('takes a stream that a gateway cancels for an error', async () => {
    const stop = new AbortController();
    const { config } = await mockServer(({ url, stream }, response) => {
      if (url === '/api/v1') return answer(response, { resources: [{ name: 'pods', kind: 'Pod' }] });
      response.write('one\n');
      // Node resets a stream with CANCEL, and without ending it first, when an abort destroys it.
      addAbortSignal(stop.signal, stream);
    });
    const log = connect(config).logs({ name: 'web', follow: true });
    await log.next();
    const next = failureOf(log.next());
    stop.abort();
    expect((await next).name).toBe('ConnectionError');
  });

  it("gives the server's reason for a container that does not exist", async () => {
    const { client, pod } = await podServedBy((response) => response.end());
    await expect(text(client.logs({ ...pod, container: 'other' }))).rejects.toThrow(
      'container other is not valid',
    );
  });
});
