import type { KeyPair } from '../../pki/certificates.ts';
import { createRequest } from '../../pki/requests.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Entrypoint } from './ends.ts';
import { ask } from './handshake.ts';
import type { Request } from './messages.ts';

// The server decides the subject.
const ANY_SUBJECT = { commonName: 'tunnel-agent' };

/** Spends the member's token on a certificate for `key`. Throws `Refused` if the server says no. */
export async function enrol(
  scope: Scope,
  entrypoint: Entrypoint,
  { member, token, key }: { member: string; token: string; key: string },
): Promise<string> {
  const request = await createRequest(key, ANY_SUBJECT);
  return obtain(scope, entrypoint, undefined, { type: 'enrol', member, token, request });
}

/** Gets a certificate for `key` by showing the present one. Throws `Refused` if the server says no. */
export async function renew(
  scope: Scope,
  entrypoint: Entrypoint,
  identity: KeyPair,
  key: string,
): Promise<string> {
  const request = await createRequest(key, ANY_SUBJECT);
  return obtain(scope, entrypoint, identity, { type: 'renew', request });
}

async function obtain(
  scope: Scope,
  entrypoint: Entrypoint,
  identity: KeyPair | undefined,
  request: Request,
): Promise<string> {
  const { answer, socket } = await ask(scope, entrypoint, identity, request);
  socket.destroy();
  if (answer.type === 'certificate') return answer.certificate;
  throw new Error(`The tunnel server at ${entrypoint.server} gave no certificate`);
}
