import type { TokenRequestStatus } from 'kubernetes-types/authentication/v1.js';
import type { ServiceAccountTokenProjection } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.ts';
import { ConfigMap, Pod, Secret, ServiceAccount } from '../../kube/kinds.ts';
import { typeMeta } from '../../kube/object.ts';
import { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Data, DataKind, Inputs } from './inputs.ts';

const RENEW_AT_SHARE_OF_LIFE = 0.8;

/** One pod's inputs. It watches only the objects that it is asked for, and calls back when one is out of date. */
export class WatchedInputs implements Inputs {
  readonly #scope: Scope;
  readonly #client: Client;
  readonly #pod: Pod;
  readonly #onChange: () => void;
  readonly #informers = new Map<string, Informer<Secret | ConfigMap>>();
  readonly #tokens = new Map<string, { token: string; renewAt: number }>();

  constructor(scope: Scope, client: Client, pod: Pod, onChange: () => void) {
    this.#scope = scope;
    this.#client = client;
    this.#pod = pod;
    this.#onChange = onChange;
  }

  /** When the first token is due to be asked for again. */
  get renewAt(): number {
    return Math.min(...[...this.#tokens.values()].map(({ renewAt }) => renewAt));
  }

  async data(kind: DataKind, name: string): Promise<Data | undefined> {
    const informer = this.#informers.get(`${kind}/${name}`) ?? this.#watch(kind, name);
    await informer.ready();
    const [object] = informer.list();
    if (!object) return undefined;
    return new Map([
      ...decoded(object.data, kind === 'Secret' ? 'base64' : 'utf8'),
      ...decoded((object as ConfigMap).binaryData, 'base64'),
    ]);
  }

  async token({ audience, expirationSeconds }: ServiceAccountTokenProjection): Promise<string> {
    const key = `${expirationSeconds} ${audience}`;
    const now = this.#scope.services.clock.now();
    const known = this.#tokens.get(key);
    if (known && now < known.renewAt) return known.token;
    const { namespace, name, uid } = this.#pod.metadata;
    const account = { namespace, name: this.#pod.spec?.serviceAccountName ?? 'default' };
    const spec = {
      audiences: audience ? [audience] : [],
      expirationSeconds,
      boundObjectRef: { ...typeMeta(Pod), name, uid },
    };
    const { status } = (await this.#client.post(ServiceAccount, account, 'token', { spec })) as {
      status: TokenRequestStatus;
    };
    const renewAt = now + (Date.parse(status.expirationTimestamp) - now) * RENEW_AT_SHARE_OF_LIFE;
    this.#tokens.set(key, { token: status.token, renewAt });
    return status.token;
  }

  #watch(kind: DataKind, name: string): Informer<Secret | ConfigMap> {
    const informer = new Informer<Secret | ConfigMap>(
      this.#scope,
      this.#client,
      { Secret, ConfigMap }[kind],
      {
        namespace: this.#pod.metadata.namespace,
        fields: `metadata.name=${name}`,
      },
    );
    informer.subscribe(this.#scope, this.#onChange);
    this.#informers.set(`${kind}/${name}`, informer);
    return informer;
  }
}

function decoded(data: Record<string, string> | undefined, encoding: BufferEncoding): [string, Buffer][] {
  return Object.entries(data ?? {}).map(([key, text]) => [key, Buffer.from(text, encoding)]);
}
