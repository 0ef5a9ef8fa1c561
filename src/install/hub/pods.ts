import type { Container, PodTemplateSpec, Probe, Volume } from 'kubernetes-types/core/v1.js';
import { apartFrom, RESTRICTED_CONTAINER, RESTRICTED_POD } from '../../delivery/role-deployment.ts';
import { Deployment, Service } from '../../kube/kinds.ts';
import { typeMeta, type UntypedObject } from '../../kube/object.ts';
import { metadataFor, selectorOf } from './names.ts';
import type { Settings } from './settings.ts';

// The parts that all of an installation's workloads share. Each meets the `restricted` pod security standard.

export interface PodParts {
  container: Omit<Container, 'name'>;
  /** Each is mounted read-only, at `/etc/fleetkeel/<name>`. */
  volumes?: Volume[];
  annotations?: Record<string, string>;
  /** Without one, the pod gets no credentials for the management cluster. */
  serviceAccountName?: string;
  /** Pods of one group avoid each other's nodes. By default the workload's name. */
  group?: string;
}

export function podTemplate(name: string, settings: Settings, parts: PodParts): PodTemplateSpec {
  const { container, volumes = [], annotations, serviceAccountName, group = name } = parts;
  const component = { 'app.kubernetes.io/component': group };
  const mounts = volumes.map((volume) => ({
    name: volume.name,
    mountPath: `/etc/fleetkeel/${volume.name}`,
    readOnly: true,
  }));
  return {
    metadata: { labels: { ...selectorOf(name), ...component }, annotations },
    spec: {
      serviceAccountName,
      automountServiceAccountToken: serviceAccountName !== undefined,
      imagePullSecrets: settings.imagePullSecret ? [{ name: settings.imagePullSecret }] : undefined,
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      affinity: apartFrom(component),
      securityContext: RESTRICTED_POD,
      containers: [
        {
          name: group.replace('fleetkeel-', ''),
          ...container,
          volumeMounts: [...mounts, ...(container.volumeMounts ?? [])],
          terminationMessagePolicy: 'FallbackToLogsOnError',
          securityContext: {
            ...RESTRICTED_CONTAINER,
            capabilities: { drop: ['ALL'], ...container.securityContext?.capabilities },
          },
        },
      ],
      volumes,
    },
  };
}

export function httpProbe(scheme: 'HTTP' | 'HTTPS', port: string, path: string): Probe {
  return { httpGet: { scheme, port, path }, timeoutSeconds: 10 };
}

export function secretVolume(name: string, secretName: string, keys?: string[]): Volume {
  return {
    name,
    secret: { secretName, defaultMode: 0o440, items: keys?.map((key) => ({ key, path: key })) },
  };
}

/** An update starts each new pod before it stops an old one. */
export function deployment(name: string, settings: Settings, replicas: number, parts: PodParts): Deployment {
  return {
    ...typeMeta(Deployment),
    metadata: metadataFor(name, settings.namespace),
    spec: {
      replicas,
      selector: { matchLabels: selectorOf(name) },
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      template: podTemplate(name, settings, parts),
    },
  };
}

export function disruptionBudget(group: string, { namespace }: Settings): UntypedObject {
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: metadataFor(group, namespace),
    spec: {
      maxUnavailable: 1,
      unhealthyPodEvictionPolicy: 'AlwaysAllow',
      selector: { matchLabels: { 'app.kubernetes.io/component': group } },
    },
  };
}

export function service(name: string, { namespace }: Settings, spec: Service['spec']): Service {
  return {
    ...typeMeta(Service),
    metadata: metadataFor(name, namespace),
    spec: { selector: selectorOf(name), ...spec },
  };
}

/**
 * A Service's address, for a container's arguments. The kubelet fills it in, so nothing depends on cluster DNS.
 * It would not put brackets around an IPv6 address, which is why these Services ask for IPv4.
 */
export function addressOf(serviceName: string, port: number): string {
  return `https://$(${serviceName.toUpperCase().replaceAll('-', '_')}_SERVICE_HOST):${port}`;
}
