import type { Policy } from '../api/policy/propagation-policy.ts';
import type { Target } from '../api/work/binding.ts';
import { hashJson } from '../kube/json.ts';
import type { UntypedObject } from '../kube/object.ts';
import { activePolicy } from './activation.ts';
import { lastClaim } from './claims.ts';
import { lastTargets } from './history.ts';
import type { Traits } from './kinds.ts';
import { choosePolicy } from './match.ts';
import { place, type Placed } from './place.ts';
import { render } from './render.ts';
import type { Misfit } from './scheduling/request.ts';
import type { Situation } from './situation.ts';
import { goesEverywhere, isTemplate } from './templates.ts';

export interface Problem {
  reason: Misfit['reason'] | 'NoPolicy' | 'WaitingForOverrides' | 'WaitingForTemplateChange';
  message: string;
}

/** Where a template should be by its own policy. Other templates may need it on further members. */
export interface Decision {
  template: UntypedObject;
  traits: Traits;
  /** The template as it is sent, before shares and overrides, and a hash of that. */
  manifest: UntypedObject;
  revision: string;
  policy: Policy | undefined;
  targets: Target[];
  /** Undefined if it was not scheduled this time. */
  placed?: Placed;
  /** It is a Namespace that goes to every member, and has no binding. */
  everywhere?: boolean;
  /** Why it is not placed as its policy asks. The targets are then those of the last placement. */
  problem?: Problem | undefined;
  /** Its targets are sent no manifest, and none of them is taken away. */
  frozen?: boolean;
}

export function decide(situation: Situation): Decision {
  const { versions, policies, overrides, members, requirements } = situation;
  const [first] = versions;
  const claim = lastClaim(situation);
  const { template = first, policy: matched } =
    (isTemplate(first) && choosePolicy(versions, policies, claim)) || {};
  const traits = situation.traits.get(template.apiVersion);
  if (!traits) throw new TypeError(`The traits of ${template.kind} in ${template.apiVersion} were not given`);
  const manifest = render(template);
  const revision = hashJson(manifest);
  const everywhere = isTemplate(template) && goesEverywhere(template);
  const previous = lastTargets(situation, traits);
  const known = { template, traits, manifest, revision, everywhere };
  const standStill = (policy: Policy | undefined, problem: Problem): Decision => ({
    ...known,
    policy,
    targets: previous,
    frozen: true,
    problem,
  });

  const missing = matched?.spec.dependentOverrides?.filter(
    (name) => !overrides.some(({ metadata }) => metadata.name === name),
  );
  if (missing?.length) {
    const message = `Nothing is sent until the override policy ${missing.join(' and ')} exists, as dependentOverrides asks`;
    return standStill(matched, { reason: 'WaitingForOverrides', message });
  }
  // A policy has no say in where it goes, but still in conflicts and in what its deletion does.
  if (everywhere) {
    return { ...known, policy: matched, targets: members.map(({ metadata }) => ({ name: metadata.name })) };
  }
  if (!matched) {
    if (!claim && previous.length === 0 && requirements.length > 0) {
      return { ...known, policy: undefined, targets: [] };
    }
    const message =
      'No policy selects this template any more. Its copies keep running, and edits do not reach them';
    return standStill(undefined, { reason: 'NoPolicy', message });
  }
  const policy = activePolicy(matched, template, revision, situation);
  if (!policy) {
    const message = 'Its policy is Lazy, so it is placed when it next changes';
    return standStill(matched, { reason: 'WaitingForTemplateChange', message });
  }
  const placed = place(template, traits, policy, previous, situation);
  return { ...known, policy, targets: placed.targets, placed, problem: placed.problem };
}
