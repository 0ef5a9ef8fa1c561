import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

export const REPOSITORY = '/api/v3/repos/acme/provider';

async function listen(handle) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ path: request.url, authorization: request.headers.authorization });
    handle(new URL(request.url, origin), request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(() => server.close().closeAllConnections());
  return { origin, requests };
}

/**
 * The documented parts of GitHub's REST API that releases need, on loopback, for `acme/provider`. Each tag maps
 * to its assets, or to null if it has no release. As on GitHub, assets come from another origin.
 */
export async function startGitHub(tags, { drafts = [], contents = {}, pageSize = 2 } = {}) {
  const blobs = [];
  const releases = Object.entries(tags)
    .filter(([, files]) => files)
    .map(([tag, files]) => ({
      tag_name: tag,
      draft: drafts.includes(tag),
      prerelease: tag.includes('-'),
      assets: Object.entries(files).map(([name, text]) => ({
        id: blobs.push(text) - 1,
        name,
        size: Buffer.byteLength(text),
        state: 'uploaded',
      })),
    }));
  const planned = [];
  const storage = await listen((url, _request, response) => response.end(blobs[url.pathname.slice(1)]));
  const api = await listen((url, request, response) => {
    const json = (body, headers = {}) =>
      response.writeHead(body ? 200 : 404, headers).end(JSON.stringify(body ?? { message: 'Not Found' }));
    if (planned.length > 0) return planned.shift()(response);
    if (!request.headers['user-agent']) return response.writeHead(403).end();
    const path = url.pathname.startsWith(REPOSITORY)
      ? decodeURIComponent(url.pathname.slice(REPOSITORY.length))
      : '';
    const [, route, rest] = /^\/(releases\/tags|releases\/assets|releases|contents)\/?(.*)$/.exec(path) ?? [];
    switch (route) {
      case 'releases': {
        const page = Number(url.searchParams.get('page') ?? 1);
        const last = Math.ceil(releases.length / pageSize);
        const link = (number, rel) => `<${api.origin}${url.pathname}?page=${number}>; rel="${rel}"`;
        const links = [
          page > 1 && link(page - 1, 'prev'),
          page < last && link(page + 1, 'next'),
          link(last, 'last'),
        ];
        return json(releases.slice((page - 1) * pageSize, page * pageSize), {
          link: links.filter(Boolean).join(', '),
        });
      }
      case 'releases/tags':
        return json(releases.find((release) => release.tag_name === rest && !release.draft));
      case 'releases/assets':
        if (request.headers.accept !== 'application/octet-stream') return json({ id: Number(rest) });
        return response.writeHead(302, { location: `${storage.origin}/${rest}?signature=secret` }).end();
      case 'contents': {
        const text = contents[`${url.searchParams.get('ref')}:${rest}`];
        return text && request.headers.accept.includes('.raw') ? response.end(text) : json(undefined);
      }
      default:
        return json(undefined);
    }
  });
  return {
    api,
    storage,
    releases,
    env: { GITHUB_API_URL: `${api.origin}/api/v3` },
    url: (file, version = 'latest') => `https://github.com/acme/provider/releases/${version}/${file}`,
    /** Answers the next request in this way instead. With no status, it never answers. */
    answerNext(status, headers = {}, body = '{}') {
      planned.push((response) => status && response.writeHead(status, headers).end(body));
    },
  };
}
