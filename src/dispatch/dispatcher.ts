import { Cluster } from '../api/cluster/cluster.ts';
import { ClusterOverridePolicy, OverridePolicy } from '../api/policy/override-policy.ts';
import {
  ClusterPropagationPolicy,
  PropagationPolicy,
  type Policy,
} from '../api/policy/propagation-policy.ts';
import { Work } from '../api/work/work.ts';
import { identityOf, memberOf, templateOf } from '../delivery/names.ts';
import { containersOf, RemovalGate } from '../delivery/removal-gate.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Kind, KubeObject } from '../kube/object.ts';
import type { Connection } from '../runtime/connection.ts';
import { priorityOf } from '../runtime/controller.ts';
import type { Change } from '../runtime/informer.ts';
import { startLoop } from '../runtime/loop.ts';
import type { Priority } from '../runtime/queue.ts';
import type { Scope } from '../runtime/scope.ts';
import { bindingInformers, Bindings } from './bindings.ts';
import { LostWorks } from './lost-works.ts';
import { startPolicyStatus } from './policy-status.ts';
import { reconcileTemplate } from './reconcile-template.ts';
import { Sources } from './sources.ts';
import type { Dispatcher } from './state.ts';
import { TeardownGuard } from './teardown.ts';

const WORKERS = 8;
const SWEEP_EVERY_MS = 60_000;

/** Turns templates and policies into bindings and Works. This file says what brings a template to be reconciled. */
export function startDispatch(scope: Scope, fleet: Connection): void {
  const policies = fleet.informer(PropagationPolicy);
  const clusterPolicies = fleet.informer(ClusterPropagationPolicy);
  const overrides = fleet.informer(OverridePolicy);
  const clusterOverrides = fleet.informer(ClusterOverridePolicy);
  const clusters = fleet.informer(Cluster);
  const namespaces = fleet.informer(Namespace);
  const works = fleet.informer(Work);
  const worksOf = works.index((work) => [templateOf(work) ?? []].flat().map(identityOf));

  const everyPolicy = [policies, clusterPolicies, overrides, clusterOverrides] as const;
  const waitFor = [...everyPolicy, clusters, namespaces, works, ...bindingInformers(fleet)];
  const { enqueue } = startLoop(scope, {
    name: 'template',
    concurrency: WORKERS,
    waitFor,
    reconcile: (identity, context) => reconcileTemplate(identity, dispatcher, context).finally(judgePolicies),
  });
  const sources = new Sources(scope, fleet, enqueue);
  const bindings = new Bindings(scope, fleet, (change) => {
    sources.watch(change.object.spec.resource, 'backlog');
    enqueue(identityOf(change.object.spec.resource), priorityOfOutput(change));
  });
  const { clock } = scope.services;
  const lostWorks = new LostWorks();
  const gate = new RemovalGate(fleet);
  const dispatcher: Dispatcher = {
    fleet,
    clock,
    sources,
    bindings,
    gate,
    policies,
    clusterPolicies,
    overrides,
    clusterOverrides,
    clusters,
    namespaces,
    works,
    worksOf,
    lostWorks,
    teardowns: new TeardownGuard(clock),
    overrideFailures: new Map(),
  };
  const judgePolicies = startPolicyStatus(scope, dispatcher, waitFor);

  function enqueueAll(identities: string[], priority: Priority): void {
    for (const identity of identities) enqueue(identity, priority);
  }

  function enqueueSelected({ metadata, spec }: Policy | OverridePolicy, change: Change<KubeObject>): void {
    const priority = change.initial ? 'backlog' : 'new';
    if (!spec.resourceSelectors?.length) {
      enqueueAll(sources.identities(undefined, metadata.namespace), priority);
    }
    for (const selector of spec.resourceSelectors ?? []) {
      const { name, namespace = metadata.namespace } = selector;
      sources.watch(selector, priority);
      if (name && namespace) enqueue(identityOf({ ...selector, name, namespace }), priorityOf(change));
      else enqueueAll(sources.identities(selector, namespace || metadata.namespace), priority);
    }
  }

  function onPolicyChange(change: Change<Policy | OverridePolicy>): void {
    const { object, previous, current } = change;
    if (previous && priorityOf(change) === 'backlog') return;
    judgePolicies();
    for (const policy of [previous, current]) if (policy) enqueueSelected(policy, change);
    if (change.initial || !object.kind.endsWith('OverridePolicy')) return;
    for (const policy of [...policies.list(), ...clusterPolicies.list()]) {
      if (policy.spec.dependentOverrides?.includes(object.metadata.name)) enqueueSelected(policy, change);
    }
  }

  sources.watch(Namespace, 'new');
  for (const informer of everyPolicy) informer.subscribe(scope, onPolicyChange);

  works.subscribe(scope, (change) => {
    const template = templateOf(change.object);
    if (!template) return;
    sources.watch(template, 'backlog');
    enqueue(identityOf(template), priorityOfOutput(change));
    if (change.current) return;
    lostWorks.remember(identityOf(template), change.object);
    // A Namespace or a CRD may have been waiting for this Work to go.
    enqueueAll(containersOf(template).map(identityOf), 'backlog');
  });

  clusters.subscribe(scope, (change) => {
    if (priorityOf(change) !== 'backlog') enqueueAll(sources.identities(), 'new');
  });

  namespaces.subscribe(scope, ({ object, previous, initial }) => {
    if (initial || previous || !memberOf(object.metadata.name)) return;
    enqueueAll([...sources.identities(), ...lostWorks.identities()], 'new');
  });

  const sweep = startLoop(scope, {
    name: 'template-kinds',
    async reconcile(_key, { requeueAfter }) {
      requeueAfter(SWEEP_EVERY_MS);
      enqueueAll(sources.stranded(), 'backlog');
      await sources.keepOnly(kindsInUse(dispatcher));
    },
  });
  sweep.enqueue('all', 'backlog');
}

/** The coming of a binding or a Work is our own doing, and no news. Someone's edit or deletion of one is. */
function priorityOfOutput<T extends KubeObject>(change: Change<T>): Priority {
  return change.previous && priorityOf(change) === 'edit' ? 'new' : 'backlog';
}

function kindsInUse(dispatcher: Dispatcher): Kind<KubeObject>[] {
  const { policies, clusterPolicies, overrides, clusterOverrides, works, bindings } = dispatcher;
  const all = [
    ...policies.list(),
    ...clusterPolicies.list(),
    ...overrides.list(),
    ...clusterOverrides.list(),
  ];
  return [
    Namespace,
    ...all.flatMap(({ spec }) => spec.resourceSelectors ?? []),
    ...works.list().flatMap((work) => templateOf(work) ?? []),
    ...bindings.informers.flatMap((informer) => informer.list().map(({ spec }) => spec.resource)),
  ];
}
