// The grammar of github.com/distribution/reference, without digests: an image that is being built has none yet.
const REGISTRY = /^[a-z\d]([a-z\d.-]*[a-z\d])?(:\d+)?$/i;
const PATH_PART = /^[a-z\d]+(([._]|__|-+)[a-z\d]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const LONGEST_NAME = 255;

/** A name as the kubelet asks for it: `web` is `docker.io/library/web:latest`. */
export function parseImageName(text: string): { name: string; tag: string } {
  const [, repository = text, tag = 'latest'] = /^(.*):([^/:]*)$/.exec(text) ?? [];
  const [first = '', ...rest] = repository.split('/');
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [registry, path] = hasRegistry ? [first, rest] : ['docker.io', [first, ...rest]];
  const isValid =
    repository.length <= LONGEST_NAME &&
    REGISTRY.test(registry) &&
    path.every((part) => PATH_PART.test(part)) &&
    TAG.test(tag);
  if (!isValid) {
    throw new Error(
      `"${text}" cannot name an image; use a lower-case name with a tag, such as registry.example.com/team/fleetkeel:1.0`,
    );
  }
  if (registry === 'docker.io' && path.length === 1) path.unshift('library');
  return { name: `${[registry, ...path].join('/')}:${tag}`, tag };
}
