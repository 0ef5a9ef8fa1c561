import { Cluster } from '../api/cluster/cluster.ts';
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
import { reconcileTemplate } from './reconcile-template.ts';
import { Sources } from './sources.ts';
import type { Dispatcher } from './state.ts';

const WORKERS = 8;
const SWEEP_EVERY_MS = 60_000;

/** Turns templates and policies into bindings and Works. This file says what brings a template to be reconciled. */
export function startDispatch(scope: Scope, fleet: Connection): void {
  const policies = fleet.informer(PropagationPolicy);
  const clusterPolicies = fleet.informer(ClusterPropagationPolicy);
  const clusters = fleet.informer(Cluster);
  const namespaces = fleet.informer(Namespace);
  const works = fleet.informer(Work);
  const worksOf = works.index((work) => [templateOf(work) ?? []].flat().map(identityOf));

  const { enqueue } = startLoop(scope, {
    name: 'template',
    concurrency: WORKERS,
    waitFor: [policies, clusterPolicies, clusters, namespaces, works, ...bindingInformers(fleet)],
    reconcile: (identity, context) => reconcileTemplate(identity, dispatcher, context),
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
    clusters,
    namespaces,
    works,
    worksOf,
    lostWorks,
    handOvers: new Map(),
  };

  function enqueueAll(identities: string[], priority: Priority): void {
    for (const identity of identities) enqueue(identity, priority);
  }

  function onPolicyChange(change: Change<Policy>): void {
    const priority = change.initial ? 'backlog' : 'new';
    for (const { metadata, spec } of [change.previous, change.current].filter(
      (policy) => policy !== undefined,
    )) {
      for (const selector of spec.resourceSelectors) {
        const { name, namespace = metadata.namespace } = selector;
        sources.watch(selector, priority);
        if (name && namespace) enqueue(identityOf({ ...selector, name, namespace }), priorityOf(change));
        else enqueueAll(sources.identities(selector, namespace || metadata.namespace), priority);
      }
    }
  }

  sources.watch(Namespace, 'new');
  policies.subscribe(scope, onPolicyChange);
  clusterPolicies.subscribe(scope, onPolicyChange);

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

function kindsInUse({ policies, clusterPolicies, works, bindings }: Dispatcher): Kind<KubeObject>[] {
  return [
    Namespace,
    ...[...policies.list(), ...clusterPolicies.list()].flatMap(({ spec }) => spec.resourceSelectors),
    ...works.list().flatMap((work) => templateOf(work) ?? []),
    ...bindings.informers.flatMap((informer) => informer.list().map(({ spec }) => spec.resource)),
  ];
}
