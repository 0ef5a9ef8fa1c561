import { z } from 'zod';
import { INPUT_LIMIT_BYTES } from '../../kube/input.ts';
import type { GitHubApi } from './github-api.ts';
import { isFileName, type ReleaseStore } from './release-store.ts';
import { textFile } from './text-file.ts';
import { isVersion } from './versions.ts';

const Release = z.object({
  tag_name: z.string(),
  draft: z.boolean(),
  assets: z.array(z.object({ id: z.int(), name: z.string(), size: z.number(), state: z.string() })),
});
type Release = z.output<typeof Release>;

// Both clusterctl's spelling and the one of a browser's download link.
const RELEASE_PATH = /^\/([\w-]+\/[\w.-]+)\/releases\/(?:download\/)?([^/]+)\/(?:download\/)?([^/]+)$/;

/**
 * The releases around `https://github.com/<owner>/<repository>/releases/<tag or latest>/<file>`, or undefined
 * for another URL. Versions come from releases and never from tags, so a tag that has no release does no harm.
 */
export function gitHubStore(url: URL, api: GitHubApi): ReleaseStore | undefined {
  const [, repository, named = '', mainFile = ''] =
    RELEASE_PATH.exec(url.pathname.replace(/%2B/gi, '+')) ?? [];
  const isUsable = (named === 'latest' || isVersion(named)) && isFileName(mainFile);
  if (!isUsable || !api.serves(url.hostname)) return undefined;
  const name = `${url.host}/${repository}`;
  const path = `repos/${repository}/releases`;
  const releases = new Map<string, Release | undefined>();
  let listing: Promise<string[]> | undefined;

  function parse(answer: unknown): Release {
    const { data } = Release.safeParse(answer);
    if (data) return data;
    throw new Error(`Cannot read the releases of ${name}: the answer is not GitHub's; check GITHUB_API_URL`);
  }

  async function list(): Promise<string[]> {
    const answers = await api.list(path);
    if (!answers) throw new Error(`There is no repository ${name}; if it is private, set GITHUB_TOKEN`);
    const published = answers.map(parse).filter((release) => !release.draft && isVersion(release.tag_name));
    for (const release of published) releases.set(release.tag_name, release);
    return published.filter((release) => assetOf(release, mainFile)).map((release) => release.tag_name);
  }

  return {
    name,
    mainFile,
    pinned: named === 'latest' ? undefined : named,
    versions: () => (listing ??= list()),
    async find(version, file) {
      if (!releases.has(version)) {
        const answer = await api.json(`${path}/tags/${encodeURIComponent(version)}`);
        releases.set(version, answer === undefined ? undefined : parse(answer));
      }
      const asset = assetOf(releases.get(version), file);
      if (!asset) return undefined;
      const source = `${name}/releases/${version}/${file}`;
      if (asset.size > INPUT_LIMIT_BYTES) throw new Error(`Cannot get ${source}: it is larger than 64 MiB`);
      const bytes = await api.bytes(`${path}/assets/${asset.id}`, 'application/octet-stream');
      if (bytes && bytes.length !== asset.size) {
        throw new Error(`Cannot get ${source}: ${bytes.length} bytes came, not ${asset.size}; try again`);
      }
      return bytes && textFile(bytes, source);
    },
  };
}

function assetOf(release: Release | undefined, file: string): Release['assets'][number] | undefined {
  return release?.assets.find(({ name, state }) => name === file && state === 'uploaded');
}
