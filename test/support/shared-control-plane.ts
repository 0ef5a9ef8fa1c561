import { findBinaries, startControlPlane } from '../../src/testing/index.ts';
import { routeEgress } from './egress.ts';

/** One API server for all the library's tests. They get it with `inject('cluster')`, and keep to their own namespaces. */
export default async function setup({ provide }) {
  const { kubectl } = await findBinaries(['etcd', 'kube-apiserver', 'kubectl']);
  const plane = await startControlPlane();
  provide('cluster', { config: plane.config, kubeconfig: plane.kubeconfig, kubectl });
  // For mock kubelets.
  const route = await routeEgress(plane, ({ hostname, port }) => hostname === '127.0.0.1' && Number(port));
  return () => plane.stop().finally(() => route.close());
}
