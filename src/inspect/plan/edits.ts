import { randomBytes } from 'node:crypto';
import { redact } from '../../delivery/manifest.ts';
import { isRunKind } from '../../delivery/runs.ts';
import type { Client } from '../../kube/client.ts';
import { ApiError, isNotFound, UnknownKindError } from '../../kube/errors.ts';
import { sameJson, valueAt, without } from '../../kube/json.ts';
import { groupKind, withoutServerMetadata, type UntypedObject } from '../../kube/object.ts';
import { deployerOf, mergedOver, withHelmKeys } from './deployer.ts';

/** One object before and after. It is new without `before`, and deleted without `after`. */
export interface Edit {
  before: UntypedObject | undefined;
  after: UntypedObject | undefined;
}

/** What an API would make of one document: an edit, nothing, or a refusal. */
export type Trial = { edit?: Edit; note?: string } | { refusal: string };

export interface TrialOptions {
  fieldManager?: string | undefined;
  /** The namespaces that the same input creates. */
  namespaces: ReadonlySet<string>;
  /** The groups and kinds whose CRDs it changes. */
  redefined: ReadonlySet<string>;
}

const DRY_RUN = { dryRun: true, fieldValidation: 'Strict' } as const;

/** Has the API check an object and fill in its defaults, by a dry run. */
export function tryApplying(client: Client, input: UntypedObject, options: TrialOptions): Promise<Trial> {
  return unlessRefused(input, async () => {
    const object = withoutServerMetadata(input);
    const stored = await findStored(client, object);
    const before = stored === 'unserved' ? undefined : stored;
    const { after, note } = await tryStoring(client, object, before, options).then(
      (checked) => ({ after: checked, note: undefined }),
      (error: unknown) => {
        const isOfOldSchema =
          error instanceof ApiError &&
          [400, 422, 500].includes(error.code) &&
          options.redefined.has(groupKind(object));
        if (stored !== 'unserved' && !isOfOldSchema) throw error;
        const merged = mergedOver(
          object,
          before,
          deployerOf(before, options.fieldManager).fields,
        ) as UntypedObject;
        return {
          after: merged,
          note: `The CRD of ${object.kind} is new or changes too, so the API cannot check such objects or fill in their defaults`,
        };
      },
    );
    const [was, is] = [before, after].map(
      (state) => state && without(withoutServerMetadata(state), ['status']),
    );
    return sameJson(was, is) ? {} : { edit: { before, after }, ...(note && { note }) };
  });
}

function tryStoring(
  client: Client,
  object: UntypedObject,
  before: UntypedObject | undefined,
  options: TrialOptions,
): Promise<UntypedObject> {
  if (!before) return tryCreating(client, object, options);
  // Helm deletes a hook and makes it again.
  const isHook = isRunKind(object) && object.metadata.annotations?.['helm.sh/hook'];
  return isHook
    ? tryElsewhere(client, object, { name: `plan-${randomBytes(6).toString('hex')}` })
    : tryUpdating(client, object, before, options);
}

export function tryDeleting(client: Client, input: UntypedObject): Promise<Trial> {
  return unlessRefused(input, async () => {
    const before = await findStored(client, input);
    if (!before || before === 'unserved') return { note: 'it is not there to be deleted' };
    await client.delete(before, before.metadata, { dryRun: true });
    return { edit: { before, after: undefined } };
  });
}

async function findStored(
  client: Client,
  object: UntypedObject,
): Promise<UntypedObject | 'unserved' | undefined> {
  try {
    return await client.find<UntypedObject>(object, object.metadata);
  } catch (error) {
    if (error instanceof UnknownKindError) return 'unserved';
    throw error;
  }
}

async function tryCreating(
  client: Client,
  object: UntypedObject,
  { namespaces }: TrialOptions,
): Promise<UntypedObject> {
  try {
    return await client.apply(object, { ...DRY_RUN, force: true });
  } catch (error) {
    if (!isNotFound(error) || !namespaces.has(object.metadata.namespace ?? '')) throw error;
    // A dry run does not make the namespace. This one is always there, and holds no one's objects.
    return tryElsewhere(client, object, { namespace: 'kube-public' });
  }
}

/** Checks an object under another name or in another namespace, and gives it back its own. */
async function tryElsewhere(
  client: Client,
  object: UntypedObject,
  at: { name?: string; namespace?: string },
): Promise<UntypedObject> {
  const { name, namespace } = object.metadata;
  // The API holds a policy's selectors to the policy's own namespace.
  const { spec } = object;
  const selectors = valueAt(spec, 'resourceSelectors');
  const resourceSelectors =
    Array.isArray(selectors) &&
    selectors.map((selector: object) =>
      valueAt(selector, 'namespace') === namespace ? { ...selector, namespace: '' } : selector,
    );
  const moved = {
    ...object,
    metadata: { ...object.metadata, ...at },
    ...(resourceSelectors && { spec: { ...(spec as object), resourceSelectors } }),
  };
  const checked = await client.apply(moved, { ...DRY_RUN, force: true });
  return { ...checked, metadata: { ...checked.metadata, name, namespace } };
}

function tryUpdating(
  client: Client,
  input: UntypedObject,
  stored: UntypedObject,
  options: TrialOptions,
): Promise<UntypedObject> {
  const { manager: fieldManager, merges, fields } = deployerOf(stored, options.fieldManager);
  const object = fieldManager === 'helm' ? withHelmKeys(input, stored) : input;
  if (!merges) return client.apply(object, { ...DRY_RUN, fieldManager, force: true });
  const merged = mergedOver(object, stored, fields) as UntypedObject;
  return client.update(merged, { ...DRY_RUN, fieldManager });
}

async function unlessRefused(input: UntypedObject, attempt: () => Promise<Trial>): Promise<Trial> {
  try {
    return await attempt();
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === 401) throw error;
    return { refusal: redact(error.message, input) };
  }
}
