import { once } from 'node:events';
import { Agent, request, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { withPodTls, type Gate } from './pod-tls.ts';

// etcd's JSON gateway, which serves the calls of its gRPC API under /v3 from 3.4 on. It writes 64-bit ids as strings,
// and leaves out every field that is zero, empty or false.

export interface EtcdMember {
  id: string;
  /** Its Node's. Empty from the moment that it is added until it first starts. */
  name: string;
  isLearner: boolean;
  /** The hosts of its peer URLs. */
  hosts: string[];
}

/** What one member says of itself and of its cluster. */
export interface EtcdReport {
  id: string;
  clusterId: string;
  leader: string | undefined;
  /** Why it does not serve. */
  problem: string | undefined;
  /** Known only to a voter that has a leader. */
  members?: EtcdMember[];
  alarms?: { memberID?: string; alarm?: string }[];
}

interface Answers {
  'maintenance/status': {
    header: { member_id: string; cluster_id: string };
    leader?: string;
    isLearner?: boolean;
  };
  'maintenance/alarm': Pick<EtcdReport, 'alarms'>;
  'maintenance/transfer-leadership': unknown;
  'cluster/member/list': {
    members: { ID: string; name?: string; isLearner?: boolean; peerURLs: string[] }[];
  };
  'cluster/member/remove': unknown;
}

type Call = <Path extends keyof Answers>(path: Path, body?: object) => Promise<Answers[Path]>;

const CLIENT_PORT = 2379;

/** The stacked etcd of one workload cluster. Each method talks to the member on the Node that it is given. */
export class Etcd {
  readonly #gate: Gate;
  readonly #credentials: Record<'ca' | 'cert' | 'key', string>;

  constructor(gate: Gate, credentials: Record<'ca' | 'cert' | 'key', string>) {
    this.#gate = gate;
    this.#credentials = credentials;
  }

  report(node: string): Promise<EtcdReport> {
    return this.#session(node, async (call) => {
      const { header, leader, isLearner } = await call('maintenance/status');
      const self = { id: header.member_id, clusterId: header.cluster_id, leader };
      // A learner refuses every other call.
      if (isLearner) return { ...self, problem: 'it is a learner, and has no vote yet' };
      if (!leader) return { ...self, problem: 'it has no leader' };
      // This goes through the log. So the member is part of a quorum, and the list that follows is current.
      const { alarms = [] } = await call('maintenance/alarm', { action: 'GET' });
      const members = (await call('cluster/member/list')).members.map((member) => ({
        id: member.ID,
        name: member.name ?? '',
        isLearner: member.isLearner ?? false,
        hosts: member.peerURLs.map((url) => new URL(url).hostname.replace(/^\[|\]$/g, '')),
      }));
      return { ...self, problem: undefined, members, alarms };
    });
  }

  /** Only the leader can. */
  async handOverLeadership(node: string, targetID: string): Promise<void> {
    await this.#session(node, (call) => call('maintenance/transfer-leadership', { targetID }));
  }

  async removeMember(node: string, ID: string): Promise<void> {
    await this.#session(node, (call) => call('cluster/member/remove', { ID }));
  }

  #session<T>(node: string, use: (call: Call) => Promise<T>): Promise<T> {
    // kubeadm puts this name in the certificate of every member.
    const tls = { ...this.#credentials, servername: 'localhost' };
    return withPodTls(this.#gate, { component: 'etcd', node, port: CLIENT_PORT }, tls, (socket) => {
      const agent = Object.assign(new Agent({ keepAlive: true, maxSockets: 1 }), {
        createConnection: () => socket,
      });
      return use(async (path, body = {}) => {
        const sent = request({ agent, method: 'POST', path: `/v3/${path}` }).end(JSON.stringify(body));
        const [response] = (await once(sent, 'response')) as [IncomingMessage];
        const answer = await text(response);
        if (response.statusCode === 200) return JSON.parse(answer) as Answers[typeof path];
        const message = /"message":\s*"([^"]*)"/.exec(answer)?.[1] ?? `HTTP ${response.statusCode}`;
        throw new Error(`etcd on Node ${node} refused ${path}: ${message}`);
      });
    });
  }
}
