import { describeObject } from '../kube/object.ts';
import { Apis } from './apis.ts';
import { forEachDocument, inOrderOfDeleting, notServed, reportFailure, reportOutcome } from './documents.ts';
import { readInput } from './input.ts';
import type { FileOptions } from './options.ts';
import { outputFormat } from './output.ts';
import { route } from './route.ts';

export async function remove(options: FileOptions & { ignoreNotFound?: boolean }): Promise<void> {
  outputFormat(options.output, ['name']);
  const manifests = await readInput(options);
  const { routed, unserved } = await route(manifests, new Apis(options), options);
  for (const manifest of options.ignoreNotFound ? [] : unserved) {
    reportFailure(manifest, notServed(manifest, options));
  }

  await forEachDocument(inOrderOfDeleting(routed), async (document) => {
    const { client, object, api } = document;
    const isServed = await client.discovery.find(object);
    if (isServed && (await client.delete(object, object.metadata, { dryRun: options.dryRun }))) {
      reportOutcome(document, 'deleted', options);
    } else if (!options.ignoreNotFound) {
      reportFailure(document, `there is no ${describeObject(object)} on the ${api} API`);
    }
  });
}
