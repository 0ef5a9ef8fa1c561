import { availableParallelism } from 'node:os';
import type { ServerOptions } from '../policy/server/serve.ts';
import type { PolicyFlags } from './policy-flags.ts';

// The main thread can feed no more than these.
const MOST_WORKERS = 4;
const MEMORY_MIB = { least: 32, most: 4096 };

/** Kubewarden's variables that ask for something which this server does not do. */
const REFUSED = {
  KUBEWARDEN_SIGSTORE_TRUST_CONFIG_PATH: 'sigstoreTrustConfig, which is for keyless signatures,',
  KUBEWARDEN_DISABLE_TIMEOUT_PROTECTION: 'Running policies without a deadline',
};

export function serverOptions(flags: PolicyFlags): Omit<ServerOptions, 'host' | 'findConfig'> {
  const { certFile: certificatePath, keyFile: keyPath, clientCaFile, policyMemory } = flags;
  for (const [variable, what] of Object.entries(REFUSED)) {
    if (!['', 'false'].includes(process.env[variable] ?? '')) {
      throw new Error(`${what} is not supported by Fleetkeel yet (${variable})`);
    }
  }
  if (!certificatePath !== !keyPath || (clientCaFile && !keyPath)) {
    throw new Error('--cert-file and --key-file go together, and --client-ca-file needs both');
  }
  if (policyMemory < MEMORY_MIB.least || policyMemory > MEMORY_MIB.most) {
    throw new Error(`--policy-memory must be between ${MEMORY_MIB.least} and ${MEMORY_MIB.most}`);
  }
  return {
    policiesPath: flags.policies,
    downloadFolder: flags.policiesDownloadDir,
    sourcesPath: flags.sourcesPath,
    verificationPath: flags.verificationPath,
    dockerFolder: flags.dockerConfigJsonPath,
    port: flags.port,
    tls:
      certificatePath && keyPath
        ? { certificatePath, keyPath, clientCaPaths: clientCaFile?.split(',') ?? [] }
        : undefined,
    size: flags.workers ?? Math.min(availableParallelism(), MOST_WORKERS),
    timeoutSeconds: flags.policyTimeout,
    memoryBytes: policyMemory * 2 ** 20,
    acceptedNamespace: flags.alwaysAcceptAdmissionReviewsOnNamespace,
  };
}
