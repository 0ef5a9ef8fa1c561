import { LABELS } from '../../api/add-on/keys.ts';
import { ANNOTATIONS } from '../../api/keys.ts';
import { ownsEveryField, withOurFieldsOnly } from '../../delivery/drift.ts';
import { FIELD_MANAGER, revisionOf } from '../../delivery/identity.ts';
import type { ClusterConfig } from '../../kube/config.ts';
import { messageOf } from '../../kube/errors.ts';
import { hashJson } from '../../kube/json.ts';
import {
  ConfigMap,
  Deployment,
  Lease,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
} from '../../kube/kinds.ts';
import { describeObject, isBeingDeleted, type Kind, type KubeObject } from '../../kube/object.ts';
import { Connection } from '../../runtime/connection.ts';
import type { Informer } from '../../runtime/informer.ts';
import { ownedBy } from '../../runtime/owners.ts';
import type { Scope } from '../../runtime/scope.ts';
import { EXPOSED_SERVICES } from '../gateway/exposed.ts';
import { enrolledMember, enrolmentName } from './enrolments.ts';
import { SERVER } from './names.ts';
import { Replicas } from './replicas.ts';
import { SERVER_LABELS } from './server-objects.ts';

const KINDS: Kind<KubeObject>[] = [Deployment, Service, Secret, RoleBinding, Role, ServiceAccount];

export interface SiteListener {
  /** One of the server's objects has changed, or the list of exposed Services. */
  onObject(): void;
  /** Its enrolment has changed, or whether it is reached. */
  onMember(member: string): void;
}

/** The server's namespace, as the hub sees and keeps it. */
export class Site {
  readonly namespace: string;
  readonly scope: Scope;
  readonly connection: Connection;
  readonly replicas: Replicas;
  readonly enrolments: Informer<Secret>;
  readonly #exposed: Informer<ConfigMap>;

  constructor(parent: Scope, config: ClusterConfig, namespace: string, listener: SiteListener) {
    const scope = parent.child();
    const connection = new Connection(scope, config, { critical: false });
    [this.namespace, this.scope, this.connection] = [namespace, scope, connection];

    const labels = { matchExpressions: [{ key: LABELS.enrolment, operator: 'Exists' as const }] };
    this.enrolments = connection.informer(Secret, { namespace, labels });
    this.enrolments.subscribe(scope, ({ object }) => {
      const member = enrolledMember(object);
      if (member) listener.onMember(member);
    });
    this.#exposed = connection.informer(ConfigMap, {
      namespace,
      fields: `metadata.name=${EXPOSED_SERVICES}`,
    });
    this.#exposed.subscribe(scope, () => listener.onObject());
    for (const kind of KINDS) this.#cacheOf(kind).subscribe(scope, () => listener.onObject());
    this.replicas = new Replicas(scope, connection, namespace, {
      onChange: (members) => members.forEach((member) => listener.onMember(member)),
      onSilence: ({ metadata }) => {
        const preconditions = { resourceVersion: metadata.resourceVersion };
        const deletion = connection.client.delete(Lease, metadata, { preconditions });
        scope.track(
          deletion.then(
            () => {},
            (error: unknown) => scope.services.log.debug(messageOf(error)),
          ),
        );
      },
    });
  }

  /** Throws why its caches cannot be filled. */
  async ready(): Promise<void> {
    const caches = [
      this.enrolments,
      this.#exposed,
      this.replicas.leases,
      ...KINDS.map((kind) => this.#cacheOf(kind)),
    ];
    await Promise.all(caches.map((cache) => cache.ready()));
  }

  find<T extends KubeObject>(kind: Kind<T>, name: string): T | undefined {
    return this.#cacheOf(kind).get({ namespace: this.namespace, name });
  }

  enrolmentOf(member: string): Secret | undefined {
    return this.enrolments.get({ namespace: this.namespace, name: enrolmentName(member) });
  }

  exposedServices(): ConfigMap | undefined {
    return this.#exposed.list()[0];
  }

  /** Makes these the server's objects: writes those that differ, and deletes its others. */
  async keep(objects: KubeObject[], owner: KubeObject): Promise<void> {
    for (const object of objects) await this.#apply(object, owner);
    const wanted = new Set(objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`));
    for (const object of KINDS.flatMap((kind) => this.#cacheOf(kind).list())) {
      const { kind, metadata } = object;
      if (wanted.has(`${kind} ${metadata.name}`) || !isTheHubs(object) || isBeingDeleted(object)) continue;
      await this.connection.client.delete(object, metadata, { preconditions: { uid: metadata.uid } });
    }
  }

  async #apply(object: KubeObject, owner: KubeObject): Promise<void> {
    const { client } = this.connection;
    const { name, labels, annotations } = object.metadata;
    const metadata = {
      namespace: this.namespace,
      name,
      labels: { ...labels, ...SERVER_LABELS },
      annotations: { ...annotations, [ANNOTATIONS.revision]: hashJson([object, owner.metadata.uid]) },
      ownerReferences: ownedBy(owner),
    };
    const desired = { ...object, metadata };
    const live = this.find<KubeObject>(object, name) ?? (await client.find<KubeObject>(object, metadata));
    if (live && !isTheHubs(live)) {
      throw new Error(
        `${describeObject(live)} exists and is not the hub's; delete it, or choose another name or namespace`,
      );
    }
    if (live && revisionOf(live) === revisionOf(desired) && ownsEveryField(live, desired)) return;
    await client.apply(desired, { fieldManager: FIELD_MANAGER, force: true });
  }

  #cacheOf<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    const labels = { matchLabels: SERVER_LABELS };
    return this.connection.informer(kind, {
      namespace: this.namespace,
      labels,
      transform: withOurFieldsOnly,
    });
  }
}

function isTheHubs(object: KubeObject): boolean {
  return revisionOf(object) !== undefined && object.metadata.labels?.[LABELS.component] === SERVER.component;
}
