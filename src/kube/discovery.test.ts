import { describe, expect, it } from 'vitest';
import { connect, defineWidget, inNewNamespace, uniqueName } from '../../test/support/kube-cluster.ts';
import { answer, frontProxy, mockServer } from '../../test/support/kube-servers.ts';
import { eventually } from '../testing/index.ts';
import { ConfigMap, CustomResourceDefinition, kindOf, typeMeta, UnknownKindError } from './index.ts';

const inGroups = ({ resources }, pattern) => resources.filter(({ apiVersion }) => pattern.test(apiVersion));
const names = (resources) =>
  resources.map(
    ({ apiVersion, kind, plural, namespaced }) => `${apiVersion} ${kind} ${plural} ${namespaced}`,
  );

describe('discovery', () => {
  it('learns everything in two requests, with the preferred version first', async () => {
    const { group } = await defineWidget(connect());
    // The server adds a new kind to its aggregated document in the background, one version at a time.
    await eventually(async () => inGroups(await connect().discovery.all(), new RegExp(group)).length === 2);
    let requests = 0;
    const client = connect(undefined, { onResponse: () => requests++ });
    const served = await client.discovery.all();
    expect(requests).toBe(2);
    expect(names(served.resources)).toContain('v1 Namespace namespaces false');
    expect(names(inGroups(served, new RegExp(group)))).toEqual([
      `${group}/v1 Widget widgets true`,
      `${group}/v1beta1 Widget widgets true`,
    ]);
  });

  it('learns the same from a server without aggregated discovery, and names what did not answer', async () => {
    const { config } = await frontProxy((request, response) => {
      request.headers.accept = 'application/json';
      return !request.url.endsWith('/batch/v1') || answer(response, {}, 503);
    });
    const [legacy, aggregated] = [await connect(config).discovery.all(), await connect().discovery.all()];
    const builtIn = (served) => names(inGroups(served, /^(v1$|apps\/|autoscaling\/)/));
    expect(builtIn(legacy)).toEqual(builtIn(aggregated));
    expect(legacy.unavailable).toContain('batch/v1');
  });

  it('names a group version whose aggregated entry is stale', async () => {
    const items = [{ metadata: { name: 'metrics.test' }, versions: [{ version: 'v1', freshness: 'Stale' }] }];
    const { config } = await mockServer(({ url }, response) =>
      answer(response, { kind: 'APIGroupDiscoveryList', items: url === '/apis' ? items : [] }),
    );
    expect(await connect(config).discovery.all()).toEqual({
      resources: [],
      unavailable: ['metrics.test/v1'],
    });
  });

  it('asks once for callers that come together, and remembers', async () => {
    let requests = 0;
    const { discovery } = connect(undefined, { onResponse: () => requests++ });
    await Promise.all([discovery.resolve(ConfigMap), discovery.resolve(ConfigMap)]);
    await discovery.resolve(ConfigMap);
    expect(requests).toBe(1);
  });

  it('says what to do about an unknown kind, and finds it as soon as it is defined', async () => {
    const client = connect();
    const group = `${uniqueName('late')}.test`;
    const Widget = kindOf(`${group}/v1`, 'Widget');
    await expect(client.list(Widget)).rejects.toThrow(`test does not serve Widget in ${group}/v1; check`);
    await defineWidget(connect(), { group });
    expect((await client.list(Widget)).items).toEqual([]);
  });

  it('follows a kind that is defined again with another scope', async () => {
    const { client } = await inNewNamespace();
    const { Widget, definition, group } = await defineWidget(client);
    await client.delete(CustomResourceDefinition, definition.metadata);
    await eventually(async () => !(await client.find(CustomResourceDefinition, definition.metadata)));
    await defineWidget(connect(), { group, scope: 'Cluster' });
    const created = await eventually(() => client.apply({ ...typeMeta(Widget), metadata: { name: 'a' } }));
    expect(created.metadata.namespace).toBeUndefined();
  });

  it.each(['', '../v1', 'apps/v1/deployments'])('refuses the apiVersion %j', async (apiVersion) => {
    await expect(connect().list(kindOf(apiVersion, 'Pod'))).rejects.toThrow(UnknownKindError);
  });
});
