import { ManagedClusterAddOn, optsOut } from '../../api/add-on/add-on.ts';
import { LABELS } from '../../api/add-on/keys.ts';
import type { Work } from '../../api/work/work.ts';
import { readLive } from '../../delivery/live.ts';
import { Namespace } from '../../kube/kinds.ts';
import { isBeingDeleted, keyOf, typeMeta } from '../../kube/object.ts';
import { startLoop } from '../../runtime/loop.ts';
import type { Scope } from '../../runtime/scope.ts';
import { onMemberChange, type AddOnContext } from './context.ts';
import { byAddOn } from './works.ts';

/** Gives members the add-ons that all are to have, and takes one off a member that opts out or has no ManagedClusterAddOn. */
export function startInstaller(scope: Scope, context: AddOnContext): void {
  const { management, installed, clusters, works, addOns } = context;
  const { client } = management;
  const worksLeft = (key: string): Work[] => context.worksOf(key).filter((work) => !isBeingDeleted(work));

  const loop = startLoop(scope, {
    name: 'add-on-installer',
    waitFor: [
      context.definitions,
      installed,
      clusters,
      works,
      ...context.configKinds().map(({ kind }) => management.informer(kind)),
    ],
    async reconcile(key) {
      const [namespace = '', name = ''] = key.split('/');
      const [addOn, member, found] = [
        context.addOnNamed(name),
        context.member(namespace),
        installed.get(key),
      ];
      // A later release's add-on is not this one's to judge.
      if (!addOn) return;
      const isOptedOut = member !== undefined && optsOut(member, name);
      if (isOptedOut) {
        await context.gate.settle(
          key,
          worksLeft(key).map((work) => ({ work, cause: 'OptedOut' })),
        );
      }
      if (found) return isTheHubsAlone(found) && (!member || isOptedOut) ? remove(found) : undefined;
      if (isOptedOut) return;
      return member && addOn.isAutomatic() ? install(namespace, name) : removeWorks(namespace, name);
    },
  });

  async function install(namespace: string, name: string): Promise<void> {
    if (!(await client.find(Namespace, { name: namespace }))) {
      await client.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
    }
    const metadata = { namespace, name, labels: { [LABELS.automatic]: 'true' } };
    await client.create({ ...typeMeta(ManagedClusterAddOn), metadata, spec: {} });
  }

  async function remove({ metadata }: ManagedClusterAddOn): Promise<void> {
    const { uid, resourceVersion } = metadata;
    await client.delete(ManagedClusterAddOn, metadata, { preconditions: { uid, resourceVersion } });
  }

  async function removeWorks(namespace: string, name: string): Promise<void> {
    const key = keyOf({ namespace, name });
    const left = worksLeft(key);
    if (left.length === 0) return;
    if ((await readLive(client, { ...typeMeta(ManagedClusterAddOn), namespace, name })) !== 'absent') return;
    await context.gate.settle(
      key,
      left.map((work) => ({ work, cause: 'AddOnDeleted' })),
    );
  }

  installed.subscribe(scope, ({ object }) => loop.enqueue(keyOf(object.metadata), 'backlog'));
  works.subscribe(scope, ({ object, previous }) => {
    if (!previous) for (const key of byAddOn(object)) loop.enqueue(key, 'backlog');
  });
  for (const { name, onChange } of addOns) {
    const enqueue = (namespace: string): void => loop.enqueue(keyOf({ namespace, name }), 'backlog');
    onMemberChange(scope, clusters, enqueue);
    onChange((member) => {
      if (!member) for (const { metadata } of clusters.list()) enqueue(metadata.name);
    });
  }
}

/** The hub takes back only what it made. One that someone has configured waits for its member to return. */
function isTheHubsAlone(addOn: ManagedClusterAddOn): boolean {
  const isMade = addOn.metadata.labels?.[LABELS.automatic] === 'true';
  return isMade && !isBeingDeleted(addOn) && Object.keys(addOn.spec).length === 0;
}
