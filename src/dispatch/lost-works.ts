import { ANNOTATIONS, FINALIZERS } from '../api/keys.ts';
import type { Work } from '../api/work/work.ts';
import { outcomeAnnotation } from '../delivery/runs.ts';
import { keyOf, typeMeta } from '../kube/object.ts';
import { byDependency } from './dependencies.ts';

/**
 * Hub-made Works that someone deleted past the removal gate, as they last were. Their copies stayed. Where no
 * policy would write such a Work again, it is made again from here; otherwise nothing would know of its copy.
 */
export class LostWorks {
  readonly #byTemplate = new Map<string, Map<string, Work>>();

  remember(identity: string, { metadata, spec, status, ...type }: Work): void {
    if (metadata.annotations?.[ANNOTATIONS.removal] !== undefined) return;
    const { name, namespace, labels, annotations } = metadata;
    const [last] = status?.manifestStatuses ?? [];
    const work = {
      ...typeMeta(type),
      metadata: {
        name,
        namespace,
        labels,
        annotations: { ...annotations, ...outcomeAnnotation(last?.identifier.kind, last?.status) },
        finalizers: [FINALIZERS.work],
      },
      spec,
    };
    this.#byTemplate.set(
      identity,
      (this.#byTemplate.get(identity) ?? new Map<string, Work>()).set(keyOf(metadata), work),
    );
  }

  of(identity: string): Work[] {
    return [...(this.#byTemplate.get(identity)?.values() ?? [])];
  }

  forget(identity: string, work: Work): void {
    const works = this.#byTemplate.get(identity);
    if (works?.get(keyOf(work.metadata)) === work) works.delete(keyOf(work.metadata));
    if (works?.size === 0) this.#byTemplate.delete(identity);
  }

  /** Whether any of them brings this template along. */
  bringAlong(identity: string): boolean {
    return this.identities().some((other) => this.of(other).flatMap(byDependency).includes(identity));
  }

  identities(): string[] {
    return [...this.#byTemplate.keys()];
  }
}
