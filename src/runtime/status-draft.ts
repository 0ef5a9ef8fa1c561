import type { Clock } from '../kube/clock.ts';
import type { KubeObject } from '../kube/object.ts';
import { findCondition, withCondition, type Condition, type NewCondition } from './conditions.ts';

type StatusOf<T> = T extends { status?: infer Status }
  ? Partial<NonNullable<Status>>
  : Record<string, unknown>;

/** The status that an object should have. It starts as the latest one, whether or not that is stored yet. */
export class StatusDraft<T extends KubeObject> {
  readonly #generation: number | undefined;
  readonly #clock: Clock;
  #value: { conditions?: Condition[] };

  constructor(object: T, latest: unknown, clock: Clock) {
    this.#generation = object.metadata.generation;
    this.#clock = clock;
    this.#value = latest ?? {};
  }

  /** Shared with the cache: change it only through the methods. */
  get value(): StatusOf<T> {
    return this.#value as StatusOf<T>;
  }

  /** Replaces the given fields. An undefined one is removed. */
  assign(fields: StatusOf<T>): void {
    this.#value = { ...this.#value, ...fields };
  }

  /** The condition of this type, if the draft has one. */
  condition(type: string): Condition | undefined {
    return findCondition(this.#value, type);
  }

  /** Sets a condition, and gives the one that it replaces. */
  set(condition: NewCondition): Condition | undefined {
    const before = this.condition(condition.type);
    const stamp = { now: this.#clock.now(), generation: this.#generation };
    this.#value = {
      ...this.#value,
      conditions: withCondition(this.#value.conditions ?? [], condition, stamp),
    };
    return before;
  }

  /** Removes the condition of this type. */
  remove(type: string): void {
    if (!this.condition(type)) return;
    this.#value = {
      ...this.#value,
      conditions: this.#value.conditions?.filter((other) => other.type !== type),
    };
  }
}
