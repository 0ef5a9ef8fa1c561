import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { Provider } from '../../src/api/provider/provider.ts';
import { applyInstall, prepareInstall } from '../../src/install/providers/install.ts';
import { listProviders } from '../../src/install/providers/inventory.ts';
import { applyUpgrade, prepareUpgrade } from '../../src/install/providers/upgrade.ts';
import { Client } from '../../src/kube/index.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { host, listener, namespace } from './provider-releases.ts';

/** A control plane for one file, whose inventory is emptied before each test. */
export function providerCluster(planeOptions) {
  let plane;
  beforeAll(async () => {
    plane = await startControlPlane(planeOptions);
    await plane.client.create(namespace(host.namespace));
    cluster.client = plane.client;
    cluster.kubeconfig = plane.kubeconfig;
  });
  afterAll(() => plane?.stop());
  beforeEach(async () => {
    for (const { metadata } of await listProviders(plane.client)) {
      await plane.client.delete(Provider, metadata);
    }
  });

  /** Runs both halves on a client of their own. `stopAfter` interrupts them once that many writes are made. */
  async function run(prepare, apply, config, request, { stopAfter, version = host.version, waitMs } = {}) {
    const stop = new AbortController();
    const outcome = { writes: 0, interrupted: false, ...listener({ signal: stop.signal, waitMs }) };
    const client = new Client(plane.config, {
      onResponse(method) {
        if (method !== 'GET' && ++outcome.writes === stopAfter) stop.abort();
      },
    });
    // A dry run is no write.
    const create = client.create.bind(client);
    client.create = (object, call) =>
      call?.dryRun ? plane.client.create(object, call) : create(object, call);
    try {
      outcome.prepared = await prepare(client, config, { ...host, version }, request, outcome);
      if (outcome.writes > 0) throw new Error('Preparing wrote to the cluster');
      await apply(client, outcome.prepared, outcome);
    } catch (error) {
      if (!stop.signal.aborted) throw Object.assign(error, { writes: outcome.writes });
      outcome.interrupted = true;
    } finally {
      client.close();
    }
    return outcome;
  }

  const cluster = {
    client: undefined,
    kubeconfig: undefined,
    install: (config, request = {}, options = {}) =>
      run(prepareInstall, applyInstall, config, request, options),
    upgrade: (config, request, options = {}) => run(prepareUpgrade, applyUpgrade, config, request, options),
    /** Lines such as `hub/cluster-api v0.1.0`. */
    inventory: async () =>
      (await listProviders(plane.client)).map(
        ({ metadata, version }) => `${metadata.namespace}/${metadata.name} ${version}`,
      ),
  };
  return cluster;
}

/** Matches an error that came before any write. */
export function refusal(text) {
  return { message: expect.stringContaining(text), writes: 0 };
}
