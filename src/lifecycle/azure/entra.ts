import { textAt } from '../../api/lifecycle/contract.ts';
import { onAbort, type Clock } from '../../kube/clock.ts';
import { messageOf, oneLine } from '../../kube/errors.ts';
import { Http1 } from '../../kube/http1.ts';
import { valueAt } from '../../kube/json.ts';
import { readAnswer } from '../../kube/wire.ts';
import type { Credential } from './credentials.ts';

// The application that stands for every AKS API server.
const SCOPE = '6dae42f8-4368-4678-94ff-3960e28e3630/.default';
const JWT_BEARER = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
const LIMIT_MS = 30_000;

/** A token for AKS, by OAuth's client credentials grant. */
export async function requestToken(
  { source, authority, tenant, clientId, proof }: Credential,
  clock: Clock,
  signal: AbortSignal,
): Promise<{ token: string; lifetimeMs: number }> {
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    scope: SCOPE,
    client_id: clientId,
    ...('secret' in proof
      ? { client_secret: proof.secret }
      : { client_assertion_type: JWT_BEARER, client_assertion: proof.assertion }),
  });
  const failed = `Cannot get a Microsoft Entra token from ${authority} with ${source}`;
  const address = `${authority}/${encodeURIComponent(tenant)}/oauth2/v2.0/token`;
  const { status, answer } = await post(address, form, clock, signal).catch((cause: unknown) => {
    throw new Error(`${failed}: ${messageOf(cause)}`, { cause });
  });
  const token = textAt(answer, 'access_token');
  const seconds = Number(valueAt(answer, 'expires_in'));
  if (status === 200 && token && seconds > 0) return { token, lifetimeMs: seconds * 1000 };
  const said =
    textAt(answer, 'error_description') ?? textAt(answer, 'error') ?? `HTTP ${status}, and no token`;
  // What follows differs with each attempt, and would have the condition written again.
  const [reason = ''] = said
    .replaceAll('secret' in proof ? proof.secret : proof.assertion, '…')
    .split('Trace ID');
  throw new Error(`${failed}: ${oneLine(reason).slice(0, 500)}`);
}

/** Not by `fetch`, which knows no proxy and would follow a redirect with the secret. */
async function post(
  address: string,
  form: URLSearchParams,
  clock: Clock,
  stop: AbortSignal,
): Promise<{ status: number; answer: unknown }> {
  const { origin, pathname } = new URL(address);
  const exchange = new AbortController();
  const { signal } = exchange;
  const unlink = onAbort(stop, () => exchange.abort(stop.reason));
  const cancelTimer = clock.after(LIMIT_MS, () =>
    exchange.abort(new Error(`no answer within ${LIMIT_MS / 1000} s`)),
  );
  try {
    const response = await new Http1({ config: { server: origin }, clock, signal }).send({
      method: 'POST',
      path: pathname,
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: form.toString(),
      signal,
    });
    return { status: response.status, answer: await readAnswer(response) };
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    cancelTimer();
    unlink();
    exchange.abort();
  }
}
