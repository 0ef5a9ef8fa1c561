import type { Cluster } from '../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../api/keys.ts';
import type { OverridePolicy } from '../api/policy/override-policy.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Binding, Target } from '../api/work/binding.ts';
import type { Work } from '../api/work/work.ts';
import { isManifest } from '../delivery/manifest.ts';
import { identityOf, memberOf, refOf, templateOf } from '../delivery/names.ts';
import { workFor, type Delivery } from '../delivery/writer.ts';
import { compareText } from '../kube/json.ts';
import { isBeingDeleted, type UntypedObject } from '../kube/object.ts';
import { choosePolicy, claimAnnotations, claimOf } from './match.ts';
import { override, overridesFor, type OverrideFailure } from './override.ts';
import { render } from './render.ts';
import { replicasOf, scalesToZero, withShare } from './replicas.ts';
import { isDivided, schedule } from './schedule.ts';
import { goesEverywhere, isTemplate } from './templates.ts';

/** Everything that bears on one template. */
export interface Situation {
  /** The template, as it reads at each version that is watched. */
  versions: [UntypedObject, ...UntypedObject[]];
  plural: string;
  policies: Policy[];
  overrides: OverridePolicy[];
  members: Cluster[];
  binding: Binding | undefined;
  works: Work[];
}

/** Where a template should be. */
interface Decision {
  template: UntypedObject;
  policy: Policy | undefined;
  targets: Target[];
  /** It is a Namespace that goes to every member, and has no binding. */
  everywhere?: boolean;
  /** Why it is not placed as its policy asks. The targets are then those of the last placement. */
  problem?: { reason: 'NoClusterFit' | 'NoPolicy' | 'WaitingForOverrides'; message: string } | undefined;
  /** No manifest is to be sent, and no Work removed. */
  frozen?: boolean;
}

/** What should be. Each target that is a member has either a Work or a failure. */
export interface Plan extends Decision {
  works: Work[];
  failures: OverrideFailure[];
  /** The stored Works that must keep their manifests, with what else the policy now says, such as to suspend. */
  held: Work[];
}

/** Match, schedule, render and override. It is pure, so whatever previews or explains a placement can call it too. */
export function planTemplate(situation: Situation): Plan {
  const decision = decide(situation);
  const rendered = renderWorks(decision, situation);
  return { ...decision, ...rendered, held: holdWorks(decision, rendered.failures, situation.works) };
}

function decide({ versions, policies, overrides, members, binding, works }: Situation): Decision {
  const [first] = versions;
  const previous = binding?.spec.clusters ?? targetsOf(works);
  const match = isTemplate(first)
    ? choosePolicy(versions, policies, claimOf(binding ?? works[0]))
    : undefined;
  const { template = first, policy } = match ?? {};
  const everywhere = isTemplate(template) && goesEverywhere(template);
  const standStill = { template, policy, everywhere, targets: previous, frozen: true };

  const missing = policy?.spec.dependentOverrides?.filter(
    (name) => !overrides.some(({ metadata }) => metadata.name === name),
  );
  if (missing?.length) {
    const message = `Nothing is sent until the override policy ${missing.join(' and ')} exists, as dependentOverrides asks`;
    return { ...standStill, problem: { reason: 'WaitingForOverrides', message } };
  }
  // A policy has no say in where it goes, but still in conflicts and in what its deletion does.
  if (everywhere) {
    return {
      template,
      policy,
      everywhere,
      targets: members.map(({ metadata }) => ({ name: metadata.name })),
    };
  }
  if (!policy) {
    const message =
      'No policy selects this template any more. Its copies keep running, and edits do not reach them';
    return { ...standStill, problem: { reason: 'NoPolicy', message } };
  }

  const { targets, problem } = schedule({
    identity: identityOf(refOf(template)),
    replicas: replicasOf(template),
    placement: policy.spec.placement ?? {},
    members,
    previous,
    // Its removal would only release the copy, with its pods still running.
    keepsEmptyShares: policy.spec.preserveResourcesOnDeletion === true && scalesToZero(template),
  });
  return {
    template,
    policy,
    targets,
    problem: problem === undefined ? undefined : { reason: 'NoClusterFit', message: problem },
  };
}

function renderWorks(
  { template, policy, targets }: Decision,
  situation: Situation,
): Pick<Plan, 'works' | 'failures'> {
  const planned: Pick<Plan, 'works' | 'failures'> = { works: [], failures: [] };
  if (targets.length === 0) return planned;
  const manifest = render(template);
  const overrides = overridesFor(template, situation.overrides);
  const members = new Map(situation.members.map((member) => [member.metadata.name, member]));
  const divided = isDivided((policy ?? situation.binding)?.spec.placement ?? {});

  for (const target of targets) {
    const member = members.get(target.name);
    if (!member) continue;
    const result = override(divided ? withShare(manifest, target, targets) : manifest, overrides, member);
    if ('message' in result) {
      planned.failures.push(result);
      continue;
    }
    const delivery = {
      member: target.name,
      template: { ...refOf(template), plural: situation.plural },
      manifest: result.manifest,
    };
    planned.works.push(workUnder(policy, delivery, result.applied.join()));
  }
  return planned;
}

function holdWorks({ policy, frozen }: Decision, failures: OverrideFailure[], works: Work[]): Work[] {
  return works.flatMap((work) => {
    const member = memberOf(work.metadata.namespace) ?? '';
    const isHeld = frozen
      ? policy !== undefined && !isBeingDeleted(work)
      : failures.some((failure) => failure.member === member);
    const [template, manifest] = [templateOf(work), work.spec.workload?.manifests?.[0]];
    if (!isHeld || !template || !isManifest(manifest)) return [];
    return workUnder(
      policy,
      { member, template, manifest },
      work.metadata.annotations?.[ANNOTATIONS.overrides],
    );
  });
}

function workUnder(
  policy: Policy | undefined,
  delivery: Pick<Delivery, 'member' | 'template' | 'manifest'>,
  overrides: string | undefined,
): Work {
  const annotations: Record<string, string> = policy ? claimAnnotations(policy) : {};
  if (policy) annotations[ANNOTATIONS.conflictResolution] = policy.spec.conflictResolution.toLowerCase();
  if (overrides) annotations[ANNOTATIONS.overrides] = overrides;
  const preserve = policy?.spec.preserveResourcesOnDeletion ?? false;
  return workFor({ ...delivery, annotations, preserve, suspend: isSuspended(policy, delivery.member) });
}

function isSuspended(policy: Policy | undefined, member: string): boolean {
  const { dispatching, dispatchingOnClusters } = policy?.spec.suspension ?? {};
  return Boolean(dispatching) || Boolean(dispatchingOnClusters?.clusterNames?.includes(member));
}

/** The last placement as the Works show it, for when its binding is lost. */
function targetsOf(works: Work[]): Target[] {
  const targets = works
    .filter((work) => !isBeingDeleted(work))
    .map(({ metadata, spec }) => {
      const [manifest] = spec.workload?.manifests ?? [];
      return {
        name: memberOf(metadata.namespace) ?? '',
        replicas: isManifest(manifest) ? replicasOf(manifest) : undefined,
      };
    });
  return targets.toSorted((left, right) => compareText(left.name, right.name));
}
