import { join } from 'node:path';
import { messageOf } from '../../kube/errors.ts';
import { sha256OfJson } from '../../kube/json.ts';
import type { Scope } from '../../runtime/scope.ts';
import { Pool, type PoolOptions } from '../engine/pool.ts';
import type { ClusterView } from '../host/cluster-view.ts';
import { Images } from '../host/images.ts';
import { accessFrom, type Access } from '../sources/access.ts';
import { Modules } from '../sources/modules.ts';
import { Store } from '../sources/store.ts';
import { parseVerification, type Verification } from '../sources/verification.ts';
import { documentIn, type Contents } from './files.ts';
import type { Surroundings } from './slot.ts';

export interface RunnerOptions extends PoolOptions {
  cluster: ClusterView;
  timeoutSeconds: number;
  /** Where modules are kept. */
  downloadFolder?: string | undefined;
  sourcesPath?: string | undefined;
  verificationPath?: string | undefined;
  /** The folder of a config.json. */
  dockerFolder?: string | undefined;
}

/** What it takes to load and evaluate policies, in a server or for a test of files. */
export class Runner {
  readonly pool: Pool;
  /** The files that `surroundings` takes the contents of. */
  readonly paths: (string | undefined)[];
  readonly #scope: Scope;
  readonly #options: RunnerOptions;
  readonly #images: Images;
  #access: Access | Error = { insecure: [], authorities: {}, logins: {} };
  #last: { key: string; surroundings: Surroundings } | undefined;

  constructor(scope: Scope, options: RunnerOptions) {
    const { sourcesPath, dockerFolder, verificationPath } = options;
    this.pool = new Pool(scope, options);
    this.paths = [sourcesPath, dockerFolder && join(dockerFolder, 'config.json'), verificationPath];
    this.#scope = scope;
    this.#options = options;
    this.#images = new Images(() => this.#currentAccess(), scope.services.clock, scope.signal);
  }

  /** The same for the same contents, so that policies go on sharing their modules. */
  async surroundings([sources, docker, verification]: Contents): Promise<Surroundings> {
    const key = sha256OfJson([sources, docker, verification].map((content) => content?.toString()));
    if (this.#last?.key === key) return this.#last.surroundings;
    const {
      signal,
      services: { log },
    } = this.#scope;
    const { cluster, timeoutSeconds, downloadFolder, memoryBytes } = this.#options;
    await this.#readAccess(sources, docker);
    const modules = new Modules({
      access: () => this.#currentAccess(),
      verification: verification && verificationIn(verification, this.paths[2]),
      store: downloadFolder ? new Store(downloadFolder, log) : undefined,
      memoryBytes,
      signal,
    });
    const trust = sha256OfJson(verification?.toString());
    const surroundings = {
      pool: this.pool,
      modules,
      host: { cluster, images: this.#images },
      log,
      timeoutSeconds,
      trust,
    };
    this.#last = { key, surroundings };
    return surroundings;
  }

  /** Files that cannot be used stop downloads at worst, and not the policies that need none. */
  async #readAccess(sources: Buffer | undefined, docker: Buffer | undefined): Promise<void> {
    try {
      this.#access = await accessFrom(documentIn(sources, this.paths[0]), documentIn(docker, this.paths[1]));
    } catch (cause) {
      const hasEarlier = this.#last && !(this.#access instanceof Error);
      if (!hasEarlier) this.#access = new Error(messageOf(cause), { cause });
      const effect = hasEarlier ? 'What was read before stays in use' : 'Nothing can be downloaded';
      this.#scope.services.log.error(`${messageOf(cause)}. ${effect}`);
    }
  }

  #currentAccess(): Access {
    if (this.#access instanceof Error) throw this.#access;
    return this.#access;
  }
}

/** A config that cannot be used lets no module run, and each then says why. */
function verificationIn(content: Buffer, path: string | undefined): Verification {
  try {
    return parseVerification(documentIn(content, path));
  } catch (cause) {
    return () => {
      throw new Error(messageOf(cause), { cause });
    };
  }
}
