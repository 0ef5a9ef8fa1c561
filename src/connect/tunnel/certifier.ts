import type { webcrypto } from 'node:crypto';
import type { Clock } from '../../kube/clock.ts';
import { certify, type KeyPair } from '../../pki/certificates.ts';
import { readRequest, type SigningRequest } from '../../pki/requests.ts';
import { subjectOf, type AgentIdentity } from './credentials.ts';
import { Refused, WRONG_TOKEN, type Members } from './ends.ts';
import type { Answer } from './messages.ts';

const CERTIFICATE_DAYS = 30;
const MOST_ENROLMENTS_AT_ONCE = 16;
const RATE_PERIOD_MS = 10_000;
const BUSY: Answer = { type: 'unavailable', reason: 'it is asked for too many certificates' };

/** Allows so many events in each period, for each key and in all. */
class RateLimit {
  readonly #clock: Clock;
  readonly #most: { each: number; total: number };
  readonly #counts = new Map<string, number>();
  #total = 0;
  #period = 0;

  constructor(clock: Clock, most: { each: number; total: number }) {
    this.#clock = clock;
    this.#most = most;
  }

  allows(key: string): boolean {
    const period = Math.floor(this.#clock.now() / RATE_PERIOD_MS);
    if (period !== this.#period) {
      this.#period = period;
      this.#counts.clear();
      this.#total = 0;
    }
    const count = this.#counts.get(key) ?? 0;
    if (count >= this.#most.each || this.#total >= this.#most.total) return false;
    this.#counts.set(key, count + 1);
    this.#total++;
    return true;
  }
}

/** Signs agents' keys. Its methods throw `Refused`. Of a request it uses the key and nothing else. */
export class Certifier {
  signer: KeyPair | undefined;
  readonly #members: Members;
  readonly #clock: Clock;
  readonly #enrolments: RateLimit;
  readonly #renewals: RateLimit;
  #enrolling = 0;

  constructor(members: Members, clock: Clock) {
    this.#members = members;
    this.#clock = clock;
    this.#enrolments = new RateLimit(clock, { each: 20, total: 200 });
    this.#renewals = new RateLimit(clock, { each: 20, total: 1000 });
  }

  async enrol(asked: { member: string; token: string; request: string }): Promise<Answer> {
    const { member, token } = asked;
    // Before the limits, which strangers must not be able to use up.
    if (!this.#members.isTokenOf(member, token)) throw new Refused(WRONG_TOKEN);
    if (this.#enrolling >= MOST_ENROLMENTS_AT_ONCE || !this.#enrolments.allows(member)) return BUSY;
    this.#enrolling++;
    try {
      // First, so that a bad request does not spend the token.
      const request = await usableRequest(asked.request);
      const id = await this.#members.redeem(member, token, request.keyHash);
      return await this.#sign({ member, id }, request);
    } finally {
      this.#enrolling--;
    }
  }

  async renew(identity: AgentIdentity, request: string): Promise<Answer> {
    if (!this.#renewals.allows(identity.member)) return BUSY;
    return this.#sign(identity, await usableRequest(request));
  }

  async #sign(identity: AgentIdentity, { publicKey }: SigningRequest): Promise<Answer> {
    if (!this.signer) return { type: 'unavailable', reason: 'it has no CA yet' };
    const contents = { ...subjectOf(identity), usages: ['client' as const], days: CERTIFICATE_DAYS };
    const certificate = await certify(this.signer, publicKey, contents, this.#clock.now());
    return { type: 'certificate', certificate };
  }
}

async function usableRequest(pem: string): Promise<SigningRequest> {
  const request = await readRequest(pem);
  if (!request) throw new Refused('The signing request is malformed');
  const { modulusLength = Infinity } = request.publicKey.algorithm as Partial<webcrypto.RsaKeyAlgorithm>;
  if (modulusLength < 2048) throw new Refused('An RSA key must have at least 2048 bits');
  return request;
}
