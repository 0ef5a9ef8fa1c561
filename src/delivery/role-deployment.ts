import type {
  Affinity,
  Container,
  PodSecurityContext,
  PodSpec,
  SecurityContext,
  WeightedPodAffinityTerm,
} from 'kubernetes-types/core/v1.js';
import { Deployment } from '../kube/kinds.ts';
import { typeMeta } from '../kube/object.ts';

const USER = 65_532;

// Together these meet the `restricted` pod security standard.
export const RESTRICTED_POD: PodSecurityContext = {
  runAsNonRoot: true,
  runAsUser: USER,
  runAsGroup: USER,
  fsGroup: USER,
  fsGroupChangePolicy: 'OnRootMismatch',
  seccompProfile: { type: 'RuntimeDefault' },
};
export const RESTRICTED_CONTAINER: SecurityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
};

export interface RoleDeployment {
  /** Its ServiceAccount has the same name. */
  metadata: Deployment['metadata'];
  /** The labels by which its pods are selected. */
  selector: Record<string, string>;
  replicas: number;
  /** The role, then its flags. */
  run: string[];
  healthPort: number;
  container: Container;
  pod?: Partial<PodSpec>;
  podAnnotations?: Record<string, string>;
}

/** A Deployment of one of Fleetkeel's roles, on any cluster. An update starts new pods before it stops old ones. */
export function roleDeployment(parts: RoleDeployment): Deployment {
  const { metadata, selector, replicas, run, healthPort, container, pod, podAnnotations } = parts;
  const own: Container = {
    args: ['run', ...run, `--listen=:${healthPort}`],
    livenessProbe: { ...probe('/healthz'), failureThreshold: 12 },
    readinessProbe: { ...probe('/readyz'), periodSeconds: 2, failureThreshold: 5 },
    resources: { requests: { cpu: '20m', memory: '64Mi' }, limits: { memory: '1Gi' } },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: RESTRICTED_CONTAINER,
    ...container,
    ports: [...(container.ports ?? []), { name: 'health', containerPort: healthPort }],
  };
  return {
    ...typeMeta(Deployment),
    metadata,
    spec: {
      replicas,
      selector: { matchLabels: selector },
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '100%', maxUnavailable: 0 } },
      template: {
        metadata: { labels: selector, annotations: podAnnotations },
        spec: {
          serviceAccountName: metadata.name,
          affinity: apartFrom(selector),
          securityContext: RESTRICTED_POD,
          containers: [own],
          ...pod,
        },
      },
    },
  };
}

/** Keeps a pod off the nodes and zones of the pods with these labels, where it can. */
export function apartFrom(matchLabels: Record<string, string>): Affinity {
  const apart = (topologyKey: string, weight: number): WeightedPodAffinityTerm => ({
    weight,
    podAffinityTerm: { topologyKey, labelSelector: { matchLabels } },
  });
  return {
    podAntiAffinity: {
      preferredDuringSchedulingIgnoredDuringExecution: [
        apart('kubernetes.io/hostname', 100),
        apart('topology.kubernetes.io/zone', 50),
      ],
    },
  };
}

function probe(path: string): Container['livenessProbe'] {
  return { httpGet: { port: 'health', path }, timeoutSeconds: 10 };
}
