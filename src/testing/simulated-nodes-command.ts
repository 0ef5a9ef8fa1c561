import { fileURLToPath } from 'node:url';

/** The command that runs simulated nodes as a process of their own, as a kubelet would be. */
export function simulatedNodesCommand(kubeconfig: string, count: number): string[] {
  // By way of the package's root, so that it names the compiled file also when this module runs from source.
  const main = fileURLToPath(new URL('../../dist/testing/simulated-nodes-main.js', import.meta.url));
  return [process.execPath, main, kubeconfig, String(count)];
}
