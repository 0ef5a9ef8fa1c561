import { sameJson } from '../kube/json.ts';
import { isBeingDeleted, keyOf, type KubeObject, type ObjectName } from '../kube/object.ts';
import type { Connection } from './connection.ts';
import { TerminalError } from './errors.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from './finalizers.ts';
import type { Change, Informer } from './informer.ts';
import { startLoop, type LoopContext, type LoopOptions } from './loop.ts';
import { controllerName } from './owners.ts';
import type { Priority } from './queue.ts';
import type { Scope } from './scope.ts';
import { StatusWriter, type StatusDraft } from './status.ts';

/** What a reconciler is given beside its object. */
export interface ReconcileContext<T extends KubeObject> extends LoopContext {
  /** Written once after the reconcile, also a failed one, and only if it changed. */
  status: StatusDraft<T>;
}

/** A controller of one kind. */
export interface ControllerOptions<T extends KubeObject> extends Pick<
  LoopOptions,
  'name' | 'concurrency' | 'logFields'
> {
  /** The cluster that holds the objects. */
  cluster: Connection;
  for: Informer<T>;
  /** Only the informer's objects in this namespace. */
  namespace?: string;
  /**
   * Added before the first reconcile. While the object is being deleted, a reconcile that neither throws nor
   * asks to be requeued removes it. Without a finalizer, an object that is gone is not reconciled.
   */
  finalizer?: string;
  /** Throwing retries with backoff. A `TerminalError` sets `Stalled=True` and waits for a change. */
  reconcile: (object: T, context: ReconcileContext<T>) => Promise<void>;
}

/** A running controller. Add its watches in the same tick that starts it, and it waits for them to sync. */
export interface Controller<T extends KubeObject> {
  /** Reconciles an object when one that is `ownedBy` it changes. */
  owns<Owned extends KubeObject>(informer: Informer<Owned>): Controller<T>;
  /** Reconciles the objects that `related` names, for the old and the new state of each changed object. */
  watches<Other extends KubeObject>(
    informer: Informer<Other>,
    related: (object: Other) => ObjectName[],
  ): Controller<T>;
  enqueue(at: ObjectName, priority?: Priority): void;
}

/** What a change is worth: a user's edit or deletion, a new object, or old news and status. */
export function priorityOf<T extends KubeObject>({ previous, current, initial }: Change<T>): Priority {
  if (initial) return 'backlog';
  if (!previous) return 'new';
  return current && sameJson(intentOf(previous), intentOf(current)) ? 'backlog' : 'edit';
}

function intentOf(object: KubeObject): object {
  const metadata = { ...object.metadata, resourceVersion: undefined, managedFields: undefined };
  return { ...object, metadata, status: undefined };
}

/** Reconciles each object of a kind whenever it changes, until the scope stops. */
export function startController<T extends KubeObject>(
  scope: Scope,
  options: ControllerOptions<T>,
): Controller<T> {
  const { name, for: informer, finalizer } = options;
  const { client } = options.cluster;
  const waitFor: { synced: Promise<void> }[] = [informer];
  const allSynced = Promise.resolve().then(
    async () => void (await Promise.all(waitFor.map(({ synced }) => synced))),
  );
  const loop = startLoop(scope, { ...options, waitFor: [{ synced: allSynced }], reconcile: reconcileKey });
  const statuses = new StatusWriter(scope, name, client, informer, ({ metadata }) =>
    enqueue(metadata, 'backlog'),
  );

  function enqueue(at: ObjectName, priority: Priority = 'edit'): void {
    if (options.namespace === undefined || at.namespace === options.namespace)
      loop.enqueue(keyOf(at), priority);
  }

  async function reconcileKey(key: string, context: LoopContext): Promise<void> {
    const object = informer.get(key);
    if (!object) return;
    if (finalizer && !hasFinalizer(object, finalizer)) {
      // Adding it is a change, which brings the object back here.
      if (!isBeingDeleted(object)) await addFinalizer(client, object, finalizer);
      return;
    }
    let finished = true;
    const requeueAfter = (milliseconds: number): void => {
      finished = false;
      context.requeueAfter(milliseconds);
    };
    await statuses.update(object, (status) => reconcileObject(object, { ...context, requeueAfter, status }));
    // Without its workers, the status writer may have stopped before this last reconcile did.
    if (scope.signal.aborted) await statuses.flush(key);
    if (finalizer && finished && isBeingDeleted(object)) await removeFinalizer(client, object, finalizer);
  }

  async function reconcileObject(object: T, context: ReconcileContext<T>): Promise<void> {
    try {
      await options.reconcile(object, context);
      context.status.remove('Stalled');
    } catch (error) {
      if (!(error instanceof TerminalError)) context.status.remove('Stalled');
      else
        context.status.set({ type: 'Stalled', status: 'True', reason: error.reason, message: error.message });
      throw error;
    }
  }

  const controller: Controller<T> = {
    enqueue,
    watches(other, related) {
      waitFor.push(other);
      other.subscribe(scope, (change) => {
        const states = [change.previous, change.current].filter((state) => state !== undefined);
        for (const at of states.flatMap(related)) enqueue(at, priorityOf(change));
      });
      return controller;
    },
    owns: (owned) =>
      controller.watches(owned, (object) => {
        const owner = controllerName(object, informer.kind);
        // The owner is either in the same namespace or in none.
        return owner
          ? [{ name: owner, namespace: object.metadata.namespace }, { name: owner }].filter((at) =>
              informer.get(at),
            )
          : [];
      }),
  };

  const onChange = (change: Change<T>): void => {
    if (!statuses.wrote(change)) enqueue(change.object.metadata, priorityOf(change));
  };
  informer.subscribe(scope, onChange, options.namespace);
  return controller;
}
