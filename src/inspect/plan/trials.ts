import { Cluster as Member, FleetSettings } from '../../api/index.ts';
import { ANNOTATIONS } from '../../api/keys.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { isTemplateKind } from '../../dispatch/templates.ts';
import type { Client } from '../../kube/client.ts';
import { sameJson, valueAt } from '../../kube/json.ts';
import { CustomResourceDefinition, Namespace } from '../../kube/kinds.ts';
import { describeObject, isKind, keyOf, type UntypedObject } from '../../kube/object.ts';
import { metadataFor, originOf } from '../../members/enroller.ts';
import { mapAtMost } from '../../runtime/at-most.ts';
import type { FleetSnapshot } from '../fleet/snapshot.ts';
import { tryApplying, tryDeleting, type Edit, type Trial } from './edits.ts';
import { policyStoreFor } from './stage.ts';

/** One object of the input, and the API that it is for. */
export interface Document {
  object: UntypedObject;
  api: 'fleet' | 'management';
  client: Client;
  /** Where it was read, for messages. */
  place: string;
  isDeleted: boolean;
}

export interface Trials {
  edits: (Edit & Pick<Document, 'api' | 'client'>)[];
  errors: string[];
  notes: string[];
}

const AT_ONCE = 8;

const isDefinition = ({ object }: Document): boolean => isKind(object, CustomResourceDefinition);

/** Asks each document's API what it would make of it. */
export async function tryAll(documents: Document[], fieldManager: string | undefined): Promise<Trials> {
  const namespaces = new Set(
    documents.filter(({ object }) => isKind(object, Namespace)).map(({ object }) => object.metadata.name),
  );
  const redefined = new Set<string>();
  const tryEach = (some: Document[]): Promise<(Document & { trial: Trial })[]> =>
    mapAtMost(AT_ONCE, some, async (document) => {
      const { client, object, isDeleted } = document;
      const trying = isDeleted
        ? tryDeleting(client, object)
        : tryApplying(client, object, { fieldManager, namespaces, redefined });
      return { ...document, trial: await trying };
    });
  const definitions = await tryEach(documents.filter(isDefinition));
  for (const { object, trial } of definitions) {
    if ('edit' in trial) {
      redefined.add([valueAt(object, 'spec', 'names', 'kind'), valueAt(object, 'spec', 'group')].join('.'));
    }
  }
  const results = [
    ...definitions,
    ...(await tryEach(documents.filter((document) => !isDefinition(document)))),
  ];
  const trials: Trials = { edits: [], errors: [], notes: [] };
  for (const { trial, api, client, object, place } of results) {
    if ('refusal' in trial) trials.errors.push(`${place}: ${trial.refusal}`);
    else if (trial.edit) trials.edits.push({ ...trial.edit, api, client });
    if ('note' in trial && trial.note) {
      trials.notes.push(trial.edit ? trial.note : `${describeObject(object)}: ${trial.note}`);
    }
  }
  return { ...trials, notes: [...new Set(trials.notes)] };
}

/** The edits of objects that the hub writes itself, or that bypass placement. */
export function notPreviewed(edits: Edit[], snapshot: FleetSnapshot): string[] {
  return edits
    .flatMap(({ before, after }) => after ?? before ?? [])
    .filter((object) => !isTemplateKind(object) && !policyStoreFor(object, snapshot))
    .filter((object) => !isKind(object, Member) && !isKind(object, FleetSettings))
    .map(
      (object) =>
        `${describeObject(object)} is no template, policy or member, so what it would do is not shown`,
    );
}

/** A Cluster API cluster lends its member its labels, and takes it out of the fleet when it goes. */
export function memberEditsFor(edits: Edit[], { clusters }: FleetSnapshot): Edit[] {
  return edits.flatMap(({ before, after }): Edit[] => {
    if (
      !before ||
      !isKind(before, Cluster) ||
      (after && sameJson(before.metadata.labels, after.metadata.labels))
    ) {
      return [];
    }
    return clusters
      .index(originOf)(keyOf(before.metadata))
      .map((member) => {
        const hubId = member.metadata.annotations?.[ANNOTATIONS.enrolledBy];
        const metadata = after && { ...member.metadata, ...metadataFor(after, member.metadata, hubId) };
        return { before: { ...member }, after: metadata && { ...member, metadata } };
      });
  });
}
