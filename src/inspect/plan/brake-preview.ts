import type { RemovalHold } from '../../api/fleet/removal-hold.ts';
import type { BrakeSettings } from '../../api/fleet/settings.ts';
import type { Work } from '../../api/work/work.ts';
import {
  copyKey,
  leavingOf,
  type BrakeView,
  type Deletion,
  type Leaving,
} from '../../delivery/brake/batch.ts';
import { holdSpecsOf } from '../../delivery/brake/hold-specs.ts';
import { judge } from '../../delivery/brake/judge.ts';
import { isBeyondHolding, needsJudging } from '../../delivery/brake/triage.ts';
import { isReady } from '../../delivery/member.ts';
import type { Removal } from '../../delivery/removal.ts';
import { isPreserved } from '../../dispatch/claims.ts';
import type { FleetSnapshot } from '../fleet/snapshot.ts';
import type { Templates } from '../fleet/templates.ts';
import { holdsByCopy, type HoldSummary } from '../holds.ts';

export interface BrakeState {
  settings: BrakeSettings;
  deletions: Deletion[];
  now: number;
}

/** The brake without its clock: a batch is whatever is asked for when nothing else is left to do. */
export class BrakePreview {
  /** Those that would be raised. */
  readonly holds: RemovalHold['spec'][] = [];
  /** By the name of a hold that exists: how many of its copies would no longer be held. */
  readonly withdrawn = new Map<string, number>();
  readonly #snapshot: FleetSnapshot;
  readonly #templates: Templates;
  readonly #state: BrakeState;
  readonly #heldBefore: Map<string, HoldSummary>;
  readonly #held = new Set<string>();
  readonly #passed = new Set<string>();
  #isApproved = false;

  constructor(snapshot: FleetSnapshot, templates: Templates, state: BrakeState) {
    this.#snapshot = snapshot;
    this.#templates = templates;
    this.#state = { ...state };
    this.#heldBefore = holdsByCopy(snapshot.holds);
  }

  isHeldAlready(identity: string, member: string): boolean {
    return this.#heldBefore.has(copyKey({ identity, member }));
  }

  /** Of a template that has been looked at, the copies that are not asked to go leave the holds that list them. */
  withdrawOthers(identity: string, members: string[], asked: Removal[]): void {
    const staying = new Set(
      asked
        .flatMap(leavingOf)
        .filter((copy) => !isBeyondHolding(copy))
        .map(copyKey),
    );
    for (const key of members.map((member) => copyKey({ identity, member }))) {
      const hold = staying.has(key) ? undefined : this.#heldBefore.get(key);
      if (!hold) continue;
      this.#heldBefore.delete(key);
      this.withdrawn.set(hold.name, (this.withdrawn.get(hold.name) ?? 0) + 1);
    }
  }

  /** Gives the removals that go ahead. */
  admit(removals: Removal[], isNew: (work: Work) => boolean): Leaving[] {
    const { settings, now } = this.#state;
    const copies = removals
      .flatMap(leavingOf)
      .filter((copy) => isBeyondHolding(copy) || !this.#heldBefore.has(copyKey(copy)));
    const goesAhead = (copy: Leaving): boolean =>
      isBeyondHolding(copy) ||
      (this.#held.has(copyKey(copy))
        ? this.#isApproved
        : this.#passed.has(copyKey(copy)) || !needsJudging(copy, settings, now));
    const batch = copies.filter((copy) => !goesAhead(copy) && !this.#held.has(copyKey(copy)));
    const { held, passed, counted } = judge(batch, this.#view(isNew));

    this.#state.deletions = [...this.#state.deletions, ...counted];
    this.holds.push(...held.flatMap(holdSpecsOf));
    for (const copy of held.flatMap((finding) => finding.copies)) this.#held.add(copyKey(copy));
    for (const copy of passed) this.#passed.add(copyKey(copy));
    return copies.filter(goesAhead);
  }

  /** From now on, the holds that this has raised count as approved. */
  approve(): void {
    this.#isApproved = true;
  }

  #view(isNew: BrakeView['isNew']): BrakeView {
    const snapshot = this.#snapshot;
    return {
      ...this.#state,
      works: snapshot.works,
      waiting: [
        ...snapshot.holds.filter(({ decision }) => !decision),
        ...(this.#isApproved ? [] : this.holds),
      ],
      isHeld: (identity, member) =>
        this.isHeldAlready(identity, member) || this.#held.has(copyKey({ identity, member })),
      isReady: (member) => isReady(snapshot.clusters.get(member)) === true,
      isGoing: (container) => this.#templates.isRemoved(container),
      isPreserved: (work) => isPreserved(work, snapshot),
      isNew,
    };
  }
}
