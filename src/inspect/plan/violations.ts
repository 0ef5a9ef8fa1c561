import type { AnyPolicy } from '../../api/admission/policies.ts';
import type { Client } from '../../kube/client.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { messageOf } from '../../kube/errors.ts';
import { hashJson, stringifyJson } from '../../kube/json.ts';
import { Namespace } from '../../kube/kinds.ts';
import { describeObject, groupKind, isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { redact } from '../../delivery/manifest.ts';
import { identityOf, refOf } from '../../delivery/names.ts';
import type { Verdict } from '../../policy/engine/protocol.ts';
import { liveView, type ClusterView } from '../../policy/host/cluster-view.ts';
import { covers, creationOf, reachOf, reviewOf, selects, withoutWildcards } from '../../policy/reach.ts';
import type { RunnerOptions } from '../../policy/server/runner.ts';
import { viewOf } from '../../policy/trial/file-view.ts';
import { Trials } from '../../policy/trial/trials.ts';
import { withoutManagedFields } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Violations } from './preview.ts';

export interface PolicySources extends Pick<
  RunnerOptions,
  'sourcesPath' | 'verificationPath' | 'dockerFolder'
> {
  exempt: string[];
}

/** An admission policy as one member would get it. */
export interface Arrival {
  member: string;
  policy: AnyPolicy;
  reached: { client: Client; config: ClusterConfig } | { problem: string };
}

type Evaluate = (review: string) => Promise<Verdict>;

const MOST_EXAMPLES = 5;
const ASKER = 'fleetkeel:plan';

/** Judges what each member has now as the audit would, but in this process, where the policy is not yet in force. */
export async function countViolations(
  scope: Scope,
  arrivals: Arrival[],
  sources: PolicySources,
): Promise<Violations[]> {
  // Members take turns, so that a module is loaded once and still reads the cluster that it is judging.
  let current: ClusterView = viewOf([]);
  const cluster: ClusterView = {
    get: (...args) => current.get(...args),
    list: (...args) => current.list(...args),
    pluralOf: (kind) => current.pluralOf(kind),
    review: (...args) => current.review(...args),
  };
  const trials = await Trials.open(scope, { ...sources, cluster });
  const loaded = new Map<string, { policy: AnyPolicy; evaluate: Promise<Evaluate> }>();
  const tallies = new Map<string, Violations>();

  for (const { member, policy: given, reached } of arrivals) {
    const identity = identityOf(refOf(given));
    const tally = tallies.get(identity) ?? {
      ...refOf(given),
      judged: 0,
      violating: 0,
      examples: [],
      unknown: [],
    };
    tallies.set(identity, tally);
    if ('problem' in reached) {
      tally.unknown.push(`${member}: ${reached.problem}`);
      continue;
    }
    const { policy, evaluate } = loaded.get(hashJson(given)) ?? {
      policy: given,
      evaluate: trials.load(given),
    };
    loaded.set(hashJson(given), { policy, evaluate });
    const turn = scope.child();
    current = liveView(turn, () => reached.config);
    try {
      const judge = await evaluate;
      for await (const { object, review } of reviewsOn(reached.client, policy, sources.exempt)) {
        const conditions = await trials.meetsConditions(policy, review);
        if (!conditions.allowed && !conditions.failed) continue;
        const { allowed, failed, message = '' } = conditions.failed ? conditions : await judge(review);
        if (failed) throw new Error(`${describeObject(object)}: ${message}`);
        tally.judged++;
        if (allowed) continue;
        tally.violating++;
        if (tally.examples.length < MOST_EXAMPLES) {
          tally.examples.push({
            cluster: member,
            object: describeObject(object),
            message: redact(message, object),
          });
        }
      }
    } catch (error) {
      tally.unknown.push(`${member}: ${messageOf(error)}`);
    }
    await turn.stop();
  }
  return [...tallies.values()];
}

async function* reviewsOn(
  client: Client,
  policy: AnyPolicy,
  exempt: string[],
): AsyncGenerator<{ object: KubeObject; review: string }> {
  const reach = withoutWildcards(reachOf(policy, exempt));
  const labels = new Map(
    (await client.list(Namespace)).items.map(({ metadata }) => [metadata.name, metadata.labels]),
  );
  const covered = (await client.discovery.all()).resources.filter(
    (resource) => resource.verbs.includes('list') && covers(reach, resource, 'CREATE'),
  );
  const firstVersions = new Map(covered.toReversed().map((resource) => [groupKind(resource), resource]));
  for (const resource of firstVersions.values()) {
    for await (const { items } of client.pages<KubeObject>(resource, {
      namespace: policy.metadata.namespace,
    })) {
      for (const object of items.map(withoutManagedFields)) {
        if (isBeingDeleted(object) || !selects(reach, object, (namespace) => labels.get(namespace))) continue;
        yield { object, review: stringifyJson(reviewOf(creationOf(object, resource, ASKER))) };
      }
    }
  }
}
