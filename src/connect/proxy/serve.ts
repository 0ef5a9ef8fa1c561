import { randomBytes } from 'node:crypto';
import { CLUSTER_PROXY, LABELS } from '../../api/add-on/keys.ts';
import { Secret } from '../../kube/kinds.ts';
import { configInSecret, pairIn, secretText } from '../../kube/secrets.ts';
import type { Connection } from '../../runtime/connection.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { startUserServer } from '../gateway/user-server.ts';
import type { Members, PortCredentials, ServerOptions, TunnelServer } from '../tunnel/ends.ts';
import { startTunnelServer } from '../tunnel/server.ts';
import { enrolledMember, enrolmentIn, enrolmentName, holdsToken, redeem } from './enrolments.ts';
import type { Purpose } from './names.ts';
import { announce, Replicas } from './replicas.ts';

export interface ServeOptions extends Pick<ServerOptions, 'host' | 'sockets'> {
  ports: Record<'agents' | 'clients' | 'users', number>;
}

/** One replica of the server. It follows the Secrets in its namespace, and reports in a Lease there. */
export async function serveTunnel(
  scope: Scope,
  cluster: Connection,
  { host, ports, sockets }: ServeOptions,
): Promise<void> {
  const { client } = cluster;
  const { namespace } = client;
  const id = `${CLUSTER_PROXY}-${randomBytes(5).toString('hex')}`;
  const secrets = cluster.informer(Secret, { namespace });
  const enrolmentOf = (member: string): Secret | undefined =>
    secrets.get({ namespace, name: enrolmentName(member) });
  let server: TunnelServer | undefined;
  let report: (() => void) | undefined;

  const shareReplicas = (): void => server?.setReplicas([...new Set([id, ...replicas.ids()])].toSorted());
  const replicas = new Replicas(scope, cluster, namespace, { onChange: shareReplicas });
  const members: Members = {
    names: () => secrets.list().flatMap((secret) => enrolledMember(secret) ?? []),
    // Until its token is spent, a member has an id that no certificate carries.
    idOf: (member) => enrolmentOf(member) && (enrolmentIn(enrolmentOf(member)).id ?? 'unspent'),
    isExpected: (member) => replicas.reach(member),
    isTokenOf: (member, token) => holdsToken(enrolmentOf(member), token),
    redeem: (member, token, keyHash) => redeem(client, enrolmentOf(member), token, keyHash),
  };
  const options = { id, host, sockets, members, agentPort: ports.agents, clientPort: ports.clients };
  const tunnel = (server = await startTunnelServer(scope, { ...options, onChange: () => report?.() }));
  const users = await startUserServer(scope, { host, port: ports.users, dial: tunnel.dial });
  shareReplicas();

  const withPurpose = secrets.index(({ metadata }) => [metadata.labels?.[LABELS.purpose] ?? '']);
  const secretFor = (purpose: Purpose): Secret | undefined => withPurpose(purpose)[0];
  const reloads: Record<string, () => void> = {
    tunnel() {
      const [agents, clients] = [portIn(secretFor('agent-server')), portIn(secretFor('proxy-server'))];
      const signer = pairIn(secretFor('agent-signer'));
      if (!agents || !clients || !signer) return;
      tunnel.setCredentials({ agents, clients, signer });
      report ??= announce(scope, client, { namespace, name: id }, () => tunnel.reachable());
    },
    users() {
      const pair = pairIn(secretFor('user-server'));
      if (pair) users.setCertificate(pair);
    },
    fleet() {
      const secret = secretFor('fleet-access');
      if (secret) users.setFleet(configInSecret(secret));
    },
  };
  const loop = startLoop(scope, {
    name: 'tunnel-credentials',
    waitFor: [secrets],
    reconcile: async (part) => reloads[part]?.(),
  });
  secrets.subscribe(scope, ({ object }) => {
    const member = enrolledMember(object);
    if (member) tunnel.review(member);
    else if (object.metadata.labels?.[LABELS.purpose]) {
      for (const part of Object.keys(reloads)) loop.enqueue(part);
    }
  });
}

function portIn(secret: Secret | undefined): PortCredentials | undefined {
  const [pair, trusted] = [pairIn(secret), secretText(secret, 'ca.crt')];
  return pair && trusted ? { ...pair, trusted } : undefined;
}
