import type { Container } from 'kubernetes-types/core/v1.js';
import { isRecord, valueAt } from '../../kube/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { ImageOverride } from './config-file.ts';

type Overrides = Record<string, ImageOverride>;

/** Applies `all`, then `<component>`, then `<component>/<image name>`, field by field. */
export function overrideImage(image: string, component: string, overrides: Overrides): string {
  const [, repository, name = '', tag, digest] =
    /^(?:([^@]*)\/)?([^/:@]+)(?::([^/@]+))?(?:@(.+))?$/.exec(image) ?? [];
  if (!name) return image;
  const chosen = (field: keyof ImageOverride): string | undefined =>
    [`${component}/${name}`, component, 'all'].map((key) => overrides[key]?.[field]).find(Boolean);
  const path = [chosen('repository')?.replace(/\/$/, '') ?? repository, chosen('name') ?? name];
  const newTag = chosen('tag') ?? tag;
  // A digest wins over a tag, so keeping it would undo the override without a word.
  const pin = digest && newTag === tag ? `@${digest}` : '';
  return `${path.filter(Boolean).join('/')}${newTag ? `:${newTag}` : ''}${pin}`;
}

export function withImages<T extends KubeObject>(object: T, component: string, overrides: Overrides): T {
  if (containersOf(object).length === 0) return object;
  const copy = structuredClone(object);
  for (const container of containersOf(copy)) {
    container.image = overrideImage(container.image, component, overrides);
  }
  return copy;
}

export function imagesOf(objects: KubeObject[]): string[] {
  return [...new Set(objects.flatMap(containersOf).map(({ image }) => image))].toSorted();
}

function containersOf(object: KubeObject): (Container & { image: string })[] {
  const workload = object.kind === 'CronJob' ? valueAt(object, 'spec', 'jobTemplate') : object;
  const pod = object.kind === 'Pod' ? object : valueAt(workload, 'spec', 'template');
  return ['initContainers', 'containers']
    .flatMap((field) => valueAt(pod, 'spec', field))
    .filter(
      (item): item is Container & { image: string } => isRecord(item) && typeof item.image === 'string',
    );
}
