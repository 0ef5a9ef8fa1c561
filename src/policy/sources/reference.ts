/** A place in a registry. */
export interface ImageReference {
  /** With its port, if it has one. */
  registry: string;
  repository: string;
  tag: string;
  digest: string | undefined;
}

const REFERENCE =
  /^(?:([a-zA-Z\d.-]*[.:][a-zA-Z\d.:-]+|localhost|\[[\da-fA-F:]+\](?::\d+)?)\/)?([a-z\d][a-z\d._/-]{0,254})(?::(\w[\w.-]{0,127}))?(?:@(sha256:[\da-f]{64}|sha512:[\da-f]{128}))?$/;
const CEL_POLICY = /^(registry:\/\/)?[^/]+\/([^/]+\/)*kubewarden\/policies\/cel-policy([:@][^/]*)?$/;

/** As a container runtime reads it: `web` is `docker.io/library/web:latest`. */
export function parseReference(text: string): ImageReference {
  const [, registry = 'docker.io', path, tag = 'latest', digest] = REFERENCE.exec(text) ?? [];
  if (!path || path.split('/').some((part) => !/^[a-z\d]/.test(part))) {
    throw new Error(`${JSON.stringify(text)} is no reference such as registry.example.com/team/policy:v1`);
  }
  const repository = registry === 'docker.io' && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, tag, digest };
}

/** Whether this names Kubewarden's CEL policy, of any version and in any registry. */
export function isCelPolicy(module: string): boolean {
  return CEL_POLICY.test(module);
}
