import { succeeds, type Library } from './library.ts';

// By Go's rules, which unlike a browser's keep the host and the port as they were written.
const ABSOLUTE =
  /^(?:([a-zA-Z][a-zA-Z\d+.-]*):)?(?:\/\/(?:[^/?#]*@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#.*)?$/;
const HOST = /^(\[[^\]]*\]|[^\s\\^`{|}]*?)(?::(\d*))?$/;

class Url {
  readonly #text: string;
  readonly parts: Record<'scheme' | 'host' | 'hostname' | 'port' | 'path' | 'query', string>;

  constructor(text: string) {
    const [whole, scheme = '', host = '', path = '', query = ''] = ABSOLUTE.exec(text) ?? [];
    const [, name, port = ''] = HOST.exec(host) ?? [];
    const hasBadPort = name?.includes(':') && !name.startsWith('[') && !/:\d*$/.test(host);
    const isValid =
      whole && (scheme || text.startsWith('/')) && !/\p{Cc}/u.test(text) && !/%(?![\da-f]{2})/i.test(path);
    if (!isValid || name === undefined || hasBadPort) {
      throw new TypeError(`${JSON.stringify(text)} is neither an absolute URL nor an absolute path`);
    }
    this.#text = text;
    const hostname = name.replace(/^\[(.*)\]$/, '$1');
    this.parts = {
      scheme: scheme.toLowerCase(),
      host,
      hostname,
      port,
      path: path.startsWith('/') ? path : '',
      query,
    };
  }

  toString(): string {
    return this.#text;
  }
}

const url = (text: string): Url => new Url(text);

export const URLS: Library = {
  types: { URL: Url },
  functions: {
    'url(string): URL': url,
    'isURL(string): bool': succeeds(url),
    'URL.getScheme(): string': ({ parts }: Url) => parts.scheme,
    'URL.getHost(): string': ({ parts }: Url) => parts.host,
    'URL.getHostname(): string': ({ parts }: Url) => parts.hostname,
    'URL.getPort(): string': ({ parts }: Url) => parts.port,
    'URL.getEscapedPath(): string': ({ parts }: Url) => parts.path.replace(/[^%[\]]+/g, encodeURI),
    'URL.getQuery(): map<string, list<string>>'({ parts }: Url) {
      const query = new URLSearchParams(parts.query);
      return new Map([...query.keys()].map((key) => [key, query.getAll(key)]));
    },
  },
};
