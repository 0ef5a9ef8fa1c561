import type { Container, PodSpec, Volume, VolumeMount } from 'kubernetes-types/core/v1.js';
import { READINESS_PORT, WEBHOOK_PORT, type PolicyServer } from '../../api/admission/policy-server.ts';
import { RESTRICTED_CONTAINER } from '../../delivery/role-deployment.ts';
import { asText } from '../../kube/resources.ts';
import { nameFor, POLICIES_KEY, SOURCES_KEY, TRUST_KEY, VERIFICATION_KEY } from './names.ts';

export function podFor(server: PolicyServer, account: string | undefined): PodSpec {
  const { spec } = server;
  const { webhookPort = WEBHOOK_PORT, readinessProbePort = READINESS_PORT } = spec;
  const mounts = mountsFor(server);
  const variables = {
    ...(Object.assign({}, ...mounts.map((mount) => mount.variables)) as Record<string, string>),
    PORT: String(webhookPort),
    READINESS_PROBE_PORT: String(readinessProbePort),
    // Or one policy that does not load would keep Kubewarden's server from starting.
    CONTINUE_ON_ERRORS: 'true',
  };
  const all = [
    ...Object.entries(variables).map(([name, value]) => ({ name: `KUBEWARDEN_${name}`, value })),
    ...(spec.env ?? []),
  ];
  const container: Container = {
    name: nameFor(server.metadata.name),
    image: spec.image,
    // The last of a name wins, in its own place, since it may refer to those before it.
    env: all.filter((variable, index) => all.findLastIndex(({ name }) => name === variable.name) === index),
    volumeMounts: mounts.map(({ volume, at }): VolumeMount => ({
      name: volume.name,
      mountPath: at,
      readOnly: !volume.emptyDir,
    })),
    readinessProbe: {
      httpGet: { path: '/readiness', port: readinessProbePort, scheme: 'HTTP' },
      periodSeconds: 2,
      timeoutSeconds: 5,
      failureThreshold: 5,
    },
    resources: { limits: asText(spec.limits), requests: asText(spec.requests) },
    securityContext: spec.securityContexts?.container ?? {
      ...RESTRICTED_CONTAINER,
      privileged: false,
      runAsNonRoot: true,
    },
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  return {
    containers: [container],
    volumes: mounts.map(({ volume }) => volume),
    serviceAccountName: spec.serviceAccountName || account,
    securityContext: spec.securityContexts?.pod ?? { seccompProfile: { type: 'RuntimeDefault' } },
    affinity: spec.affinity,
    tolerations: spec.tolerations,
    priorityClassName: spec.priorityClassName,
  };
}

interface Mount {
  volume: Volume;
  at: string;
  /** Those that point into it, less their prefix. */
  variables: Record<string, string>;
}

const file = (volume: string, configMap: string, key: string, path: string, variable: string): Mount => {
  const [, at = '', fileName = ''] = /^(.*)\/(.*)$/.exec(path) ?? [];
  return {
    volume: { name: volume, configMap: { name: configMap, items: [{ key, path: fileName }] } },
    at,
    variables: { [variable]: path },
  };
};

function mountsFor({ metadata, spec }: PolicyServer): Mount[] {
  const name = nameFor(metadata.name);
  const hasSources =
    Boolean(spec.insecureSources?.length) || Object.keys(spec.sourceAuthorities ?? {}).length > 0;
  const docker = '/home/kubewarden/.docker';
  const mounts: (Mount | false | '' | undefined)[] = [
    {
      volume: { name: 'certs', secret: { secretName: name } },
      at: '/pki',
      variables: { CERT_FILE: '/pki/tls.crt', KEY_FILE: '/pki/tls.key' },
    },
    file('policies', name, POLICIES_KEY, '/config/policies.yml', 'POLICIES'),
    {
      volume: { name: 'policy-store', emptyDir: {} },
      at: '/tmp',
      variables: { POLICIES_DOWNLOAD_DIR: '/tmp', SIGSTORE_CACHE_DIR: '/tmp/sigstore-data' },
    },
    hasSources && file('sources', name, SOURCES_KEY, '/sources/sources.yml', 'SOURCES_PATH'),
    spec.verificationConfig &&
      file(
        'verification',
        spec.verificationConfig,
        VERIFICATION_KEY,
        '/verification/verification.yml',
        'VERIFICATION_CONFIG_PATH',
      ),
    spec.sigstoreTrustConfig &&
      file(
        TRUST_KEY,
        spec.sigstoreTrustConfig,
        TRUST_KEY,
        '/sigstore-trust/sigstore-trust-config.json',
        'SIGSTORE_TRUST_CONFIG_PATH',
      ),
    spec.imagePullSecret && {
      volume: {
        name: 'imagepullsecret',
        secret: {
          secretName: spec.imagePullSecret,
          items: [{ key: '.dockerconfigjson', path: 'config.json' }],
        },
      },
      at: docker,
      variables: { DOCKER_CONFIG_JSON_PATH: docker },
    },
  ];
  return mounts.filter((mount) => typeof mount === 'object');
}
