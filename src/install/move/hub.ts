import type { Client } from '../../kube/client.ts';
import { unlessNotFound } from '../../kube/errors.ts';
import { Namespace } from '../../kube/kinds.ts';
import { groupKind, type Kind, type UntypedObject } from '../../kube/object.ts';
import { readCatalog, type Catalog, type KindFacts } from './catalog.ts';
import { inParallel } from './parallel.ts';

/** One side of a move. It is first contacted when something is asked of it. */
export class Hub {
  readonly client: Client;
  /** For messages. The contexts of two hubs often have the same name. */
  readonly name: string;
  #catalog: Catalog | undefined;
  #id: string | undefined;

  constructor(client: Client, role: 'source' | 'target') {
    this.client = client;
    this.name = `the ${role} (${client.name})`;
  }

  /** The same under any address or context. */
  async id(): Promise<string> {
    return (this.#id ??= (await this.client.get(Namespace, { name: 'kube-system' })).metadata.uid ?? '');
  }

  async catalog(): Promise<Catalog> {
    return (this.#catalog ??= await readCatalog(this.client));
  }

  async kinds(isWanted: (kind: KindFacts) => boolean): Promise<KindFacts[]> {
    return [...(await this.catalog()).values()].filter(isWanted);
  }

  /** Every kind whose objects the garbage collector could take from a namespace. */
  async collectableKinds(): Promise<Kind[]> {
    const [catalog, { resources }] = await Promise.all([this.catalog(), this.client.discovery.all()]);
    const builtIn = resources
      .filter(({ namespaced, verbs }) => namespaced && verbs.includes('list') && verbs.includes('delete'))
      .filter((kind) => kind.kind !== 'Event' && !catalog.has(groupKind(kind)));
    // Of a kind's versions the preferred one comes first, and is the one to stay in the map.
    const preferred = new Map(builtIn.toReversed().map((kind) => [groupKind(kind), kind]));
    return [...preferred.values(), ...(await this.kinds(({ namespaced }) => namespaced))];
  }

  /** The objects of these kinds in one namespace, or else in all. */
  async list(kinds: Kind[], namespace: string | undefined, metadataOnly = false): Promise<UntypedObject[]> {
    const lists = await inParallel(kinds, (kind) =>
      unlessNotFound(this.client.list(kind, { namespace, metadataOnly })),
    );
    return lists.flatMap((list) => list?.items ?? []);
  }
}
