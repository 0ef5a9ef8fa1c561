import { randomBytes } from 'node:crypto';
import { RemovalHold, type HeldTemplate } from '../../api/fleet/removal-hold.ts';
import { FINALIZERS } from '../../api/keys.ts';
import { isBeingDeleted, typeMeta } from '../../kube/object.ts';
import type { Connection } from '../../runtime/connection.ts';
import { removeFinalizer } from '../../runtime/finalizers.ts';
import { startLoop, type Loop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Cache } from '../../runtime/store.ts';
import { identityOf } from '../names.ts';
import { countOf } from '../wording.ts';
import { copyKey } from './batch.ts';
import { copiesIn, copiesListedIn } from './hold-specs.ts';

type HoldSpec = RemovalHold['spec'];

// Putting back 30 templates is then one write, and not 30.
const SHRINK_AFTER_MS = 300;

const byHeldCopy = ({ spec }: RemovalHold): string[] => copiesListedIn(spec);
const byHeldTemplate = ({ spec }: RemovalHold): string[] => spec.removals.map(identityOf);

/** The stored holds. A list only ever shrinks, so an approval cannot cover more than its approver saw. */
export class Holds {
  readonly #fleet: Connection;
  readonly #cache: Cache<RemovalHold>;
  readonly #loop: Loop;
  /** By the hold's name: the copies that it lists and no longer holds. */
  readonly #withdrawn = new Map<string, Set<string>>();

  /** `wake` is given the templates of a hold that has come, gone or been decided. */
  constructor(scope: Scope, fleet: Connection, wake: (identities: string[]) => void) {
    const informer = fleet.informer(RemovalHold);
    this.#fleet = fleet;
    this.#cache = informer;
    this.#loop = startLoop(scope, {
      name: 'removal-hold',
      waitFor: [informer],
      reconcile: (name) => this.#shrink(name),
    });
    informer.subscribe(scope, ({ object, previous, current }) => {
      if (!current) this.#withdrawn.delete(object.metadata.name);
      else this.#loop.enqueueAfter(object.metadata.name, SHRINK_AFTER_MS);
      if (!previous || !current || previous.spec.decision !== current.spec.decision) {
        wake(byHeldTemplate(object));
      }
    });
  }

  /** The hold that has this copy. If a crash left it in two, one that is undecided counts. */
  of(identity: string, member: string): RemovalHold | undefined {
    const key = copyKey({ identity, member });
    const holds = this.#cache
      .index(byHeldCopy)(key)
      .filter(({ metadata }) => !this.#withdrawn.get(metadata.name)?.has(key));
    return holds.find(({ spec }) => !spec.decision) ?? holds[0];
  }

  /** The holds that list a template. */
  listing(identity: string): RemovalHold[] {
    return this.#cache.index(byHeldTemplate)(identity);
  }

  /** Those that wait for a decision, with what they still hold. */
  waiting(): RemovalHold[] {
    return this.#cache
      .list()
      .map((hold) => ({ ...hold, spec: this.remainderOf(hold) }))
      .filter(({ spec }) => !spec.decision && spec.copies > 0);
  }

  /** Takes a template's copies out of the holds that list them, but for those on these members. Says if it took any. */
  keepOnly(identity: string, members: ReadonlySet<string>): boolean {
    let hasTaken = false;
    for (const hold of this.listing(identity)) {
      const { clusters = [] } =
        hold.spec.removals.find((template) => identityOf(template) === identity) ?? {};
      const others = clusters
        .filter((member) => !members.has(member))
        .map((member) => copyKey({ identity, member }))
        .filter((key) => !this.#withdrawn.get(hold.metadata.name)?.has(key));
      if (others.length > 0) this.withdraw(hold, others);
      hasTaken ||= others.length > 0;
    }
    return hasTaken;
  }

  /** By default, all of them. */
  withdraw({ metadata: { name }, spec }: RemovalHold, copies = copiesListedIn(spec)): void {
    const withdrawn = this.#withdrawn.get(name) ?? new Set<string>();
    for (const key of copies) withdrawn.add(key);
    this.#withdrawn.set(name, withdrawn);
    this.#loop.enqueueAfter(name, SHRINK_AFTER_MS);
  }

  async create(spec: HoldSpec): Promise<void> {
    const reason = spec.reason.replace(/\B[A-Z]/g, '-$&').toLowerCase();
    // A name is never used twice, so that approving by name cannot meet another list.
    const metadata = { name: `${reason}-${randomBytes(3).toString('hex')}`, finalizers: [FINALIZERS.hold] };
    const hold = await this.#fleet.client.create<RemovalHold>({ ...typeMeta(RemovalHold), metadata, spec });
    this.#fleet.events.warning(
      hold,
      'RemovalHeld',
      `${spec.message}. The removal of ${countOf(spec.copies, 'copy', 'copies')} is held; see "fleetkeel removals show ${metadata.name}"`,
    );
  }

  /** A hold's spec, without the copies that were withdrawn and that its stored list has yet to lose. */
  remainderOf({ metadata, spec }: RemovalHold): HoldSpec {
    const withdrawn = this.#withdrawn.get(metadata.name);
    if (!withdrawn) return spec;
    const removals = spec.removals.flatMap((template): HeldTemplate | [] => {
      const identity = identityOf(template);
      const clusters = template.clusters.filter((member) => !withdrawn.has(copyKey({ identity, member })));
      return clusters.length > 0 ? { ...template, clusters } : [];
    });
    return { ...spec, removals, copies: copiesIn(removals) };
  }

  async #shrink(name: string): Promise<void> {
    const { client, events } = this.#fleet;
    const hold = this.#cache.get(name);
    if (!hold) return;
    const spec = this.remainderOf(hold);
    if (spec.removals.length === 0) {
      if (hold.metadata.finalizers?.length) await removeFinalizer(client, hold, FINALIZERS.hold);
      await client.delete(RemovalHold, { name });
      events.normal(hold, `Removal${spec.decision ?? 'HoldDissolved'}`, 'No copy is held any more');
    } else if (isBeingDeleted(hold) && !spec.decision) {
      // Deleting a hold decides nothing, or the right to delete would be the right to approve.
      await this.create(spec);
      this.withdraw(hold);
    } else if (spec.copies !== hold.spec.copies) {
      await client.patch(RemovalHold, { name }, { spec: { removals: spec.removals, copies: spec.copies } });
    }
  }
}
