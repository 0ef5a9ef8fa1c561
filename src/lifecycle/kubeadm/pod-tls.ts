import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import type { Client } from '../../kube/client.ts';
import { unlessAborted, type Clock } from '../../kube/clock.ts';
import { ConnectionError } from '../../kube/errors.ts';
import { portForward } from '../../kube/port-forward.ts';

/** A workload cluster's API server, which is the only way in. */
export interface Gate {
  client: Client;
  clock: Clock;
}

export interface StaticPod {
  /** Such as `etcd`. The kubelet names a static pod after it and its Node. */
  component: string;
  node: string;
  port: number;
}

const LIMIT_MS = 10_000;

/** Uses one verified TLS connection to a static pod, under one deadline, and closes it. */
export async function withPodTls<T>(
  { client, clock }: Gate,
  { component, node, port }: StaticPod,
  tls: ConnectionOptions,
  use: (socket: TLSSocket) => Promise<T> | T,
): Promise<T> {
  const pod = { namespace: 'kube-system', name: `${component}-${node}` };
  const ended = new AbortController();
  const { signal } = ended;
  const cancel = clock.after(LIMIT_MS, () => {
    ended.abort(
      new ConnectionError(`Pod ${pod.name} gave no answer within ${LIMIT_MS / 1000} s`, 'ETIMEDOUT'),
    );
  });
  let stream: Duplex | undefined;
  let socket: TLSSocket | undefined;
  try {
    stream = await portForward(client, pod, port, { signal, timeoutMs: LIMIT_MS });
    stream.on('error', (error) => ended.abort(error));
    socket = connect({ ...tls, socket: stream }).on('error', (error) => ended.abort(error));
    await unlessAborted(once(socket, 'secureConnect'), signal);
    return await unlessAborted(Promise.resolve(use(socket)), signal);
  } finally {
    cancel();
    socket?.destroy();
    stream?.destroy();
  }
}
