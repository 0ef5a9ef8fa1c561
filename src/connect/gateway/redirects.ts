/** Where a hop's paths are for the caller. */
export interface Mount {
  /** What the caller puts in front of them. */
  prefix: string;
  /** The scheme and host by which the hop may name itself, such as `https://web.shop.svc`. */
  site?: string;
}

const HERE = 'https://hop.invalid';

/** A `Location` in the answer to `path`, as a path under the mount; undefined if it leads anywhere else. */
export function relocate(location: string, path: string, { prefix, site }: Mount): string | undefined {
  const text = Buffer.from(location, 'latin1').toString();
  if (!URL.canParse(text, HERE + path)) return undefined;
  // Resolved before the prefix is added, so that no ".." can climb out of that.
  const { origin, protocol, hostname, pathname, search, hash } = new URL(text, HERE + path);
  const isOwn = origin === HERE || `${protocol}//${hostname}` === site;
  return isOwn && pathname.startsWith('/') ? prefix + pathname + search + hash : undefined;
}
