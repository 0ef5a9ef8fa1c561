import { isEnforcementKind } from '../api/admission/keys.ts';
import type { ManifestStatus, Repair, Work } from '../api/work/work.ts';
import { messageOf, UnknownKindError } from '../kube/errors.ts';
import { hashJson } from '../kube/json.ts';
import type { UntypedObject } from '../kube/object.ts';
import { TerminalError } from '../runtime/errors.ts';
import type { Copies } from './copies.ts';
import type { Executor } from './execution.ts';
import { missingNamespace } from './failure.ts';
import { hotfixOn, type Hotfix } from './hotfix.ts';
import { revisionOf } from './identity.ts';
import { isManifest, readManifest, redact } from './manifest.ts';
import { identityOf, refOf } from './names.ts';
import { outcomeOf } from './runs.ts';
import { identityOfStatus, manifestStatusOf } from './work-status.ts';

export interface Failure {
  error: unknown;
  message: string;
}

/** What became of a Work's manifests. */
export interface Outcome {
  delivered: ManifestStatus[];
  failures: Failure[];
  /** One for each copy that was left alone. It is behind if an update waits for it. */
  hotfixes: (Hotfix & { isBehind: boolean })[];
  repair?: Repair;
}

const NO_CONTROLLER = 'the member has no policy controller; run "fleetkeel policy enable"';

/** Applies each manifest in turn, and goes on past those that fail. */
export async function applyManifests(
  work: Work,
  executor: Executor,
  firstTry: boolean,
  reported: ManifestStatus[],
): Promise<Outcome> {
  const { applier, copies, runs } = executor;
  const result: Outcome = { delivered: [], failures: [], hotfixes: [] };
  const seen = new Set<string>();

  async function deliver(entry: unknown, ordinal: number): Promise<ManifestStatus> {
    const { manifest, plural } = await locate(entry, ordinal, copies);
    const identity = identityOf(refOf(manifest));
    if (seen.has(identity)) {
      throw new TerminalError(
        'InvalidManifest',
        `manifests[${ordinal}] repeats an earlier one; remove one of them`,
      );
    }
    seen.add(identity);
    const outcome = outcomeOf(work);
    const last =
      reported.find((other) => identityOfStatus(other) === identity) ??
      (outcome && { ...manifestStatusOf(manifest, ordinal, plural), status: outcome });
    const ended = last && (await runs.endOf(manifest, work, last, copies));
    if (ended) return ended;

    const onRepair = (repair: Repair): void => void (result.repair = repair);
    const copy = await applier.apply(manifest, work, { firstTry, isDelivered: last !== undefined, onRepair });
    const hotfix = hotfixOn(copy, copies.member.scope.services.clock.now());
    if (hotfix) result.hotfixes.push({ ...hotfix, isBehind: revisionOf(copy) !== hashJson(manifest) });
    return { ...manifestStatusOf(copy, ordinal, plural), heldUntil: hotfix?.until };
  }

  for (const [ordinal, entry] of (work.spec.workload?.manifests ?? []).entries()) {
    try {
      result.delivered.push(await deliver(entry, ordinal));
    } catch (error) {
      const namespace = missingNamespace(error);
      if (namespace) executor.recheckNamespace(namespace);
      const lacksController =
        error instanceof UnknownKindError && isManifest(entry) && isEnforcementKind(entry);
      result.failures.push({
        error,
        message: lacksController ? NO_CONTROLLER : redact(messageOf(error), entry),
      });
    }
  }
  return result;
}

/** A manifest with the namespace that it will have on this member. */
export async function locate(
  entry: unknown,
  ordinal: number,
  { client }: Copies,
): Promise<{ manifest: UntypedObject; plural: string }> {
  const manifest = readManifest(entry, ordinal);
  const { namespaced, plural } = await client.discovery.resolve(manifest);
  const namespace = namespaced ? manifest.metadata.namespace || 'default' : undefined;
  return { manifest: { ...manifest, metadata: { ...manifest.metadata, namespace } }, plural };
}
