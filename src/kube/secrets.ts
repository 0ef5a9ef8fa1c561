import type { ClusterConfig } from './config.ts';
import { ConfigError } from './errors.ts';
import type { Secret } from './kinds.ts';
import { parseKubeconfig } from './kubeconfig.ts';
import { keyOf } from './object.ts';

/** One value of a Secret, or undefined if it is missing or empty. */
export function secretText(secret: Secret | undefined, key: string): string | undefined {
  return Buffer.from(secret?.data?.[key] ?? '', 'base64').toString() || undefined;
}

/** The certificate and key of a TLS Secret, if it has both. */
export function pairIn(secret: Secret | undefined): { certificate: string; key: string } | undefined {
  const [certificate, key] = [secretText(secret, 'tls.crt'), secretText(secret, 'tls.key')];
  return certificate && key ? { certificate, key } : undefined;
}

/** A Secret's `data` for these values, less the empty ones. */
export function toSecretData(values: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, text]) =>
      text ? [[key, Buffer.from(text).toString('base64')]] : [],
    ),
  );
}

/** The kubeconfig under the key `value`. Whoever wrote it must not get to read our files or run programs here. */
export function configInSecret(secret: Secret): ClusterConfig {
  const source = `the Secret ${keyOf(secret.metadata)}`;
  const text = secretText(secret, 'value');
  if (!text) throw new ConfigError(`There is no kubeconfig under the key "value" in ${source}`);
  return parseKubeconfig(text, source, { selfContained: true }).config();
}
