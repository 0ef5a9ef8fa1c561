import { Cluster as Member } from '../api/cluster/cluster.ts';
import { ANNOTATIONS } from '../api/keys.ts';
import { conditionOf, isPaused } from '../api/lifecycle/contract.ts';
import { ANNOTATIONS as CLUSTER_ANNOTATIONS, kubeconfigSecretName } from '../api/lifecycle/keys.ts';
import { isReady } from '../delivery/member.ts';
import { Client } from '../kube/client.ts';
import type { Clock } from '../kube/clock.ts';
import { isConflict, isNotFound, messageOf } from '../kube/errors.ts';
import { mergePatch, sameJson, without } from '../kube/json.ts';
import { Secret } from '../kube/kinds.ts';
import { isBeingDeleted, keyOf, type Kind, type KubeObject } from '../kube/object.ts';
import { configInSecret } from '../kube/secrets.ts';
import type { Connection } from '../runtime/connection.ts';
import { setConditions } from '../runtime/foreign-conditions.ts';
import type { LoopContext } from '../runtime/loop.ts';
import { join, NameClash } from './join.ts';
import { clusterIdOf } from './survey.ts';
import { leave } from './unjoin.ts';

type Outcome = [reason: string, message: string];

const MEMBER_NAME = /^[a-z\d]([a-z\d-]{0,46}[a-z\d])?$/;
const REJOIN_EVERY_MS = 60_000;

export function memberNameOf({ metadata }: KubeObject): string {
  return metadata.annotations?.[CLUSTER_ANNOTATIONS.memberName] ?? metadata.name;
}

/**
 * Keeps one member in step with one Cluster API cluster. It holds no finalizer, so a fleet API that is down keeps no
 * cluster from being deleted or moved; and a member leaves only when the management API itself says that it is gone.
 */
export class Enroller {
  readonly #fleet: Connection;
  readonly #management: Connection;
  readonly #kind: Kind<KubeObject>;
  readonly #clock: Clock;
  readonly #joinedAt = new Map<string, number>();
  #hubId: string | undefined;

  constructor(fleet: Connection, management: Connection, kind: Kind<KubeObject>, clock: Clock) {
    this.#fleet = fleet;
    this.#management = management;
    this.#kind = kind;
    this.#clock = clock;
  }

  async reconcile(key: string, context: LoopContext): Promise<void> {
    const cluster = this.#management.informer(this.#kind).get(key);
    const members = this.#fleet.informer(Member).index(originOf)(key);
    if (!cluster && members.length === 0) return;
    const hubId = (this.#hubId ??= await clusterIdOf(this.#management.client));
    // A management cluster that was rebuilt lacks every cluster until they are restored.
    const isOurs = members.every(({ metadata }) => metadata.annotations?.[ANNOTATIONS.enrolledBy] === hubId);
    if (cluster ? isPaused(cluster, cluster) : !isOurs || !(await this.#isGone(key))) return;

    const name =
      cluster && !isBeingDeleted(cluster) && wantsToJoin(cluster) ? memberNameOf(cluster) : undefined;
    // A misspelt new name must not cost the cluster its membership.
    const isRenamable = name === undefined || MEMBER_NAME.test(name);
    for (const member of members.filter(
      (each) => isRenamable && each.metadata.name !== name && !isBeingDeleted(each),
    )) {
      await this.#leave(member, context);
    }
    if (!cluster || isBeingDeleted(cluster)) return;

    const report = ([reason, message]: Outcome): Promise<void> =>
      setConditions({ client: this.#management.client, clock: this.#clock }, cluster, [
        { type: 'Enrolled', status: reason === 'Enrolled' ? 'True' : 'False', reason, message },
      ]);
    try {
      await report(
        name === undefined
          ? ['OptedOut', `${CLUSTER_ANNOTATIONS.enrol} is false`]
          : await this.#enrol(cluster, name, members, context),
      );
    } catch (error) {
      if (!isConflict(error) && members.length === 0) await report(['JoinFailed', messageOf(error)]);
      throw error;
    }
  }

  async #enrol(cluster: KubeObject, name: string, members: Member[], context: LoopContext): Promise<Outcome> {
    const key = keyOf(cluster.metadata);
    const advice = `give it another with the annotation ${CLUSTER_ANNOTATIONS.memberName}`;
    if (!MEMBER_NAME.test(name)) {
      return [
        'InvalidName',
        `A member's name has at most 48 lower-case letters, digits and hyphens; ${advice}`,
      ];
    }
    const member = members.find((each) => each.metadata.name === name);
    if (members.some((each) => each !== member || isBeingDeleted(each))) {
      return ['Leaving', 'Its earlier member is still leaving'];
    }
    const rival = member
      ? undefined
      : this.#fleet.informer(Member).get(name)?.metadata.annotations?.[ANNOTATIONS.enrolledFrom];
    if (rival) return ['NameClash', `The name ${name} belongs to the cluster ${rival}; ${advice}`];

    const isAvailable =
      (conditionOf(cluster, 'Available') ?? conditionOf(cluster, 'Ready'))?.status === 'True';
    if (!member && !isAvailable) return ['WaitingForCluster', 'It joins when it is available'];
    if (member) await this.#syncLabels(member, cluster);
    // That also mends a token that expired, an address that changed and a join that was cut short.
    const wait = member ? (this.#joinedAt.get(key) ?? -Infinity) + REJOIN_EVERY_MS - this.#clock.now() : 0;
    if (!member || isReady(member) === false) {
      try {
        if (wait > 0) context.requeueAfter(wait);
        else await this.#join(cluster, name, member, context);
      } catch (error) {
        if (error instanceof NameClash) return ['NameClash', `${error.problem}; ${advice}`];
        throw error;
      }
    }
    return ['Enrolled', `It is the member ${name}`];
  }

  async #join(
    cluster: KubeObject,
    name: string,
    member: Member | undefined,
    context: LoopContext,
  ): Promise<void> {
    const { namespace } = cluster.metadata;
    this.#joinedAt.set(keyOf(cluster.metadata), this.#clock.now());
    const secret = await this.#management.client.get(Secret, {
      namespace,
      name: kubeconfigSecretName(cluster.metadata.name),
    });
    const config = configInSecret(secret);
    if (member?.spec.id) {
      const client = new Client(config);
      const id = await clusterIdOf(client, { signal: context.signal }).finally(() => client.close());
      // It was deleted and made again while nobody looked.
      if (id !== member.spec.id) return this.#leave(member, context);
    }
    await join(this.#fleet.client, name, config, {
      endpoint: config.server,
      metadata: metadataFor(cluster, undefined, this.#hubId),
      signal: context.signal,
    });
    if (!member) context.log.info({ member: name }, 'A cluster joined the fleet');
  }

  async #syncLabels({ metadata }: Member, cluster: KubeObject): Promise<void> {
    const [stored, wanted] = [
      { labels: metadata.labels ?? {}, annotations: metadata.annotations },
      metadataFor(cluster, metadata, this.#hubId),
    ];
    if (sameJson(stored, wanted)) return;
    const change = { ...(mergePatch(stored, wanted) as object), resourceVersion: metadata.resourceVersion };
    await this.#fleet.client.patch(Member, metadata, { metadata: change });
  }

  async #leave(member: Member, { log }: LoopContext): Promise<void> {
    this.#joinedAt.delete(originOf(member).join());
    const warning = await leave(this.#fleet.client, member);
    log.info({ member: member.metadata.name, warning }, 'A cluster left the fleet; its copies are released');
  }

  async #isGone(key: string): Promise<boolean> {
    const [namespace, name = ''] = key.split('/');
    return this.#management.client.get(this.#kind, { namespace, name }).then(
      () => false,
      (error: unknown) => {
        // A 404 that names no object is about the CRD.
        if (isNotFound(error) && error.status.details?.name) return true;
        throw error;
      },
    );
  }
}

function wantsToJoin({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[CLUSTER_ANNOTATIONS.enrol]?.toLowerCase() !== 'false';
}

export function originOf({ metadata }: Member): string[] {
  const origin = metadata.annotations?.[ANNOTATIONS.enrolledFrom];
  return origin ? [origin] : [];
}

/** The cluster's labels, less those that it has dropped. Labels that were set on the member itself stay. */
export function metadataFor(
  cluster: KubeObject,
  member: Member['metadata'] | undefined,
  hubId = '',
): Record<'labels' | 'annotations', Record<string, string>> {
  const { labels = {} } = cluster.metadata;
  const earlier = member?.annotations?.[ANNOTATIONS.enrolledLabels]?.split(',') ?? [];
  return {
    labels: { ...without(member?.labels ?? {}, earlier), ...labels },
    annotations: {
      ...member?.annotations,
      [ANNOTATIONS.enrolledFrom]: keyOf(cluster.metadata),
      [ANNOTATIONS.enrolledBy]: hubId,
      [ANNOTATIONS.enrolledLabels]: Object.keys(labels).toSorted().join(),
    },
  };
}
