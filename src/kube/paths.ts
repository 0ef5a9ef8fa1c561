import { apiPath, type ApiResource } from './discovery.ts';
import { keyOf, type ObjectName } from './object.ts';

/** A collection, or with a name one object in it. */
export type Target = Partial<ObjectName> & { subresource?: string | undefined };

/** The target of a call that is about one object. */
export function named({ name, namespace }: ObjectName, { subresource }: Pick<Target, 'subresource'>): Target {
  // Without this, a deletion would reach the collection and take every object in it.
  if (!name) throw new TypeError('The object has no name');
  return { name, namespace, subresource };
}

/** A target's path, and what messages call it. Without a namespace, a collection spans all of them. */
export function locate(
  { apiVersion, kind, plural, namespaced }: ApiResource,
  { name, subresource, ...target }: Target,
  defaultNamespace: string,
): { path: string; subject: string } {
  const namespace = namespaced ? target.namespace || (name && defaultNamespace) : undefined;
  const segments = [...(namespace ? ['namespaces', namespace] : []), plural, name, subresource];
  const rest = segments.filter((segment) => segment !== undefined).map(pathSegment);
  return {
    path: [apiPath(apiVersion), ...rest].join('/'),
    subject: name ? `${kind} ${keyOf({ namespace, name })}` : kind,
  };
}

function pathSegment(text: string): string {
  if (/^\.{0,2}$|[/%]/.test(text)) throw new TypeError(`${JSON.stringify(text)} cannot be a Kubernetes name`);
  return encodeURIComponent(text);
}
