import { ANNOTATIONS, FINALIZER } from '../../api/admission/keys.ts';
import type { PolicyServer } from '../../api/admission/policy-server.ts';
import { healthOf } from '../../delivery/health.ts';
import { isConflict, messageOf } from '../../kube/errors.ts';
import { compareText } from '../../kube/json.ts';
import type { Deployment } from '../../kube/kinds.ts';
import { isBeingDeleted, type KubeObject, type ObjectName } from '../../kube/object.ts';
import { findCondition, type NewCondition } from '../../runtime/conditions.ts';
import { startController, type ReconcileContext } from '../../runtime/controller.ts';
import type { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import { usualName } from '../entry.ts';
import { allot, entryOn } from './configuration.ts';
import { serverNameOf, type PolicyContext } from './context.ts';
import { keep } from './keep.ts';
import { TRUST_KEY, VERIFICATION_KEY } from './names.ts';
import type { Observer } from './observer.ts';
import { retireServer } from './retire-server.ts';
import { LEARNING_MS, Secrets } from './secrets.ts';
import { budgetFor, configMapFor, deploymentFor, serviceFor } from './server-objects.ts';
import { troubleOf } from './standing.ts';

type Run = ReconcileContext<PolicyServer>;

// For certificates that come of age.
const RECHECK_MS = 3_600_000;

const named = (name: string): ObjectName[] => [{ name }];

/** Keeps each PolicyServer's Secret, ConfigMap, PodDisruptionBudget, Deployment and Service. */
export function startServerController(scope: Scope, context: PolicyContext, observer: Observer): void {
  const secrets = new Secrets(context, scope.services.clock);
  const controller = startController(scope, {
    name: 'policy-server',
    cluster: context.cluster,
    for: context.servers,
    finalizer: FINALIZER,
    reconcile: (server, run) =>
      isBeingDeleted(server) ? retireServer(server, context, run) : deploy(server, run),
  });

  const { budgets, deployments, services, pods, webhooks, policies, configMaps } = context;
  for (const cache of [budgets, deployments, services, pods, ...webhooks] as Informer<KubeObject>[]) {
    controller.watches(cache, (object) => named(serverNameOf(object)));
  }
  // Any server may refer to one that is not ours.
  for (const cache of [context.secrets, configMaps] as Informer<KubeObject>[]) {
    controller.watches(cache, (object) =>
      serverNameOf(object)
        ? named(serverNameOf(object))
        : context.servers.list().map(({ metadata }) => metadata),
    );
  }
  for (const cache of policies) {
    controller.watches(cache, (policy) =>
      [policy, ...context.namesakesOf(usualName(policy))].flatMap(({ spec }) => named(spec.policyServer)),
    );
  }
  observer.onChange((name) => controller.enqueue({ name }));

  async function deploy(server: PolicyServer, run: Run): Promise<void> {
    const { client, settings } = context;
    const { namespace } = settings;
    const at = context.at(server.metadata.name);

    const authority = await step('CARootSecret', run, () => secrets.authority());
    const isRotating = await step('CertSecret', run, () => secrets.keepFor(server, authority));
    run.requeueAfter(isRotating ? LEARNING_MS / 2 : RECHECK_MS);

    const entries = allot(server, context.policiesOn(server.metadata.name))
      .admitted.map((policy) => [context.idOf(policy), entryOn(server, policy)] as const)
      .toSorted(([left], [right]) => compareText(left, right));
    const configMap = await step('ConfigMap', run, () =>
      keep(client, configMapFor(server, namespace, Object.fromEntries(entries)), configMaps.get(at)),
    );
    await step('PodDisruptionBudget', run, async () => {
      const [budget, stored] = [budgetFor(server, namespace), budgets.get(at)];
      if (budget) await keep(client, budget, stored);
      else if (stored) await client.delete(stored, at);
    });
    const deploying = step('Deployment', run, () =>
      keepDeployment(server, configMap.metadata.resourceVersion ?? ''),
    );
    // Pods that run already need their Service, whatever becomes of an edit.
    const keepService = (): Promise<unknown> =>
      step('Service', run, () => keep(client, serviceFor(server, namespace), services.get(at)));
    const deployment = await deploying.finally(keepService);
    run.status.set(readinessOf(server, deployment));
  }

  function keepDeployment(server: PolicyServer, configVersion: string): Promise<Deployment> {
    const { client, settings } = context;
    checkReferences(server, context);
    const stored = deployments.get(context.at(server.metadata.name));
    const isReloading = reloads(server, stored);
    const started = stored?.spec?.template.metadata?.labels?.[ANNOTATIONS.configVersion];
    const podVersion = (isReloading && started) || configVersion;
    const rollout = {
      namespace: settings.namespace,
      account: settings.serverAccount,
      configVersion,
      podVersion,
      isReloading,
    };
    return keep(client, deploymentFor(server, rollout), stored);
  }

  /** Fleetkeel's server follows its files. Kubewarden's must be restarted for each change of a policy. */
  function reloads({ metadata, spec: { image } }: PolicyServer, stored: Deployment | undefined): boolean {
    if (
      image === context.settings.ownImage ||
      image === stored?.metadata.annotations?.[ANNOTATIONS.reloadingImage]
    ) {
      return true;
    }
    const sightings = observer.sightings(metadata.name) ?? [];
    const runsIt =
      stored?.spec?.template.spec?.containers[0]?.image === image && healthOf(stored) === 'Healthy';
    return runsIt && sightings.length > 0 && sightings.every((sighting) => 'report' in sighting);
  }

  function readinessOf({ metadata, spec }: PolicyServer, deployment: Deployment): NewCondition {
    const sightings = observer.sightings(metadata.name);
    const [unreachable] =
      sightings?.flatMap((sighting) => ('unreachable' in sighting ? sighting.unreachable : [])) ?? [];
    const trouble =
      (spec.replicas === 0 ? 'It has no replicas' : undefined) ??
      findCondition(deployment.status, 'ReplicaFailure')?.message ??
      troubleOf(context.podsOf(metadata.name)) ??
      unreachable;
    if (trouble) return { type: 'Ready', status: 'False', reason: 'PodsFailing', message: trouble };
    if (healthOf(deployment) !== 'Healthy') {
      return { type: 'Ready', status: 'False', reason: 'Progressing', message: 'Its pods are starting' };
    }
    return { type: 'Ready', status: 'True', reason: 'Serving', message: 'Its pods are ready' };
  }
}

/** One step, and its condition. */
async function step<T>(subject: string, { status, signal }: Run, work: () => Promise<T>): Promise<T> {
  const type = `${subject}Reconciled`;
  try {
    const result = await work();
    status.set({ type, status: 'True', reason: 'ReconciliationSucceeded', message: 'It is up to date' });
    return result;
  } catch (error) {
    const failed = { status: 'False', reason: 'ReconciliationFailed', message: messageOf(error) } as const;
    if (!isConflict(error) && !signal.aborted) {
      for (const each of [type, 'Ready']) status.set({ type: each, ...failed });
    }
    throw error;
  }
}

/** A pod could not start without them, so the Deployment stays as it is. */
function checkReferences(
  { spec }: PolicyServer,
  { secrets, configMaps, settings: { namespace } }: PolicyContext,
): void {
  const type = 'kubernetes.io/dockerconfigjson';
  if (spec.imagePullSecret && secrets.get({ namespace, name: spec.imagePullSecret })?.type !== type) {
    throw new Error(
      `spec.imagePullSecret: there is no Secret ${namespace}/${spec.imagePullSecret} of type ${type}`,
    );
  }
  for (const [field, key] of [
    ['verificationConfig', VERIFICATION_KEY],
    ['sigstoreTrustConfig', TRUST_KEY],
  ] as const) {
    const name = spec[field];
    if (name && configMaps.get({ namespace, name })?.data?.[key] === undefined) {
      throw new Error(`spec.${field}: there is no ConfigMap ${namespace}/${name} with the key ${key}`);
    }
  }
}
