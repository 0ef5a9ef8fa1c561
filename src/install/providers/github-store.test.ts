import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { REPOSITORY, startGitHub } from '../../../test/support/provider-github.ts';
import { listener, metadataOf, workshop } from '../../../test/support/provider-releases.ts';
import { eventually, ManualClock } from '../../testing/index.ts';
import { CONTRACTS } from './contracts.ts';
import { GitHubApi } from './github-api.ts';
import { chooseRelease } from './releases.ts';
import { openRepository, providerRepository } from './repository.ts';
import { parseProvider } from './request.ts';
import { readTemplateAt } from './template-sources.ts';

const metadata = metadataOf({ '1.0': 'v1beta2', '1.9': 'v1beta2', '1.10': 'v1beta2', '2.0': 'v1beta2' });
const files = { 'c.yaml': 'components', 'metadata.yaml': metadata };

async function open(tags, options, variables = {}) {
  const github = await startGitHub(tags, options);
  const config = workshop().config({ ...github.env, ...variables });
  return { github, config, repository: openRepository(config, 'addon-a', github.url('c.yaml'), listener()) };
}

describe('a GitHub repository', () => {
  test('finds the latest on any page, past drafts, bare tags, other tags and missing assets', async () => {
    const { repository, github } = await open(
      {
        'v2.0.4': files,
        'v2.0.3': null,
        'v2.0.2': { 'metadata.yaml': metadata },
        'v2.0.1': { 'c.yaml': 'components' },
        'chart-3.0.0': files,
        'v2.0.0-rc.1': files,
        'v1.9.0': files,
        'v1.10.0': files,
      },
      { drafts: ['v2.0.4'] },
    );
    const progress = listener();
    expect(await chooseRelease(repository, undefined, CONTRACTS, progress)).toEqual({
      version: 'v1.10.0',
      contract: 'v1beta2',
    });
    expect(progress.messages).toEqual(['Ignoring addon-a v2.0.1, which has no metadata.yaml']);
    expect(github.api.requests.filter(({ path }) => path.includes('/releases?'))).toHaveLength(4);
  });

  test('says which release or asset is missing', async () => {
    const { repository, config, github } = await open({ 'v1.0.0': files, 'v1.0.1': null });
    await expect(repository.read('v1.0.1', 'c.yaml')).rejects.toThrow(
      'has no release v1.0.1 with c.yaml; the newest are v1.0.0',
    );
    await expect(repository.read('v1.0.0', 'x.yaml')).rejects.toThrow('addon-a v1.0.0 has no x.yaml');
    const other = openRepository(config, 'addon-a', github.url('c.yaml').replace('acme', 'none'), listener());
    await expect(other.versions()).rejects.toThrow('There is no repository github.com/none/provider');
  });

  test('a well-known name is looked for in its own repository', async () => {
    const { config, github } = await open({});
    const docker = providerRepository(config, parseProvider('InfrastructureProvider', 'docker'), listener());
    await expect(docker.versions()).rejects.toThrow('There is no repository');
    expect(docker.mainFile).toBe('infrastructure-components-development.yaml');
    expect(github.api.requests[0].path).toBe(
      '/api/v3/repos/kubernetes-sigs/cluster-api/releases?per_page=100',
    );
  });

  test('the token goes to the API and follows no redirect away from it', async () => {
    const { repository, github } = await open({ 'v1.0.0': files }, {}, { GITHUB_TOKEN: 'sesame' });
    github.answerNext(301, { location: `${REPOSITORY}/releases/tags/v1.0.0` });
    expect((await repository.read('v1.0.0', 'c.yaml')).text).toBe('components');
    expect(github.api.requests.map(({ authorization }) => authorization)).toEqual(
      Array(3).fill('Bearer sesame'),
    );
    expect(github.storage.requests).toEqual([{ path: '/0?signature=secret', authorization: undefined }]);

    github.answerNext(200, { link: `<${github.storage.origin}/1>; rel="next"` }, '[]');
    await expect(repository.versions()).rejects.toThrow('the next page is not on the API server');
    expect(github.storage.requests).toHaveLength(1);
  });

  test('is reached through the proxy that the environment names', async () => {
    const proxy = createServer().on('connect', (_request, socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'));
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      vi.unstubAllEnvs();
      proxy.close();
    });
    vi.stubEnv('https_proxy', `http://127.0.0.1:${proxy.address().port}`).stubEnv('no_proxy', 'none');
    const { repository } = await open({}, {}, { GITHUB_API_URL: 'https://github.invalid' });
    await expect(repository.versions()).rejects.toThrow(/the proxy 127.0.0.1:\d+ answered HTTP 407/);
  });

  test('an asset that is too large, or not whole, is refused', async () => {
    const { repository, github } = await open({ 'v1.0.0': files });
    github.releases[0].assets[0].size = 2 ** 30;
    github.releases[0].assets[1].size += 1;
    await expect(repository.read('v1.0.0', 'c.yaml')).rejects.toThrow('larger than 64 MiB');
    expect(github.storage.requests).toEqual([]);
    await expect(repository.read('v1.0.0', 'metadata.yaml')).rejects.toThrow('bytes came, not');
  });

  test.each([
    [401, {}, '{}', 'HTTP 401; check GITHUB_TOKEN'],
    [403, { 'x-ratelimit-remaining': '59' }, '{}', 'HTTP 403; check GITHUB_TOKEN'],
    [502, {}, '', 'HTTP 502; try again later'],
    [200, {}, '<html>', 'the answer is not JSON'],
    [200, {}, '{"a":1}', "the answer is not GitHub's"],
    [302, { location: 'file:///nonexistent' }, '', 'redirects to an insecure address'],
    [
      403,
      { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '4102444800' },
      '{}',
      /rate limit is used up until 2100-01-01T.*set GITHUB_TOKEN/,
    ],
  ])('an answer of %i %j %s is explained', async (status, headers, body, message) => {
    const { repository, github } = await open({});
    github.answerNext(status, headers, body);
    await expect(repository.versions()).rejects.toThrow(message);
  });

  test('a template comes from a file or an asset on GitHub, and from no other site', async () => {
    const contents = { 'main:templates/a.yaml': 'from the tree' };
    const { config, github } = await open({ 'v1.0.0': files }, { contents });
    const read = async (url) => (await readTemplateAt(url, config, listener())).text;
    expect(await read('https://github.com/acme/provider/blob/main/templates/a.yaml')).toBe('from the tree');
    expect(await read(github.url('c.yaml', 'download/v1.0.0'))).toBe('components');
    expect(await read(github.url('c.yaml', 'latest/download'))).toBe('components');
    await expect(read('https://github.com/acme/provider/blob/main/b.yaml')).rejects.toThrow(
      'There is no https://',
    );
    await expect(read(`${github.storage.origin}/a.yaml`)).rejects.toThrow(
      'only files and release assets on GitHub',
    );
  });
});

describe('waiting for GitHub', () => {
  async function start() {
    const github = await startGitHub({ 'v1.0.0': files });
    const clock = new ManualClock();
    const stop = new AbortController();
    const progress = listener({ signal: stop.signal });
    const api = new GitHubApi((name) => github.env[name], progress, clock);
    const waits = (count) => eventually(() => progress.messages.length === count);
    return { github, clock, stop, progress, waits, list: () => api.list('repos/acme/provider/releases') };
  }

  test.each([
    [
      403,
      (now) => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': Math.floor(now / 1000) + 20 }),
      '{}',
      20,
    ],
    [403, () => ({ 'retry-after': '7' }), '{}', 7],
    [403, () => ({}), '{"message":"You have exceeded a secondary rate limit."}', 60],
    [429, () => ({}), '{}', 60],
  ])('a short rate limit is waited out (%#)', async (status, headers, body, seconds) => {
    const { github, clock, progress, waits, list } = await start();
    github.answerNext(status, headers(clock.now()), body);
    const listing = list();
    await waits(1);
    await clock.advance(seconds * 1000);
    expect(await listing).toHaveLength(1);
    expect(progress.messages).toEqual([`Waiting ${seconds} s for GitHub's rate limit`]);
  });

  test('a limit that keeps coming back ends in an error', async () => {
    const { github, list } = await start();
    for (let count = 0; count < 3; count++) github.answerNext(429, { 'retry-after': '0' });
    const api = new GitHubApi((name) => github.env[name], listener());
    await expect(api.list('repos/acme/provider/releases')).rejects.toThrow('rate limit is used up');
    expect(await list()).toHaveLength(1);
  });

  test('silence, endless pages and endless redirects end too', async () => {
    const { github, clock, list } = await start();
    github.answerNext();
    const silent = list().catch((error) => error.message);
    await eventually(() => github.api.requests.length === 1);
    await clock.advance(120_000);
    expect(await silent).toContain('no whole answer came in 120 s');

    for (let count = 0; count < 30; count++) github.answerNext(200, { link: '<?again>; rel="next"' }, '[]');
    await expect(list()).rejects.toThrow('more than 30 pages');
    for (let count = 0; count < 6; count++) github.answerNext(302, { location: '?again' });
    await expect(list()).rejects.toThrow('redirects more than 5 times');
  });

  test('a wait ends when the caller gives up', async () => {
    const { github, stop, waits, list } = await start();
    github.answerNext(429);
    const listing = list();
    await waits(1);
    stop.abort(new Error('interrupted'));
    await expect(listing).rejects.toThrow('interrupted');
  });
});
