import type { HoldReason, RemovalHold } from '../../api/fleet/removal-hold.ts';
import type { BrakeSettings } from '../../api/fleet/settings.ts';
import type { Work } from '../../api/work/work.ts';
import type { Cache } from '../../runtime/store.ts';
import { identityOf, memberOf, templateOf, type ObjectRef, type TemplateRef } from '../names.ts';
import type { Removal } from '../removal.ts';

/** One copy that is to go. */
export interface Leaving extends Removal {
  identity: string;
  template: TemplateRef;
  member: string;
  /** The Namespace or the CRD that was being deleted when this was asked for. */
  container?: ObjectRef | undefined;
}

/** Copies that one rule holds. */
export interface Finding {
  reason: HoldReason;
  message: string;
  copies: Leaving[];
}

/** A template's deletion that was let through. */
export interface Deletion {
  identity: string;
  at: number;
}

/** All that a batch is judged against. */
export interface BrakeView {
  settings: BrakeSettings;
  works: Cache<Work>;
  /** The holds that wait for a decision. */
  waiting: RemovalHold['spec'][];
  deletions: Deletion[];
  now: number;
  /** Whether a hold lists this copy. */
  isHeld: (identity: string, member: string) => boolean;
  isReady: (member: string) => boolean;
  /** Whether a Namespace or a CRD is being deleted on the fleet API, or is gone from it. */
  isGoing: (container: ObjectRef) => boolean;
  /** By member: how many workloads it has gained, less those that it has lost, since the edit that is being judged. */
  gains: ReadonlyMap<string | undefined, number>;
  /** The Works that bring a template along. */
  dependantsOf: (identity: string) => Work[];
  /** Whether a template's removal leaves its copy running. */
  isPreserved: (work: Work) => boolean;
}

/** None for a Work that carries no template. */
export function leavingOf(removal: Removal): Leaving[] {
  const [template, member] = [templateOf(removal.work), memberOf(removal.work.metadata.namespace)];
  return template && member ? [{ ...removal, template, member, identity: identityOf(template) }] : [];
}

/** Names one template's copy on one member. */
export function copyKey({ identity, member }: Pick<Leaving, 'identity' | 'member'>): string {
  return `${member} ${identity}`;
}

export function countTemplates(copies: Leaving[]): number {
  return new Set(copies.map(({ identity }) => identity)).size;
}
