import { LABELS } from '../api/add-on/keys.ts';
import { ADD_ON_KINDS } from '../api/add-on/kinds.ts';
import { startAddOns } from '../connect/add-ons/index.ts';
import { ClusterProxy } from '../connect/proxy/cluster-proxy.ts';
import { DEFAULT_NAMESPACE } from '../install/hub/names.ts';
import type { ClusterConfig } from '../kube/config.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import { Connection } from '../runtime/connection.ts';
import { startLoop } from '../runtime/loop.ts';
import type { Scope } from '../runtime/scope.ts';
import { policyAddOn } from './policy-add-on.ts';

/** Runs the add-ons for as long as the management API has their kinds, and those are Fleetkeel's. */
export function startConnect(
  scope: Scope,
  fleet: Connection,
  configs: Record<'management' | 'fleet', ClusterConfig>,
): void {
  const connect = (owner: Scope): Connection =>
    new Connection(owner, configs.management, { critical: false });
  const definitions = connect(scope).informer(CustomResourceDefinition, {
    metadataOnly: true,
    labels: { matchLabels: { [LABELS.addOnApi]: 'true' } },
  });
  let running: Scope | undefined;

  const loop = startLoop(scope, {
    name: 'add-on-api',
    async reconcile() {
      if (definitions.list().length < ADD_ON_KINDS.length) {
        await running?.stop();
        running = undefined;
      } else if (!running) {
        running = scope.child();
        const management = connect(running);
        const proxy = new ClusterProxy(running, {
          management,
          managementConfig: configs.management,
          fleet,
          fleetConfig: configs.fleet,
          namespace: configs.management.namespace ?? DEFAULT_NAMESPACE,
        });
        startAddOns(running, management, fleet, [proxy, policyAddOn(running, management)]);
      }
    },
  });
  definitions.subscribe(scope, () => loop.enqueue('kinds'));
}
