import { ANNOTATIONS } from '../../api/add-on/keys.ts';
import type { ManagedProxyConfiguration } from '../../api/add-on/proxy-configuration.ts';
import { DEFAULT_IMAGE } from '../../api/package.ts';

// It could not run our roles, and a manifest that was written for upstream has to name it.
const UPSTREAM_IMAGE = /(^|\/)open-cluster-management\/cluster-proxy([:@][^/]*)?$/;

export function imageOf(
  { metadata, spec }: ManagedProxyConfiguration,
  part: 'proxyServer' | 'proxyAgent',
): string {
  const { image } = spec[part];
  return image && !UPSTREAM_IMAGE.test(image)
    ? image
    : (metadata.annotations?.[ANNOTATIONS.image] ?? DEFAULT_IMAGE);
}
