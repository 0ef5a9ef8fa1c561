import { Cluster } from '../api/cluster/cluster.ts';
import { credentialsOn, isReady, type Member } from '../delivery/member.ts';
import { isConflict, messageOf } from '../kube/errors.ts';
import { Secret } from '../kube/kinds.ts';
import { secretText, toSecretData } from '../kube/secrets.ts';
import type { Connection } from '../runtime/connection.ts';
import { startLoop } from '../runtime/loop.ts';
import { renewalOf, requestToken, tokenSecondsOf } from './token.ts';

// Timers stand still while a machine sleeps, and a member's return is worth acting on soon.
const LONGEST_REST_MS = 60_000;

/** Trades the hub's token for a member for a new one, long before it expires. */
export function keepTokenFresh(member: Member, fleet: Connection): void {
  const { scope, name } = member;
  const { clock } = scope.services;
  const clusters = fleet.informer(Cluster);
  const secrets = credentialsOn(fleet);
  // To a hub whose clock is ahead of the member's, even a new token looks due.
  let renewedAt = -Infinity;

  startLoop(scope, {
    name: 'token',
    logFields: { member: name },
    waitFor: [clusters, secrets],
    async reconcile(_name, { requeueAfter }) {
      const cluster = clusters.get(name);
      const secret = cluster?.spec.secretRef && secrets.get(cluster.spec.secretRef);
      const renewal = renewalOf(secretText(secret, 'token'), tokenSecondsOf(cluster));
      if (!cluster || !secret || !renewal) return requeueAfter(LONGEST_REST_MS);
      const wait = Math.max(renewal.dueAt, renewedAt + renewal.everyMs) - clock.now();
      if (wait > 0) return requeueAfter(Math.min(wait, LONGEST_REST_MS));
      requeueAfter(LONGEST_REST_MS);
      if (isReady(cluster) === false) return;

      try {
        const token = await requestToken(member.connect().client, renewal.account, tokenSecondsOf(cluster));
        const { resourceVersion } = secret.metadata;
        await fleet.client.patch(Secret, secret.metadata, {
          metadata: { resourceVersion },
          data: toSecretData({ token }),
        });
        renewedAt = clock.now();
      } catch (error) {
        if (!isConflict(error)) fleet.events.warning(cluster, 'TokenNotRenewed', messageOf(error));
        throw error;
      }
    },
  }).enqueue(name, 'backlog');
}
