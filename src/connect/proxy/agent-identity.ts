import { backoff } from '../../kube/clock.ts';
import { isConflict, messageOf } from '../../kube/errors.ts';
import { Secret } from '../../kube/kinds.ts';
import { pairIn, secretText, toSecretData } from '../../kube/secrets.ts';
import { createSigningKey, renewalTime } from '../../pki/certificates.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { Refused } from '../tunnel/ends.ts';
import { enrol, renew } from '../tunnel/enrolment.ts';
import type { AgentState } from './agent-state.ts';

const NEXT_KEY = 'next.key';
const LONGEST_REST_MS = 3_600_000;
// One server replica may refuse a new certificate for the moment that it lags behind another.
const DOUBT_MS = 3000;

/**
 * Gets the member a certificate, and renews it. Its next key is stored before it is used, so that replicas and
 * restarts spend the token on one key. Gives a way to say that the server has refused a certificate.
 */
export function keepIdentity(
  scope: Scope,
  state: AgentState,
  hasTunnel: () => boolean,
): (certificate: string) => void {
  const { clock } = scope.services;
  let refusal: { certificate: string; since: number } | undefined;
  let failures = 0;
  let lastProblem: string | undefined;

  const loop = startLoop(scope, {
    name: 'tunnel-identity',
    async reconcile(_key, { requeueAfter, log }) {
      try {
        requeueAfter(Math.min(await step(), LONGEST_REST_MS));
        [failures, lastProblem] = [0, undefined];
      } catch (error) {
        const problem = `Cannot get a certificate for the tunnel: ${messageOf(error)}`;
        if (problem !== lastProblem && !isConflict(error) && !scope.signal.aborted) log.warn(problem);
        lastProblem = problem;
        // Sooner than a controller would: the member is out of reach meanwhile.
        requeueAfter(backoff(++failures, 250, 10_000));
      }
    },
  });

  /** Gives how long to rest. */
  async function step(): Promise<number> {
    const [settings, secret, token] = [state.settings(), state.identity(), state.token()];
    if (!settings || !secret) return Infinity;
    const pair = pairIn(secret);
    if (hasTunnel() && refusal && clock.now() >= refusal.since + DOUBT_MS) refusal = undefined;
    const refusedAt =
      refusal && refusal.certificate === pair?.certificate ? refusal.since + DOUBT_MS : Infinity;
    const wait = Math.min(renewalTime(pair?.certificate ?? ''), refusedAt) - clock.now();
    if (wait > 0) return wait;

    const key = secretText(secret, NEXT_KEY);
    if (!key) return store(secret, toSecretData({ [NEXT_KEY]: await createSigningKey() }));
    const { member, entrypoint } = settings;
    // Even after a refusal: the replica that refused may have been the one at fault, and this spends no token.
    const renewed = pair && (await renew(scope, entrypoint, pair, key).catch(unlessRefused));
    if (!renewed && !token) throw new Error('there is no token');
    const certificate = renewed ?? (await enrol(scope, entrypoint, { member, token: token ?? '', key }));
    scope.services.log.info(renewed ? "Renewed the member's certificate" : 'Enrolled the member');
    return store(secret, { ...toSecretData({ 'tls.crt': certificate, 'tls.key': key }), [NEXT_KEY]: null });
  }

  /** The change brings the loop back. */
  async function store({ metadata }: Secret, data: Record<string, string | null>): Promise<number> {
    await state.cluster.client.patch(Secret, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion },
      data,
    });
    return Infinity;
  }

  state.subscribe(scope, () => loop.enqueue('identity'));
  return (certificate) => {
    if (refusal?.certificate === certificate) return;
    refusal = { certificate, since: clock.now() };
    loop.enqueue('identity');
  };
}

function unlessRefused(error: unknown): undefined {
  if (!(error instanceof Refused)) throw error;
}
