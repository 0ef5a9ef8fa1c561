import { Client } from '../kube/client.ts';
import { Namespace, Pod } from '../kube/kinds.ts';
import { typeMeta } from '../kube/object.ts';
import { CONTROLLER } from '../policy/add-on.ts';
import { installDefinitions } from '../policy/controller/definitions.ts';
import { startPolicy } from '../policy/controller/index.ts';
import { runManager, type ManagerOptions } from '../runtime/manager.ts';
import { OWN_NAMESPACES } from './own-namespaces.ts';

export interface PolicyControllerOptions extends Pick<ManagerOptions, 'config' | 'listen' | 'log'> {
  namespace: string;
  /** Beside its own. By default Fleetkeel's others. */
  exempt?: string[] | undefined;
  serverAccount?: string | undefined;
  /** The name of the pod that it runs in. With this, it keeps a default server of the same image. */
  ownPod?: string | undefined;
  auditIntervalMs: number;
  leaderIdentity?: string | undefined;
}

/** Turns the PolicyServers and policies of one cluster into Deployments and webhooks. One replica leads at a time. */
export async function runPolicyController(
  options: PolicyControllerOptions,
  signal: AbortSignal,
): Promise<void> {
  const { config, namespace, serverAccount, ownPod, auditIntervalMs, leaderIdentity: identity } = options;
  const client = new Client(config, { fieldManager: CONTROLLER });
  let ownImage: string | undefined;
  try {
    // Before it reports ready, so that policies can be applied from then on.
    await installDefinitions(client);
    // The pod's own image has been through whatever rewrites images, such as an add-on's mirrors.
    if (ownPod) ownImage = (await client.get(Pod, { namespace, name: ownPod })).spec?.containers[0]?.image;
    else if (!(await client.find(Namespace, { name: namespace }))) {
      await client.create({ ...typeMeta(Namespace), metadata: { name: namespace } });
    }
  } finally {
    client.close();
  }
  const exempt = [...new Set([namespace, ...(options.exempt ?? OWN_NAMESPACES)])];
  const leaderElection = { namespace, name: CONTROLLER, identity };
  await runManager({ ...options, name: CONTROLLER, signal, leaderElection }, (scope, cluster) =>
    startPolicy(scope, cluster, { namespace, exempt, serverAccount, ownImage, auditIntervalMs }),
  );
}
