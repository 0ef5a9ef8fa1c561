export const KUBERNETES_VERSION = '1.34.3';
/** The newest that conda-forge has. A single node this old can lose a write in a crash: for local use only. */
export const CONDA_ETCD_VERSION = '3.4.16';
/** The one that kubeadm pairs with this Kubernetes. */
export const RELEASED_ETCD_VERSION = '3.6.5';

/** The programs that `findBinaries` can get. */
export type BinaryName =
  | 'etcd'
  | 'kube-apiserver'
  | 'kube-controller-manager'
  | 'kube-scheduler'
  | 'kubectl'
  | 'kubeadm'
  | 'kubelet'
  | 'kube-proxy';

/** What a source of binaries is asked for. It answers with the path of each one that it put in its folder. */
export interface Wanted {
  names: readonly BinaryName[];
  version: string;
  env: NodeJS.ProcessEnv;
  progress: (message: string) => void;
  signal: AbortSignal | undefined;
}
