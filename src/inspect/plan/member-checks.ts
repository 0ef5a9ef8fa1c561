import { ANNOTATIONS } from '../../api/keys.ts';
import { isNamespace, mayOverwrite, wasCreatedBy, yields } from '../../delivery/applier.ts';
import { failureKindOf, missingNamespace } from '../../delivery/failure.ts';
import { describeHotfix, hotfixOn } from '../../delivery/hotfix.ts';
import { FIELD_MANAGER, isOurs, markAsOurs, revisionOf } from '../../delivery/identity.ts';
import { readManifest, redact } from '../../delivery/manifest.ts';
import { describeRef, identityOf } from '../../delivery/names.ts';
import { withRetainedFields } from '../../delivery/retain.ts';
import type { Client } from '../../kube/client.ts';
import { ApiError, messageOf, UnknownKindError } from '../../kube/errors.ts';
import { sameJson, valueAt } from '../../kube/json.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { groupOf, isKind, type UntypedObject } from '../../kube/object.ts';
import { podSpecOf } from '../../delivery/pod-spec.ts';
import type { Step } from './preview.ts';
import { samplePodOf } from './sample-pod.ts';
import type { Planned, Remark } from './steps.ts';

export interface MemberCheck {
  client: Client;
  fleetId: string;
  now: number;
  /** All that is planned for this member. */
  planned: Planned[];
}

/** Tries a step on its member by a dry run, and gives it as it then stands. It throws if the member stops answering. */
export async function check(planned: Planned, site: MemberCheck): Promise<(Planned | Remark)[]> {
  const withStep = (more: Partial<Step>): Planned[] => [{ ...planned, step: { ...planned.step, ...more } }];
  try {
    const outcome = await (planned.step.action === 'remove' ? tryRemoval : tryWrite)(planned, site);
    if (typeof outcome === 'string') {
      return [{ member: planned.member, text: `${describeRef(planned.step)} ${outcome}` }];
    }
    return outcome ? withStep(outcome) : [];
  } catch (error) {
    if (awaitsContainer(error, planned, site)) {
      return withStep({ unchecked: 'the namespace or the CRD that it needs is not there yet' });
    }
    if (error instanceof UnknownKindError) return withStep({ denial: error.message });
    if (!(error instanceof ApiError) || error.code === 401 || error.code === 429 || error.code > 500) {
      throw error;
    }
    if (error.code === 403 && !(await mayWrite(planned, site))) {
      return withStep({ unchecked: 'you may not write it there' });
    }
    return withStep({ denial: redact(error.status.message ?? messageOf(error), planned.manifest) });
  }
}

/** What changes in the step; a remark in its place; or nothing, if there turns out to be nothing to do. */
type Finding = Partial<Step> | string | undefined;

async function tryRemoval({ manifest, work }: Planned, { client, fleetId }: MemberCheck): Promise<Finding> {
  const live = await client.find<UntypedObject>(manifest, manifest.metadata);
  if (!live || !isOurs(live, { fleetId, work: work.metadata })) return undefined;
  if (isNamespace(live) && !wasCreatedBy(live, fleetId)) return 'stays, as this fleet did not create it';
  await client.delete(live, live.metadata, { dryRun: true });
  return {};
}

async function tryWrite({ step, work, manifest }: Planned, site: MemberCheck): Promise<Finding> {
  const { client, fleetId, now, planned } = site;
  const owner = { fleetId, work: work.metadata };
  const desired = markAsOurs(readManifest(manifest, 0), owner);
  const live = await client.find<UntypedObject>(manifest, manifest.metadata);
  const isReplaced =
    planned.some((other) => other.step.action === 'remove' && identityOf(other.step) === identityOf(step)) ||
    live?.metadata.annotations?.[ANNOTATIONS.earlierRun] === fleetId;
  if (live && isReplaced) return tryPod(desired, undefined, site);

  if (live && !isOurs(live, owner) && !mayOverwrite(manifest, work) && !yields(live)) {
    if (isNamespace(live)) return undefined;
    return {
      denial:
        'it exists there and is not ours; to take it over, set conflictResolution: Overwrite in the policy',
    };
  }
  const hotfix = live && hotfixOn(live, now);
  if (hotfix) return `waits: ${describeHotfix(hotfix.until)}`;
  if (live && isOurs(live, owner) && revisionOf(live) === revisionOf(desired)) return undefined;
  await client.apply(live ? withRetainedFields(desired, live) : desired, {
    fieldManager: FIELD_MANAGER,
    force: true,
    dryRun: true,
  });
  return { action: live ? 'update' : 'create', ...(await tryPod(desired, live, site)) };
}

/** Most admission policies judge pods, and would let the workload that makes them pass. */
async function tryPod(
  workload: UntypedObject,
  live: UntypedObject | undefined,
  { client, planned }: MemberCheck,
): Promise<Partial<Step>> {
  const coming = planned.filter(({ step }) => step.action === 'create').map(({ step }) => step);
  const pod = samplePodOf(workload, coming);
  if (!pod || (live && sameJson(podSpecOf(live), podSpecOf(workload)))) return {};
  try {
    await client.create(pod, { dryRun: true });
    return {};
  } catch (error) {
    if (!(error instanceof ApiError) || ![400, 403, 422].includes(error.code)) throw error;
    if (error.code === 403 && !(await mayDo(client, 'create', pod, 'pods'))) {
      return { unchecked: 'you may not try a pod there' };
    }
    return {
      denial: `its pods would be refused: ${(error.status.message ?? error.message).replaceAll(pod.metadata.name, workload.metadata.name)}`,
    };
  }
}

function awaitsContainer(error: unknown, { step }: Planned, { planned }: MemberCheck): boolean {
  const namespace = missingNamespace(error);
  const isOfSchema =
    error instanceof UnknownKindError || (error instanceof ApiError && failureKindOf(error) !== 'Denied');
  return planned.some(({ step: other, manifest }) => {
    if (other.action === 'remove') return false;
    if (isKind(other, CustomResourceDefinition)) {
      return isOfSchema && valueAt(manifest, 'spec', 'group') === groupOf(step.apiVersion);
    }
    return isNamespace(manifest) && other.name === namespace;
  });
}

async function mayWrite({ step, manifest }: Planned, { client }: MemberCheck): Promise<boolean> {
  const { plural } = await client.discovery.resolve(step);
  const verbs = { create: ['get', 'create', 'patch'], update: ['get', 'patch'], remove: ['get', 'delete'] }[
    step.action
  ];
  return (await Promise.all(verbs.map((verb) => mayDo(client, verb, manifest, plural)))).every(Boolean);
}

/** Admission and authorization refuse with the same code. Only the first says anything of what the hub would meet. */
async function mayDo(
  client: Client,
  verb: string,
  { apiVersion, metadata }: UntypedObject,
  resource: string,
): Promise<boolean> {
  const resourceAttributes = {
    verb,
    group: groupOf(apiVersion),
    resource,
    namespace: metadata.namespace,
    name: metadata.name,
  };
  const review = await client.request({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
    body: {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SelfSubjectAccessReview',
      spec: { resourceAttributes },
    },
    action: 'ask what you may do',
  });
  return valueAt(review, 'status', 'allowed') === true;
}
