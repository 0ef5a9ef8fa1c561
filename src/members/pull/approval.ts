import type { Cluster } from '../../api/cluster/cluster.ts';
import { agentUser, parseAgentUser } from '../../api/cluster/registration.ts';
import { isPull } from '../../delivery/member.ts';
import { sameJson } from '../../kube/json.ts';
import { isBeingDeleted } from '../../kube/object.ts';
import type { SigningRequest as Contents } from '../../pki/requests.ts';
import { CERTIFICATE_SECONDS, USAGES } from './certificate.ts';
import { registrationOf } from './grants.ts';
import type { TokenRecord } from './tokens.ts';

/** A request for a certificate, as far as it bears on its approval. */
export interface Application {
  uid: string | undefined;
  /** Who made it, as the fleet API knows them. */
  user: string;
  usages: string[];
  /** How long the certificate is to last. Undefined asks for the signer's longest. */
  seconds: number | undefined;
  /** Undefined if it cannot be read, or its key has not signed it. */
  contents: Pick<Contents, 'subject' | 'hasExtensions'> | undefined;
  clusterId: string | undefined;
}

export type Denial = [reason: string, message: string];

const NEW_TOKEN = 'make another with "fleetkeel token create"';
const MALFORMED: Denial = [
  'WrongSubject',
  `The request must be for a client certificate of at most ${CERTIFICATE_SECONDS / 86_400} days that names the member's agent and nothing else`,
];

/** Why a token's bearer may not have its certificate, if it may not. `twin` is the member that has the same id. */
export function judgeRegistration(
  application: Application,
  token: TokenRecord | undefined,
  { existing, twin }: Record<'existing' | 'twin', Cluster | undefined>,
): Denial | undefined {
  const { uid, contents, clusterId } = application;
  if (!token) return ['TokenExpired', `The token has expired or was deleted; ${NEW_TOKEN}`];
  if (token.spentOn !== undefined && token.spentOn !== uid) {
    return ['TokenUsed', `The token has been used, and is good for only one registration; ${NEW_TOKEN}`];
  }
  const { member, registration } = token;
  const asked = parseAgentUser(contents?.subject[0]?.[1] ?? '')?.member;
  if (asked && asked !== member) {
    return [
      'WrongName',
      `The token is for the member ${member}; pass that as --cluster-name, or ${NEW_TOKEN}`,
    ];
  }
  if (!isFor(application, agentUser(member, registration))) return MALFORMED;
  if (!clusterId || clusterId.length > 128) {
    return ['NoClusterId', 'The request does not say which cluster it is from'];
  }

  if (twin && twin.metadata.name !== member) {
    return [
      'DuplicateCluster',
      `That cluster is already the member ${twin.metadata.name}; a cluster can join only once`,
    ];
  }
  if (!existing) return undefined;
  if (isBeingDeleted(existing)) {
    return ['Leaving', `The member ${member} is still leaving; try again when it has left`];
  }
  // A record in pull mode that was written by hand waits for its cluster.
  const owner = existing.spec.id ?? (isPull(existing) ? clusterId : undefined);
  if (owner !== clusterId) {
    return ['NameTaken', `The name ${member} belongs to another cluster; choose another, or unjoin that one`];
  }
  if (isPull(existing)) return undefined;
  return [
    'WrongMode',
    `That cluster is the member ${member} in push mode; to change its mode, unjoin it first, which leaves its workloads running`,
  ];
}

/** Why an agent may not have its next certificate, if it may not. */
export function judgeRenewal(application: Application, cluster: Cluster | undefined): Denial | undefined {
  const registration = registrationOf(cluster);
  if (!cluster || !registration || application.user !== agentUser(cluster.metadata.name, registration)) {
    return ['Revoked', 'The member has left the fleet, or has registered again'];
  }
  return isFor(application, application.user) ? undefined : MALFORMED;
}

/** Exactly that user: an organisation in the subject would be a group of its. */
function isFor({ contents, usages, seconds = Infinity }: Application, user: string): boolean {
  return (
    sameJson(contents?.subject, [['CN', user]]) &&
    contents?.hasExtensions === false &&
    seconds <= CERTIFICATE_SECONDS &&
    sameJson(usages.toSorted(), USAGES.toSorted())
  );
}
