import type { Client } from '../kube/client.ts';
import { unlessNotFound } from '../kube/errors.ts';
import type { KubeObject } from '../kube/object.ts';

export function hasFinalizer(object: KubeObject, finalizer: string): boolean {
  return object.metadata.finalizers?.includes(finalizer) ?? false;
}

/** Gives the object as it now is, or undefined if it is gone. */
export function addFinalizer<T extends KubeObject>(
  client: Client,
  object: T,
  finalizer: string,
): Promise<T | undefined> {
  return writeFinalizers(client, object, [...(object.metadata.finalizers ?? []), finalizer]);
}

export async function removeFinalizer(client: Client, object: KubeObject, finalizer: string): Promise<void> {
  await writeFinalizers(
    client,
    object,
    object.metadata.finalizers?.filter((other) => other !== finalizer) ?? [],
  );
}

/** The list is replaced whole, so the write is conditional: otherwise it could undo another controller's. */
function writeFinalizers<T extends KubeObject>(
  client: Client,
  object: T,
  finalizers: string[],
): Promise<T | undefined> {
  const metadata = { finalizers, resourceVersion: object.metadata.resourceVersion };
  return unlessNotFound(client.patch<T>(object, object.metadata, { metadata }));
}
