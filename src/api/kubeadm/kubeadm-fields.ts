import { z } from 'zod';
import { rule } from '../fields.ts';
import { count, stringMap, time } from '../lifecycle/fields.ts';

// kubeadm's own three configurations, as Cluster API spells them.

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string()).optional();
const port = z.int().min(0).max(65_535).optional();

// Merged by entry, so that an argument goes when the server-side apply that brought it drops it, at either version.
const args = z
  .array(z.object({ name: z.string().min(1), value: z.string() }))
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name', 'value'] })
  .optional();
export type Args = z.output<typeof args>;

const keyReference = z.object({ name: text, key: z.string(), optional: flag }).optional();
const environment = z
  .array(
    z.object({
      name: z.string(),
      value: text,
      valueFrom: z
        .object({
          configMapKeyRef: keyReference,
          secretKeyRef: keyReference,
          fieldRef: z.object({ apiVersion: text, fieldPath: z.string() }).optional(),
          fileKeyRef: z
            .object({ volumeName: z.string(), path: z.string(), key: z.string(), optional: flag })
            .optional(),
          resourceFieldRef: z
            .object({
              containerName: text,
              resource: z.string(),
              divisor: z.union([z.int(), z.string()]).optional(),
            })
            .optional(),
        })
        .optional(),
    }),
  )
  .optional();

const image = { imageRepository: text, imageTag: text };

const component = z.object({
  extraArgs: args,
  extraEnvs: environment,
  extraVolumes: z
    .array(
      z.object({
        name: z.string(),
        hostPath: z.string(),
        mountPath: z.string(),
        readOnly: flag,
        pathType: text,
      }),
    )
    .optional(),
});

const etcd = z
  .object({
    local: z
      .object({
        ...image,
        dataDir: text,
        extraArgs: args,
        extraEnvs: environment,
        serverCertSANs: texts,
        peerCertSANs: texts,
      })
      .optional(),
    external: z
      .object({
        endpoints: z.array(z.string()).min(1),
        caFile: z.string(),
        certFile: z.string(),
        keyFile: z.string(),
      })
      .optional(),
  })
  .meta(rule('!has(self.local) || !has(self.external)', 'etcd is either local or external, not both'));

export const clusterConfiguration = z.object({
  controlPlaneEndpoint: z.string().describe("By default the Cluster's.").optional(),
  apiServer: component.extend({ certSANs: texts }).optional(),
  controllerManager: component.optional(),
  scheduler: component.optional(),
  etcd: etcd.optional(),
  dns: z.object(image).optional(),
  certificatesDir: text,
  imageRepository: text,
  featureGates: z.record(z.string(), z.boolean()).optional(),
  certificateValidityPeriodDays: z.int().min(1).max(1095).describe('By default 365.').optional(),
  caCertificateValidityPeriodDays: z.int().min(1).max(36_500).describe('By default 3650.').optional(),
  encryptionAlgorithm: z
    .enum(['ECDSA-P256', 'ECDSA-P384', 'RSA-2048', 'RSA-3072', 'RSA-4096'])
    .describe('The type of every key that is made for the cluster.')
    .optional(),
});
export type ClusterConfiguration = z.output<typeof clusterConfiguration>;

const localAPIEndpoint = z.object({ advertiseAddress: text, bindPort: port }).optional();

const ofEveryNode = {
  nodeRegistration: z
    .object({
      name: text,
      criSocket: text,
      taints: z
        .array(z.object({ key: z.string(), value: text, effect: z.string(), timeAdded: time.optional() }))
        .describe('If absent, a control plane gets its usual taint. An empty list means none.')
        .optional(),
      kubeletExtraArgs: args,
      ignorePreflightErrors: texts,
      imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
      imagePullSerial: flag,
    })
    .optional(),
  skipPhases: texts,
  patches: z.object({ directory: text }).optional(),
  timeouts: z
    .object({
      controlPlaneComponentHealthCheckSeconds: count.optional(),
      kubeletHealthCheckSeconds: count.optional(),
      kubernetesAPICallSeconds: count.optional(),
      etcdAPICallSeconds: count.optional(),
      tlsBootstrapSeconds: count.optional(),
      discoverySeconds: count.optional(),
    })
    .optional(),
};

export const initConfiguration = z.object({
  ...ofEveryNode,
  localAPIEndpoint,
  bootstrapTokens: z
    .array(
      z.object({
        token: z.string(),
        description: text,
        ttlSeconds: count.optional(),
        expires: time.optional(),
        usages: texts,
        groups: texts,
      }),
    )
    .max(100)
    .optional(),
});
export type InitConfiguration = z.output<typeof initConfiguration>;

const discoveryKubeconfig = z.object({
  cluster: z
    .object({
      server: text,
      tlsServerName: text,
      insecureSkipTLSVerify: flag,
      certificateAuthorityData: text,
      proxyURL: text,
    })
    .optional(),
  user: z.object({
    authProvider: z.object({ name: z.string(), config: stringMap.optional() }).optional(),
    exec: z
      .object({
        apiVersion: text,
        command: z.string(),
        args: texts,
        env: z.array(z.object({ name: z.string(), value: z.string() })).optional(),
        provideClusterInfo: flag,
      })
      .optional(),
  }),
});

export const joinConfiguration = z.object({
  ...ofEveryNode,
  caCertPath: text,
  controlPlane: z.object({ localAPIEndpoint }).optional(),
  discovery: z
    .object({
      bootstrapToken: z
        .object({
          token: z.string().describe('By default a new one, which lasts until the Node joins.').optional(),
          apiServerEndpoint: text,
          caCertHashes: texts,
          unsafeSkipCAVerification: flag,
        })
        .optional(),
      file: z.object({ kubeConfigPath: z.string(), kubeConfig: discoveryKubeconfig.optional() }).optional(),
      tlsBootstrapToken: text,
    })
    .optional(),
});
export type JoinConfiguration = z.output<typeof joinConfiguration>;
