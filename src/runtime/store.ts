import { keyOf, type KubeObject, type ObjectName } from '../kube/object.ts';

/** Finds cached objects by a value computed from each. */
export interface Index<T> {
  (value: string): T[];
  /** Whether there is any, at no cost however many there are. */
  has(value: string): boolean;
}

interface IndexState<T> {
  valuesOf: (object: T) => readonly string[];
  keysByValue: Map<string, Set<string>>;
}

/** Objects to read: those that an informer follows, or a snapshot. */
export type Cache<T extends KubeObject> = Pick<Store<T>, 'get' | 'list' | 'index'>;

const namespaceOf = ({ metadata }: KubeObject): string[] => [metadata.namespace ?? ''];

/** Objects by key, with indexes that are kept in step. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #indexes = new Map<IndexState<T>['valuesOf'], IndexState<T>>();

  constructor(objects: Iterable<T> = []) {
    for (const object of objects) this.set(object);
  }

  get(at: ObjectName | string): T | undefined {
    return this.#objects.get(typeof at === 'string' ? at : keyOf(at));
  }

  list(namespace?: string): T[] {
    return namespace === undefined ? [...this.#objects.values()] : this.index(namespaceOf)(namespace);
  }

  set(object: T): void {
    const key = keyOf(object.metadata);
    this.#unindex(key);
    this.#objects.set(key, object);
    for (const index of this.#indexes.values()) addTo(index, key, object);
  }

  delete(key: string): void {
    this.#unindex(key);
    this.#objects.delete(key);
  }

  /** Callers that pass the same function share one index. */
  index(valuesOf: (object: T) => readonly string[]): Index<T> {
    const index = this.#indexes.get(valuesOf) ?? { valuesOf, keysByValue: new Map<string, Set<string>>() };
    if (!this.#indexes.has(valuesOf)) {
      this.#indexes.set(valuesOf, index);
      for (const [key, object] of this.#objects) addTo(index, key, object);
    }
    const find = (value: string): T[] =>
      [...(index.keysByValue.get(value) ?? [])].flatMap((key) => this.#objects.get(key) ?? []);
    return Object.assign(find, { has: (value: string) => index.keysByValue.has(value) });
  }

  #unindex(key: string): void {
    const object = this.#objects.get(key);
    if (!object) return;
    for (const { valuesOf, keysByValue } of this.#indexes.values()) {
      for (const value of valuesOf(object)) {
        const keys = keysByValue.get(value);
        keys?.delete(key);
        if (keys?.size === 0) keysByValue.delete(value);
      }
    }
  }
}

function addTo<T>({ valuesOf, keysByValue }: IndexState<T>, key: string, object: T): void {
  for (const value of valuesOf(object)) {
    keysByValue.set(value, (keysByValue.get(value) ?? new Set<string>()).add(key));
  }
}
