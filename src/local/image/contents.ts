import { list, type ReadEntry } from 'tar';
import { z } from 'zod';

const LARGEST_INDEX = 4 * 1024 * 1024;
const ociIndex = z.object({
  manifests: z.array(z.object({ annotations: z.record(z.string(), z.string()).optional() })),
});
const dockerIndex = z.array(z.object({ RepoTags: z.array(z.string()).nullish() }));

/** The names that containerd gives the images of an OCI or `docker save` archive. Nothing is extracted. */
export async function imageNamesIn(file: string): Promise<string[]> {
  const indexes = new Map<string, Buffer[]>();
  function collect(entry: ReadEntry): void {
    const path = entry.path.replace(/^\.\//, '');
    if (!['index.json', 'manifest.json'].includes(path) || entry.size > LARGEST_INDEX) return;
    const chunks: Buffer[] = [];
    indexes.set(path, chunks);
    entry.on('data', (chunk) => chunks.push(chunk));
  }
  await list({ file, strict: true, onReadEntry: collect }).catch((cause: unknown) => {
    throw new Error('it is not a tar archive, or is cut short', { cause });
  });

  const [oci, docker] = [indexes.get('index.json'), indexes.get('manifest.json')];
  if (!oci && !docker) throw new Error('it holds neither an index.json nor a manifest.json');
  const names = oci
    ? parse(oci, ociIndex).manifests.flatMap(({ annotations }) => nameIn(annotations) ?? [])
    : parse(docker ?? [], dockerIndex).flatMap(({ RepoTags }) => RepoTags ?? []);
  if (names.length === 0) throw new Error('its image has no name, so no pod could ask for it');
  return [...new Set(names)];
}

/** OCI's own annotation may be a bare tag, which names nothing. */
function nameIn(annotations: Record<string, string> = {}): string | undefined {
  const reference = annotations['org.opencontainers.image.ref.name'];
  return annotations['io.containerd.image.name'] ?? (/[/:]/.test(reference ?? '') ? reference : undefined);
}

function parse<T>(chunks: Buffer[], schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(Buffer.concat(chunks).toString()));
  } catch (cause) {
    throw new Error('its list of images is damaged', { cause });
  }
}
