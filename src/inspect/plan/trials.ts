import { Cluster as Member, FleetSettings } from '../../api/index.ts';
import { ANNOTATIONS } from '../../api/keys.ts';
import { Cluster } from '../../api/lifecycle/cluster.ts';
import { isTemplateKind } from '../../dispatch/templates.ts';
import type { Client } from '../../kube/client.ts';
import { sameJson } from '../../kube/json.ts';
import { Namespace } from '../../kube/kinds.ts';
import { describeObject, keyOf, type UntypedObject } from '../../kube/object.ts';
import { metadataFor, originOf } from '../../members/enroller.ts';
import { mapAtMost } from '../../runtime/at-most.ts';
import type { FleetSnapshot } from '../fleet/snapshot.ts';
import { tryApplying, tryDeleting, type Edit } from './edits.ts';
import { isKind, policyStoreFor } from './stage.ts';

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

/** Asks each document's API what it would make of it. */
export async function tryAll(documents: Document[], fieldManager: string | undefined): Promise<Trials> {
  const namespaces = new Set(
    documents.filter(({ object }) => isKind(object, Namespace)).map(({ object }) => object.metadata.name),
  );
  const results = await mapAtMost(AT_ONCE, documents, async (document) => {
    const { client, object, isDeleted } = document;
    return {
      ...document,
      trial: await (isDeleted
        ? tryDeleting(client, object)
        : tryApplying(client, object, { fieldManager, namespaces })),
    };
  });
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
