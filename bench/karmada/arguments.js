import { join } from 'node:path';
import * as components from '../../dist/testing/components.js';

// Far above what one machine can serve. With its defaults, Karmada would be timed waiting on its own limiter.
const RATE = 5000;
const RAISED = [`--kube-api-qps=${RATE}`, `--kube-api-burst=${RATE}`];
const RAISED_RETRIES = [`--rate-limiter-qps=${RATE}`, `--rate-limiter-bucket-size=${RATE}`];
// By default these listen on every address.
const ON_LOOPBACK = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0'];

/** As the sandbox's other API servers, and able to pass requests on to an aggregated one. */
export function apiServerArguments(plane) {
  const file = (name) => join(plane.folder, name);
  return [
    ...components.apiServerArguments(plane),
    '--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection',
    `--proxy-client-cert-file=${file('front-proxy.crt')}`,
    `--proxy-client-key-file=${file('front-proxy.key')}`,
    `--requestheader-client-ca-file=${file('ca.crt')}`,
    '--requestheader-allowed-names=front-proxy',
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-extra-headers-prefix=X-Remote-Extra-',
  ];
}

/** The flags of each of Karmada's programs. */
export function karmadaArguments(plane, ports) {
  const file = (name) => join(plane.folder, name);
  const kubeconfig = file('admin.kubeconfig');
  const common = [`--kubeconfig=${kubeconfig}`, ...RAISED];
  const controller = [...common, ...RAISED_RETRIES, '--leader-elect=false', ...ON_LOOPBACK];
  return {
    'karmada-aggregated-apiserver': [
      ...common,
      `--authentication-kubeconfig=${kubeconfig}`,
      `--authorization-kubeconfig=${kubeconfig}`,
      components.apiServerArguments(plane).find((flag) => flag.startsWith('--etcd-servers=')),
      '--bind-address=127.0.0.1',
      `--secure-port=${ports.clusters}`,
      `--tls-cert-file=${file('tls.crt')}`,
      `--tls-private-key-file=${file('tls.key')}`,
    ],
    'karmada-webhook': [
      ...common,
      '--bind-address=127.0.0.1',
      `--secure-port=${ports.webhook}`,
      `--cert-dir=${plane.folder}`,
      ...ON_LOOPBACK,
    ],
    'karmada-controller-manager': [...controller, `--cluster-api-qps=${RATE}`, `--cluster-api-burst=${RATE}`],
    'karmada-scheduler': controller,
  };
}
