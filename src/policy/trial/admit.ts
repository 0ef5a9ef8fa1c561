import { applyPatch, type Operation } from 'rfc6902';
import type { AnyPolicy } from '../../api/admission/policies.ts';
import { messageOf } from '../../kube/errors.ts';
import { compareText, parseJson, stringifyJson } from '../../kube/json.ts';
import { describeObject, type KubeObject } from '../../kube/object.ts';
import type { Scope } from '../../runtime/scope.ts';
import type { Verdict } from '../engine/protocol.ts';
import { isMutating, usualName } from '../entry.ts';
import { covers, creationOf, NAMESPACE_NAME, reachOf, reviewOf, selects } from '../reach.ts';
import type { RunnerOptions } from '../server/runner.ts';
import { viewOf } from './file-view.ts';
import { guessResource } from './resources.ts';
import { Trials } from './trials.ts';

export interface Trial extends Pick<RunnerOptions, 'sourcesPath' | 'verificationPath' | 'dockerFolder'> {
  policies: AnyPolicy[];
  objects: KubeObject[];
  /** What else the cluster holds: namespaces for their labels, CRDs, and what policies read. */
  others: KubeObject[];
  /** For an object that names none. */
  namespace: string;
  exempt: string[];
  /** The host capabilities of namespaced policies. */
  granted: string[];
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  user: string;
}

export interface TrialResult {
  object: string;
  policy: string;
  mode: string;
  verdict: 'allowed' | 'mutated' | 'denied' | 'error' | 'skipped';
  message?: string | undefined;
  warnings?: string[] | undefined;
  patch?: Operation[] | undefined;
}

/** What each policy says of each object. As in an API server, those that mutate go first, and the rest see their work. */
export async function admitAll(scope: Scope, trial: Trial): Promise<TrialResult[]> {
  const { policies, operation, exempt } = trial;
  const given = [...trial.others, ...trial.objects];
  const [others = [], objects = []] = [trial.others, trial.objects].map((list) =>
    list.map((object) => asStored(object, given, trial.namespace)),
  );
  const known = withNamespaces([...others, ...objects.filter(isSurrounding)], objects);
  const labelsOf = (name: string): Record<string, string> | undefined =>
    known.find(({ kind, metadata }) => kind === 'Namespace' && metadata.name === name)?.metadata.labels;

  const trials = await Trials.open(scope, { ...trial, cluster: viewOf(known) });
  const ordered = policies.toSorted(
    (left, right) =>
      Number(isMutating(right)) - Number(isMutating(left)) || compareText(usualName(left), usualName(right)),
  );
  const loaded = await Promise.all(
    ordered.map(async (policy) => {
      const evaluate = await trials.load(policy, trial.granted).catch((cause: unknown) => {
        throw new Error(`${describeObject(policy)}: ${messageOf(cause)}`, { cause });
      });
      return { policy, evaluate, reach: reachOf(policy, exempt) };
    }),
  );

  const results: TrialResult[] = [];
  for (const original of objects) {
    const [object, resource] = [structuredClone(original), guessResource(original, given)];
    for (const { policy, evaluate, reach } of loaded) {
      const note = (outcome: Omit<TrialResult, 'object' | 'policy' | 'mode'>): void =>
        void results.push({
          object: describeObject(original),
          policy: describeObject(policy),
          mode: policy.spec.mode,
          ...outcome,
        });
      const before = operation === 'CREATE' ? null : original;
      const request = {
        ...creationOf(object, resource, trial.user),
        operation,
        oldObject: before,
        object: operation === 'DELETE' ? null : object,
      };
      const review = stringifyJson(reviewOf(request));

      if (!covers(reach, resource, operation)) {
        note(skipped(`No rule matches ${operation} of ${resource.plural}`));
      } else if (!selects(reach, object, labelsOf)) {
        note(skipped('A selector or an exempt namespace leaves it out'));
      } else {
        const conditions = await trials.meetsConditions(policy, review);
        const outcome =
          conditions.allowed || conditions.failed
            ? outcomeOf(conditions.failed ? conditions : await evaluate(review))
            : skipped('A match condition leaves it out');
        note(outcome);
        if (outcome.patch && policy.spec.mode === 'protect') {
          applyPatch(object, structuredClone(outcome.patch));
        }
      }
    }
  }
  return results;
}

type Outcome = Pick<TrialResult, 'verdict' | 'message' | 'warnings' | 'patch'>;

function skipped(message: string): Outcome {
  return { verdict: 'skipped', message };
}

function outcomeOf({ allowed, failed, message, causes = [], patch, warnings }: Verdict): Outcome {
  if (allowed && patch) {
    return {
      verdict: 'mutated',
      warnings,
      patch: parseJson(Buffer.from(patch, 'base64').toString()) as Operation[],
    };
  }
  if (allowed) return { verdict: 'allowed', warnings };
  const details = causes.map((cause) =>
    [cause.field?.replace('spec.policies.', ''), cause.message].filter(Boolean).join(': '),
  );
  return {
    verdict: failed ? 'error' : 'denied',
    warnings,
    message: [message, ...details].filter(Boolean).join('; '),
  };
}

function asStored(object: KubeObject, given: KubeObject[], fallback: string): KubeObject {
  const { name, namespace = fallback, labels } = object.metadata;
  if (object.kind === 'Namespace') {
    return { ...object, metadata: { ...object.metadata, labels: { ...labels, [NAMESPACE_NAME]: name } } };
  }
  return {
    ...object,
    metadata: {
      ...object.metadata,
      namespace: guessResource(object, given).namespaced ? namespace : undefined,
    },
  };
}

/** What the objects under test need to exist at all. */
function isSurrounding({ kind }: KubeObject): boolean {
  return kind === 'Namespace' || kind === 'CustomResourceDefinition';
}

/** A namespace that no file describes is taken to exist, with no labels of its own. */
function withNamespaces(known: KubeObject[], objects: KubeObject[]): KubeObject[] {
  const described = new Set(
    known.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name),
  );
  const missing = new Set(
    objects.flatMap(({ metadata }) => metadata.namespace ?? []).filter((name) => !described.has(name)),
  );
  return [
    ...known,
    ...[...missing].map((name) =>
      asStored({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }, [], ''),
    ),
  ];
}
