import type { Cluster } from '../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../api/keys.ts';
import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Binding, Target } from '../api/work/binding.ts';
import type { Work } from '../api/work/work.ts';
import { isManifest } from '../delivery/manifest.ts';
import { identityOf, memberOf, refOf } from '../delivery/names.ts';
import { workFor } from '../delivery/writer.ts';
import { compareText } from '../kube/json.ts';
import { isBeingDeleted, type UntypedObject } from '../kube/object.ts';
import { choosePolicy, claimAnnotations, claimOf } from './match.ts';
import { render } from './render.ts';
import { replicasOf, scalesToZero, withShare } from './replicas.ts';
import { isDivided, schedule, type Schedule } from './schedule.ts';
import { goesEverywhere, isTemplate } from './templates.ts';

/** Everything that bears on one template. */
export interface Situation {
  /** The template, as it reads at each version that is watched. */
  versions: [UntypedObject, ...UntypedObject[]];
  plural: string;
  policies: Policy[];
  members: Cluster[];
  binding: Binding | undefined;
  works: Work[];
}

/** What should be. */
export interface Plan extends Schedule {
  template: UntypedObject;
  /** What places it. With `nothing`, the targets are where it was left, and no Work is to be written or removed. */
  placedBy: Policy | 'default' | 'nothing';
  /** One for each target, in the same order. */
  works: Work[];
}

/** Match, schedule and render. It is pure, so whatever previews or explains a placement can call it too. */
export function planTemplate(situation: Situation): Plan {
  const { versions, policies, members, binding, works } = situation;
  const [first] = versions;
  const previous = binding?.spec.clusters ?? targetsOf(works);

  const match = isTemplate(first)
    ? choosePolicy(versions, policies, claimOf(binding ?? works[0]))
    : undefined;
  if (isTemplate(first) && goesEverywhere(first)) {
    // A policy has no say in where it goes, but still in conflicts and in what its deletion does.
    const targets = members.map(({ metadata }) => ({ name: metadata.name }));
    return {
      template: first,
      placedBy: 'default',
      targets,
      works: renderWorks(first, situation.plural, targets, match?.policy),
    };
  }
  if (!match) {
    const divided = isDivided(binding?.spec.placement ?? {});
    const manifests = renderWorks(first, situation.plural, previous, undefined, divided);
    return { template: first, placedBy: 'nothing', targets: previous, works: manifests };
  }

  const { template, policy } = match;
  const placement = policy.spec.placement ?? {};
  const result = schedule({
    identity: identityOf(refOf(template)),
    replicas: replicasOf(template),
    placement,
    members,
    previous,
    // Its removal would only release the copy, with its pods still running.
    keepsEmptyShares: policy.spec.preserveResourcesOnDeletion === true && scalesToZero(template),
  });
  const planned = renderWorks(template, situation.plural, result.targets, policy, isDivided(placement));
  return { ...result, template, placedBy: policy, works: planned };
}

function renderWorks(
  template: UntypedObject,
  plural: string,
  targets: Target[],
  policy: Policy | undefined,
  divided = false,
): Work[] {
  if (targets.length === 0) return [];
  const manifest = render(template);
  const annotations = policy && {
    ...claimAnnotations(policy),
    [ANNOTATIONS.conflictResolution]: policy.spec.conflictResolution.toLowerCase(),
  };
  return targets.map((target) =>
    workFor({
      member: target.name,
      template: { ...refOf(template), plural },
      manifest: divided ? withShare(manifest, target, targets) : manifest,
      preserve: policy?.spec.preserveResourcesOnDeletion ?? false,
      annotations: annotations ?? {},
    }),
  );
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
