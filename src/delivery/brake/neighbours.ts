import type { Work } from '../../api/work/work.ts';
import { keyOf } from '../../kube/object.ts';
import { manifestOf } from '../manifest.ts';
import { byTemplate, executionNamespace, identityOf } from '../names.ts';
import { referencesOf } from '../references.ts';
import { removalOf } from '../removal.ts';
import type { BrakeView, Leaving } from './batch.ts';

/** The identities of what a Work's manifest refers to. */
export function usedBy(work: Work): string[] {
  const manifest = manifestOf(work);
  return manifest ? referencesOf(manifest).map(identityOf) : [];
}

/** The copies that would stay if a whole batch went. */
export class Neighbours {
  readonly #view: BrakeView;
  readonly #leaving: Set<string>;
  readonly #usedOn = new Map<string, Set<string>>();

  constructor(batch: Leaving[], view: BrakeView) {
    this.#view = view;
    this.#leaving = new Set(batch.map(({ work }) => keyOf(work.metadata)));
  }

  /** The Works of a template that stay. */
  of(identity: string): Work[] {
    return this.#view.works
      .index(byTemplate)(identity)
      .filter((work) => this.#stays(work));
  }

  /** Whether a copy that stays on the same member refers to this one. */
  use({ identity, member }: Leaving): boolean {
    let used = this.#usedOn.get(member);
    if (!used) {
      const staying = this.#view.works.list(executionNamespace(member)).filter((work) => this.#stays(work));
      used = new Set(staying.flatMap(usedBy));
      this.#usedOn.set(member, used);
    }
    return used.has(identity);
  }

  #stays(work: Work): boolean {
    return removalOf(work) === undefined && !this.#leaving.has(keyOf(work.metadata));
  }
}
