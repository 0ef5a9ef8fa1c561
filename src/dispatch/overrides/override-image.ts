import type { ImageOverrider } from '../../api/policy/override-policy.ts';

// The first part of a name is a registry only if it looks like a host.
const IMAGE = /^(?:(localhost|[^/]*[.:][^/]*)\/)?([^:@]+)(?::([^:@]+))?(?:@(.+))?$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[A-Za-z][\w+.-]*:[\dA-Fa-f]{32,}$/;

/** An image with one component changed. `add` appends to it. A digest stays unless the tag is what changes. */
export function overrideImage(image: string, { component, operator, value = '' }: ImageOverrider): string {
  const [, registry = '', repository, tag = '', digest = ''] = IMAGE.exec(image) ?? [];
  if (repository === undefined) throw new Error('what it finds is not an image');
  const parts = { Registry: registry, Repository: repository, Tag: tag || digest };
  parts[component] = { add: parts[component] + value, replace: value, remove: '' }[operator];

  if (parts.Repository === '') throw new Error('an image would be left without a repository');
  const name = parts.Registry ? `${parts.Registry}/${parts.Repository}` : parts.Repository;
  if (component !== 'Tag') return name + (tag && `:${tag}`) + (digest && `@${digest}`);
  if (operator === 'remove') return name;
  if (DIGEST.test(parts.Tag)) return `${name}@${parts.Tag}`;
  if (TAG.test(parts.Tag)) return `${name}:${parts.Tag}`;
  throw new Error('the result is neither a tag nor a digest');
}
