import { expect, test } from 'vitest';
import { admin, newNamespace } from '../../test/support/runtime-cluster.ts';
import { startRelay } from '../../test/support/runtime-relay.ts';
import { openScope } from '../../test/support/runtime-scopes.ts';
import { ConfigMap } from '../kube/index.ts';
import { Connection } from './connection.ts';

test('with newestFirst, the last object to change is reported first, also to a late subscriber', async () => {
  const { namespace, configMap, at } = await newNamespace();
  for (const name of ['a', 'b', 'c']) await admin.create(configMap(name));
  await admin.patch(ConfigMap, at('b'), { data: { edited: 'true' } });
  const { config } = await startRelay();
  const { scope } = openScope();
  const informer = new Connection(scope, config).informer(ConfigMap, { namespace, newestFirst: true });
  const [early, late] = [[], []];
  informer.subscribe(scope, ({ object }) => early.push(object.metadata.name));
  await informer.synced;
  informer.subscribe(scope, ({ object }) => late.push(object.metadata.name), namespace);
  expect({ early, late }).toEqual({ early: ['b', 'c', 'a'], late: ['b', 'c', 'a'] });
});
