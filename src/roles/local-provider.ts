import { definitionName } from '../api/lifecycle/contract.ts';
import { Cluster } from '../api/lifecycle/cluster.ts';
import { Machine } from '../api/lifecycle/machine.ts';
import { LOCAL_KINDS } from '../api/local/kinds.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import { groupOf } from '../kube/object.ts';
import { Lifecycle } from '../lifecycle/context.ts';
import { withProviderLock } from '../local/lock.ts';
import { managementConfig, startLocalProvider } from '../local/provider/provider.ts';
import { readRecord } from '../local/record.ts';
import { startLoop } from '../runtime/loop.ts';
import { runManager, type ManagerOptions } from '../runtime/manager.ts';
import type { Scope } from '../runtime/scope.ts';

export interface LocalProviderOptions extends Pick<ManagerOptions, 'listen' | 'log'> {
  /** The sandbox's folder. */
  home: string;
}

const NEEDED = [Cluster, Machine, ...LOCAL_KINDS].map(({ apiVersion, kind }) =>
  definitionName({ apiGroup: groupOf(apiVersion), kind }),
);
const STOP_LIMIT_MS = 10_000;

/** Makes clusters in a sandbox, as a process on its host. It is idle while the CRDs that it needs are not installed. */
export async function runLocalProvider(options: LocalProviderOptions, signal: AbortSignal): Promise<void> {
  const { home } = options;
  const record = await readRecord(home);
  const config = managementConfig(home, record);
  await withProviderLock(home, () =>
    runManager({ ...options, name: 'fleetkeel-local-provider', config, signal }, (scope, management) => {
      const definitions = management.informer(CustomResourceDefinition, { metadataOnly: true });
      let running: Scope | undefined;
      const loop = startLoop(scope, {
        name: 'local-kinds',
        waitFor: [definitions],
        async reconcile() {
          if (!NEEDED.every((name) => definitions.get(name))) {
            await running?.stop(STOP_LIMIT_MS);
            running = undefined;
          } else if (!running) {
            running = scope.child();
            // As a task, so that a folder that cannot be read ends the process.
            running.spawn(
              async () => running && startLocalProvider(new Lifecycle(running, config), home, record),
            );
          }
        },
      });
      definitions.subscribe(scope, () => loop.enqueue('all'));
    }),
  );
}
