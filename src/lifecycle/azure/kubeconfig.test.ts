import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { managedCluster, newAzureNamespace } from '../../../test/support/azure.ts';
import { admin, config } from '../../../test/support/lifecycle.ts';
import { ManagedCluster } from '../../../test/support/stand-in-aso.ts';
import { AzureASOManagedControlPlane as ControlPlane } from '../../api/azure/kinds.ts';
import { systemClock } from '../../kube/clock.ts';
import { Secret, typeMeta } from '../../kube/index.ts';
import { configInSecret, toSecretData } from '../../kube/secrets.ts';
import { eventually } from '../../testing/index.ts';
import { authorityOf, clientSecretIn, findCredential } from './credentials.ts';
import { requestToken } from './entra.ts';

const CREDENTIAL = 'serviceoperator.azure.com/credential-from';
const ENTRA = { aadProfile: { managed: true }, disableLocalAccounts: true };
const IDENTITY = { AZURE_TENANT_ID: 'tenant', AZURE_CLIENT_ID: 'client' };
const secretOf = (metadata, values) => ({ ...typeMeta(Secret), metadata, data: toSecretData(values) });

/** The client credentials grant of the Microsoft identity platform, for one application of one tenant. */
async function startEntra(seconds = 3600) {
  let issued = 0;
  async function answer(request) {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    const isWellFormed =
      `${request.method} ${request.url}` === 'POST /tenant/oauth2/v2.0/token' &&
      request.headers['content-type'] === 'application/x-www-form-urlencoded' &&
      form.grant_type === 'client_credentials' &&
      form.client_id === 'client' &&
      form.scope === '6dae42f8-4368-4678-94ff-3960e28e3630/.default';
    if (!isWellFormed) return [400, { error: 'invalid_request' }];
    const isAsserted =
      form.client_assertion === 'projected' &&
      form.client_assertion_type === 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer';
    if (isAsserted || form.client_secret === 'a+b&c') {
      return [200, { token_type: 'Bearer', expires_in: seconds, access_token: `token-${++issued}` }];
    }
    const description = `AADSTS7000215: Invalid client secret ${form.client_secret}.\r\nTrace ID: ${Math.random()}`;
    return [401, { error: 'invalid_client', error_description: description }];
  }
  const server = createServer((request, response) => {
    void answer(request).then(([status, body]) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return {
    env: { AZURE_AUTHORITY_HOST: `http://127.0.0.1:${server.address().port}/` },
    issued: () => issued,
  };
}

async function setUp(controlPlane, env) {
  const space = await newAzureNamespace();
  const running = space.start(env);
  space.startOperator();
  await admin.create(secretOf(space.at('aso-credential'), { ...IDENTITY, AZURE_CLIENT_SECRET: 'a+b&c' }));
  await space.addAks({ controlPlane, replicas: 0 });
  const published = async () => configInSecret(await space.find(Secret, 'aks-kubeconfig'));
  return { ...space, ...running, published };
}

describe('the kubeconfig', () => {
  test("is copied from the administrator's credentials, and made again if it is deleted", async () => {
    const secrets = {
      adminCredentials: { name: 'admin', key: 'config' },
      userCredentials: { name: 'user', key: 'config' },
    };
    const { published, remove, find } = await setUp(
      managedCluster({ aadProfile: { managed: true }, operatorSpec: { secrets } }),
    );
    const expected = { server: config.server, user: { certificate: config.user.certificate } };
    await eventually(published, (found) => expect(found).toMatchObject(expected));

    await remove(Secret, 'aks-kubeconfig');

    await eventually(published, (found) => expect(found).toMatchObject(expected));
    expect((await find(Secret, 'aks-kubeconfig')).metadata.ownerReferences).toMatchObject([
      { kind: ControlPlane.kind },
    ]);
  });

  test('is never copied from a Secret that ASO did not write', async () => {
    const { patch, until, untilProblem, published } = await setUp(managedCluster());
    await until(ControlPlane, 'aks', { status: { ready: true } });
    const secrets = { adminCredentials: { name: 'aso-credential', key: 'AZURE_CLIENT_SECRET' } };

    await patch(ControlPlane, 'aks', {
      spec: { resources: [managedCluster({ operatorSpec: { secrets } })] },
    });

    await untilProblem(ControlPlane, 'The Secret aso-credential was not written for ManagedCluster aks');
    expect((await published()).server).toBe(config.server);
  });

  test('has a Microsoft Entra token in place of kubelogin, which a restart keeps', async () => {
    const entra = await startEntra();
    const { published, until, patch, find, scope, start } = await setUp(managedCluster(ENTRA), entra.env);
    await until(ControlPlane, 'aks', { status: { ready: true } });
    expect(atob((await find(Secret, 'aks-user-kubeconfig')).data.value)).toContain('kubelogin');

    await scope.stop();
    await patch(ControlPlane, 'aks', { spec: { version: 'v1.35.0' } });
    start(entra.env);

    await until(ControlPlane, 'aks', { status: { version: 'v1.35.0' } });
    expect(await published()).toMatchObject({ server: config.server, user: { token: 'token-1' } });
    expect(entra.issued()).toBe(1);
  });

  test('gets new tokens in time, even while the spec cannot be applied', async () => {
    const entra = await startEntra(1);
    const { published, until, untilProblem, patch } = await setUp(managedCluster(ENTRA), entra.env);
    await until(ControlPlane, 'aks', { status: { initialized: true } });
    await patch(ControlPlane, 'aks', { spec: { resources: [] } });
    await untilProblem(ControlPlane, 'spec.resources has no ManagedCluster');

    const before = entra.issued();

    await eventually(published, ({ user }) => Number(user.token.split('-')[1]) > before + 1);
  });

  test("cannot have a token in ASO's own Secret", async () => {
    const operatorSpec = { secrets: { userCredentials: { name: 'aks-kubeconfig', key: 'value' } } };
    const { untilProblem } = await setUp(managedCluster({ ...ENTRA, operatorSpec }));
    expect((await untilProblem(ControlPlane, 'needs a Microsoft Entra token')).message).toContain(
      'another name',
    );
  });
});

describe('signing in', () => {
  async function setUpSecrets() {
    const { at, namespace } = await newAzureNamespace();
    const { env } = await startEntra();
    const folder = await mkdtemp(join(tmpdir(), 'fleetkeel-azure-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const file = join(folder, 'token');
    const credential = (annotations) =>
      findCredential(
        admin,
        {
          ...ManagedCluster,
          metadata: {
            ...at('aks'),
            annotations: { 'serviceoperator.azure.com/operator-namespace': namespace, ...annotations },
          },
        },
        { ...env, AZURE_FEDERATED_TOKEN_FILE: file },
      );
    return {
      file,
      credential,
      add: (name, values) => admin.create(secretOf(at(name), { ...IDENTITY, ...values })),
      signIn: async () => requestToken(await credential(), systemClock, new AbortController().signal),
    };
  }

  test("takes the object's credential, else its namespace's, else the global one", async () => {
    const { add, credential } = await setUpSecrets();
    await expect(credential()).rejects.toThrow('ManagedCluster aks has no credential');
    await add('aso-controller-settings', { AZURE_CLIENT_SECRET: 'global' });
    expect((await credential()).proof).toEqual({ secret: 'global' });
    await add('aso-credential', { AZURE_CLIENT_SECRET: 'namespace' });
    expect((await credential()).proof).toEqual({ secret: 'namespace' });
    await expect(credential({ [CREDENTIAL]: 'own' })).rejects.toThrow(
      'The Secret own, the credential of ManagedCluster aks',
    );
    await add('own', { AZURE_CLIENT_SECRET: 'own' });
    expect((await credential({ [CREDENTIAL]: 'own' })).proof).toEqual({ secret: 'own' });
    await add('partial', { AZURE_CLIENT_SECRET: 'own', AZURE_TENANT_ID: undefined });
    await expect(credential({ [CREDENTIAL]: 'partial' })).rejects.toThrow('has no AZURE_TENANT_ID');
  });

  test("by workload identity sends the hub's projected token", async () => {
    const { add, file, signIn } = await setUpSecrets();
    await add('aso-credential', {});
    await expect(signIn()).rejects.toThrow('name it in AZURE_FEDERATED_TOKEN_FILE');
    await writeFile(file, 'projected\n');
    expect(await signIn()).toEqual({ token: 'token-1', lifetimeMs: 3_600_000 });
  });

  test('repeats a refusal without the secret, and in words that stay the same', async () => {
    const { add, signIn } = await setUpSecrets();
    await add('aso-credential', { AZURE_CLIENT_SECRET: 'expired' });
    await expect(signIn()).rejects.toThrow(/aso-credential: AADSTS7000215: Invalid client secret …\.$/);
  });

  test.each([
    [{ AZURE_CLIENT_CERTIFICATE: 'pem' }, false, 'AZURE_CLIENT_CERTIFICATE'],
    [
      { AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS: '/file' },
      false,
      'AZURE_USER_ASSIGNED_IDENTITY_CREDENTIALS',
    ],
    [{ AUTH_MODE: 'podidentity' }, false, 'managed (pod) identity'],
    [{}, true, 'managed (pod) identity'],
  ])('by %o is refused by name (global: %s)', (values, isGlobal, name) => {
    expect(() => clientSecretIn(secretOf({ name: 's' }, values), isGlobal)).toThrow(
      `${name} is not supported by Fleetkeel yet`,
    );
  });

  test('by workload identity wins over a secret in the global settings', () => {
    const values = { USE_WORKLOAD_IDENTITY_AUTH: 'true', AZURE_CLIENT_SECRET: 'left over' };
    expect(clientSecretIn(secretOf({ name: 's' }, values), true)).toBeUndefined();
  });

  test("is at one of Azure's clouds, unless the hub itself names another place", () => {
    const settings = (host) => secretOf({ name: 's' }, { AZURE_AUTHORITY_HOST: host });
    expect(authorityOf(undefined, {})).toBe('https://login.microsoftonline.com');
    expect(authorityOf(settings('https://login.microsoftonline.us/'), {})).toBe(
      'https://login.microsoftonline.us',
    );
    expect(() => authorityOf(settings('http://127.0.0.1:1'), {})).toThrow("none of Azure's clouds");
    expect(authorityOf(settings('http://127.0.0.1:1'), { AZURE_AUTHORITY_HOST: 'http://127.0.0.1:2' })).toBe(
      'http://127.0.0.1:2',
    );
  });
});
