import { FINALIZER } from '../../api/admission/keys.ts';
import type { AnyPolicy } from '../../api/admission/policies.ts';
import type { AuditSummary } from '../../api/admission/policy-fields.ts';
import type { PolicyServer } from '../../api/admission/policy-server.ts';
import { ApiError } from '../../kube/errors.ts';
import { isBeingDeleted, type KubeObject } from '../../kube/object.ts';
import { secretText } from '../../kube/secrets.ts';
import { findCondition } from '../../runtime/conditions.ts';
import { startController, type ReconcileContext } from '../../runtime/controller.ts';
import type { Informer } from '../../runtime/informer.ts';
import type { Scope } from '../../runtime/scope.ts';
import { revisionOf } from '../report.ts';
import { allot, entryOn, revisionsIn } from './configuration.ts';
import { serverNameOf, type PolicyContext } from './context.ts';
import { contains, keep } from './keep.ts';
import type { Observer } from './observer.ts';
import { conditionsOf, modeInForce, planPolicy, withoutServer, type Plan } from './policy-plan.ts';
import { AUTHORITIES_KEY } from './secrets.ts';
import { standingOf, type Standing } from './standing.ts';
import {
  authoritiesIn,
  failurePolicyOf,
  holderOf,
  webhookFor,
  type WebhookConfiguration,
} from './webhook.ts';

/** The last scan's results. */
export interface Audits {
  /** Undefined until this process has scanned it. */
  summaryOf: (policy: AnyPolicy) => AuditSummary | undefined;
  onChange: (listener: () => void) => void;
}

/** Registers each policy's webhook once its server can answer, and reports on it. */
export function startPolicyControllers(
  scope: Scope,
  context: PolicyContext,
  observer: Observer,
  audits: Audits,
): void {
  const { client, settings, servers, services, secrets, configMaps, pods } = context;

  for (const cache of context.policies) {
    const { kind } = cache.kind;
    const on = (server: string): AnyPolicy['metadata'][] =>
      context
        .policiesOn(server)
        .filter((policy) => policy.kind === kind)
        .map(({ metadata }) => metadata);
    const controller = startController(scope, {
      name: kind.toLowerCase(),
      cluster: context.cluster,
      for: cache,
      finalizer: FINALIZER,
      reconcile,
    });
    controller.watches(servers, ({ metadata }) => on(metadata.name));
    for (const other of [services, secrets, configMaps, pods] as Informer<KubeObject>[]) {
      controller.watches(other, (object) => on(serverNameOf(object)));
    }
    for (const webhooks of context.webhooks) {
      controller.watches(webhooks, (webhook) =>
        holderOf(webhook).kind === kind ? [holderOf(webhook).metadata] : [],
      );
    }
    for (const other of context.caches) controller.waitsFor(other);
    observer.onChange((server) => on(server).forEach((at) => controller.enqueue(at)));
    audits.onChange(() => cache.list().forEach(({ metadata }) => controller.enqueue(metadata, 'backlog')));
  }

  async function reconcile(policy: AnyPolicy, { status }: ReconcileContext<AnyPolicy>): Promise<void> {
    if (isBeingDeleted(policy)) return removeWebhooks(policy);
    const server = servers.get(policy.spec.policyServer);
    const report = (plan: Plan, isConfigured = false): void => {
      status.assign({
        policyStatus: plan.phase,
        mode: modeInForce(plan, policy.spec.mode, status.value.mode),
        audit:
          plan.phase === 'active' && policy.spec.backgroundAudit
            ? (audits.summaryOf(policy) ?? status.value.audit)
            : undefined,
      });
      for (const condition of conditionsOf(plan, isConfigured)) status.set(condition);
    };
    if (!server || isBeingDeleted(server)) {
      await removeWebhooks(policy);
      return report(withoutServer(policy, server ? 'is being deleted' : 'does not exist'));
    }

    const { standing, isConfigured } = examine(policy, server);
    const isRegistered =
      context.webhooksOf(policy).length > 0 && services.get(context.at(server.metadata.name)) !== undefined;
    // After a restart, all stays as it is for the moment that it takes to ask.
    if (standing.type === 'unknown' && status.condition('Ready')) return;
    const plan = planPolicy(
      policy,
      standing.type === 'unknown' ? { type: 'loading' } : standing,
      isRegistered,
    );
    try {
      await (plan.webhook === 'remove' ? removeWebhooks(policy) : register(policy, plan.webhook));
      report(plan, isConfigured);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code !== 422) throw error;
      const message = `${error.status.message}${isRegistered ? '. Its earlier webhook stays' : ''}`;
      report(
        { ...plan, phase: isRegistered ? 'active' : 'pending', reason: 'WebhookInvalid', message },
        isConfigured,
      );
      if (isRegistered) await register(policy, 'hold');
    }
  }

  function examine(policy: AnyPolicy, server: PolicyServer): { standing: Standing; isConfigured: boolean } {
    const { name } = server.metadata;
    const at = context.at(name);
    const [id, revision, configMap] = [
      context.idOf(policy),
      revisionOf(entryOn(server, policy)),
      configMaps.get(at),
    ];
    const isConfigured = revisionsIn(configMap).get(id) === revision;
    const message = isConfigured ? undefined : allot(server, context.policiesOn(name)).leftOut.get(policy);
    if (message) return { standing: { type: 'failed', message, isEarlierServing: false }, isConfigured };
    const ready = findCondition(server.status, 'Ready');
    const standing = standingOf({
      id,
      revision,
      configVersion: isConfigured ? configMap?.metadata.resourceVersion : undefined,
      sightings: services.get(at) ? observer.sightings(name) : [],
      whyDown: `The PolicyServer ${name} is not ready${ready?.status === 'False' ? `. ${ready.message}` : ''}`,
    });
    return { standing, isConfigured };
  }

  async function register(policy: AnyPolicy, how: 'write' | 'hold'): Promise<void> {
    const writing = { server: policy.spec.policyServer };
    const stored = context.webhooksOf(policy);
    const authorities =
      secretText(secrets.get(context.at(writing.server)), AUTHORITIES_KEY) ??
      (stored[0] && authoritiesIn(stored[0]));
    const server = servers.get(writing.server);
    if (!authorities || !server || isBeingDeleted(server)) {
      throw new Error(`The PolicyServer ${writing.server} is changing`);
    }
    const desired = webhookFor(policy, { ...settings, id: context.idOf(policy), authorities });
    context.registering.add(writing);
    try {
      if (how === 'hold') for (const webhook of stored) await hold(webhook, desired, failurePolicyOf(policy));
      else {
        await keep(
          client,
          desired,
          stored.find(({ kind }) => kind === desired.kind),
        );
      }
    } finally {
      context.registering.delete(writing);
    }
    if (how === 'write') await removeWebhooks(policy, desired.kind);
  }

  /** Its authorities must stay current all the same, and letting requests in never has to wait. */
  async function hold(
    stored: WebhookConfiguration,
    desired: WebhookConfiguration,
    failurePolicy: string,
  ): Promise<void> {
    const [{ name, clientConfig } = {}] = desired.webhooks ?? [];
    const change = {
      webhooks: [{ name, clientConfig, ...(failurePolicy === 'Ignore' && { failurePolicy }) }],
    };
    if (!contains(stored, change)) await client.patch(stored, stored.metadata, change, { type: 'strategic' });
  }

  async function removeWebhooks(policy: AnyPolicy, keptKind?: string): Promise<void> {
    for (const webhook of context.webhooksOf(policy)) {
      if (webhook.kind !== keptKind) await client.delete(webhook, webhook.metadata);
    }
  }
}
