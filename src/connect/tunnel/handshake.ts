import type { Socket } from 'node:net';
import { onAbort } from '../../kube/clock.ts';
import { dial } from '../../kube/dial.ts';
import { messageOf } from '../../kube/errors.ts';
import type { KeyPair } from '../../pki/certificates.ts';
import type { Scope } from '../../runtime/scope.ts';
import { authoritiesIn } from './credentials.ts';
import { Refused, type Entrypoint } from './ends.ts';
import { Answer, fromLine, PROTOCOL, readUntil, toLine, type Request } from './messages.ts';

const ANSWER_LIMIT_MS = 10_000;

/** Connects to the agent port and asks. Throws `Refused` if the server says no. The socket is the caller's. */
export async function ask(
  scope: Scope,
  entrypoint: Entrypoint,
  identity: KeyPair | undefined,
  request: Request,
): Promise<{ answer: Answer; socket: Socket }> {
  const { signal, services } = scope;
  const { server, ca } = entrypoint;
  let socket: Socket | undefined;
  let unlink: (() => void) | undefined;
  let cancelTimer: (() => void) | undefined;
  try {
    if (!server.startsWith('https://')) throw new Error('its address must start with https://');
    authoritiesIn(ca);
    socket = await dial({ config: { server, ca }, ...identity, clock: services.clock, signal }, [PROTOCOL]);
    socket.on('error', () => socket?.destroy());
    unlink = onAbort(signal, () => socket?.destroy());
    cancelTimer = services.clock.after(ANSWER_LIMIT_MS, () => {
      socket?.destroy(new Error(`no answer within ${ANSWER_LIMIT_MS / 1000} s`));
    });
    return { answer: await exchange(socket, request), socket };
  } catch (cause) {
    socket?.destroy();
    if (cause instanceof Refused) throw cause;
    throw new Error(`Cannot reach the tunnel server at ${server}: ${messageOf(cause)}`, { cause });
  } finally {
    cancelTimer?.();
    unlink?.();
  }
}

async function exchange(socket: Socket, request: Request): Promise<Answer> {
  const written = new Promise((resolve) => socket.write(toLine(request), resolve));
  const line = await readUntil(socket, '\n');
  if (!line) throw socket.errored ?? new Error('it closed the connection');
  // HTTP/2 takes over the socket's handle, which must have no write under way.
  await written;
  const answer = fromLine(Answer, line.toString());
  if (!answer) throw new Error("its answer is not a tunnel server's");
  if (answer.type === 'refused') throw new Refused(answer.reason);
  if (answer.type === 'unavailable') throw new Error(answer.reason);
  return answer;
}
