const MIB = 1024 * 1024;

/** What is done about bytes that nobody reads, by how many there are. */
export interface BacklogLimits {
  /** Streams get a small window. */
  narrow: number;
  /** New dials fail as `Overloaded`. */
  refuse: number;
  /** A stalled stream that receives more is aborted. */
  shed: number;
}

export const MEMBER_BACKLOG: BacklogLimits = { narrow: 24 * MIB, refuse: 96 * MIB, shed: 128 * MIB };
export const SERVER_BACKLOG: BacklogLimits = { narrow: 64 * MIB, refuse: 192 * MIB, shed: 256 * MIB };

/** Counts the bytes that have arrived and wait for a slow reader. A member's count towards the server's. */
export class Backlog {
  bytes = 0;
  readonly #limits: BacklogLimits;
  readonly #parent: Backlog | undefined;

  constructor(limits: BacklogLimits, parent?: Backlog) {
    this.#limits = limits;
    this.#parent = parent;
  }

  add(bytes: number): void {
    this.bytes += bytes;
    this.#parent?.add(bytes);
  }

  /** Whether this one or its parent is past that share of the limit. */
  exceeds(limit: keyof BacklogLimits, share = 1): boolean {
    return this.bytes > this.#limits[limit] * share || (this.#parent?.exceeds(limit, share) ?? false);
  }
}
