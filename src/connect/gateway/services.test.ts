import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { admin, allow, newNamespace, startGateway } from '../../../test/support/gateway.ts';
import { cluster, folderWith } from '../../../test/support/kube-cluster.ts';
import { authority, issue, listen, mockServer } from '../../../test/support/kube-servers.ts';
import { Service, typeMeta } from '../../kube/index.ts';

const echo = ({ url, headers }, response) => response.end(JSON.stringify({ url, headers }));

/** The Service `web`, with the ports `plain` and `secure`, on a network that records what is dialled on it. */
async function startShop() {
  const namespace = await newNamespace();
  const pair = await issue('web', [`web.${namespace}.svc`]);
  const ports = {
    80: (await listen(createServer(echo))).port,
    443: (await mockServer(echo, { http1: true, pair })).port,
  };
  const [egressSocket, dialled] = [join(folderWith(), 'egress'), []];
  const network = createServer().on('connect', ({ url }, socket) => {
    dialled.push(url);
    const onward = connect(ports[url.split(':').at(-1)], '127.0.0.1');
    socket.on('error', () => socket.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(onward.on('error', () => socket.destroy())).pipe(socket);
  });
  await once(network.listen(egressSocket), 'listening');
  onTestFinished(() => void network.close());
  const create = (name, spec) => admin.create({ ...typeMeta(Service), metadata: { namespace, name }, spec });
  const web = await create('web', {
    ports: [
      { name: 'plain', port: 80 },
      { name: 'secure', port: 443 },
    ],
  });

  const settings = { exposed: [{ service: 'web' }], authorities: undefined };
  const gateway = await startGateway({
    egressSocket,
    exposed: () => settings.exposed.map((entry) => ({ namespace, ...entry })),
    serviceAuthorities: () => settings.authorities,
  });
  const proxying = [{ apiGroups: [''], resources: ['services/proxy'], verbs: ['get'] }];
  await allow(`fleet:${gateway.caller.name}`, proxying, namespace);
  const get = (address, path = '/', options = {}) =>
    gateway.ask(
      gateway.caller,
      `/edge/api/v1/namespaces/${namespace}/services/${address}/proxy-service${path}`,
      options,
    );
  const dial = (host, port) =>
    gateway.agent.open({ type: 'address', host, port }, new AbortController().signal).then(
      (socket) => socket.destroy() && 'connected',
      ({ code }) => code,
    );
  return { namespace, ip: web.spec.clusterIP, settings, dialled, create, get, dial };
}

describe('in the service-proxy form', () => {
  it('a Service gets the path and the query as they were sent, and nothing about the caller', async () => {
    const { get, namespace, dialled, ip } = await startShop();
    const { bytes } = await get('http:web:plain', '/a%2Fb//c?d=%20', {
      headers: { authorization: 'Basic x' },
    });
    expect(JSON.parse(bytes)).toEqual({
      url: '/a%2Fb//c?d=%20',
      headers: { host: `web.${namespace}.svc:80`, connection: 'keep-alive' },
    });
    expect(dialled).toEqual([`${ip}:80`]);
  });

  it("the scheme is https unless it is given, and the Service's certificate is checked", async () => {
    const { get, settings } = await startShop();
    expect(await get('web:443')).toMatchObject({
      status: 502,
      message: expect.stringContaining('certificate'),
    });
    settings.authorities = authority.certificate;
    expect((await get('web:443')).status).toBe(200);
  });

  it('only what is listed is reached, and a change of the list needs no restart', async () => {
    const { get, settings, create, dialled } = await startShop();
    await create('other', { type: 'ExternalName', externalName: 'elsewhere.invalid' });
    async function outcome(exposed, address) {
      settings.exposed = [exposed];
      const { status, message } = await get(address);
      return `${status} ${message?.replace(/ gateway-\w+\//, ' ').split(';')[0]}`;
    }
    expect([
      await outcome({ service: 'other' }, 'http:web:80'),
      await outcome({ service: 'web', port: 'secure' }, 'http:web:80'),
      await outcome({ service: 'web', protocol: 'https' }, 'http:web:80'),
      await outcome({ service: 'web' }, 'http:web:81'),
      await outcome({ service: 'other' }, 'http:other:80'),
    ]).toEqual([
      '403 The Service web is not exposed',
      '403 Port 80 of the Service web is not exposed',
      '403 Port 80 of the Service web is not exposed for http',
      '502 The Service web has no TCP port 81',
      '403 The agent does not dial the Service other: an ExternalName may point anywhere',
    ]);
    expect(dialled).toEqual([]);
    expect(await outcome({ service: 'web', port: 'plain' }, 'http:web:80')).toBe('200 undefined');
  });

  it("the member's RBAC decides too, and a malformed address is told the form", async () => {
    const { get } = await startShop();
    expect((await get('http:web:80', '/', { method: 'POST' })).message).toContain(
      'cannot create resource "services/proxy"',
    );
    expect((await get('ftp:web:80')).message).toContain('[http:|https:]<service>:<port>');
  });
});

it('an agent dials its API server and exposed Services, and no other address', async () => {
  const { dial, namespace, ip, dialled, create } = await startShop();
  const unlisted = await create('unlisted', { ports: [{ port: 80 }] });
  const apiPort = Number(new URL(cluster.config.server).port);
  const allowed = [
    [ip, 80],
    [`web.${namespace}.svc.cluster.local`, 80],
    ['kubernetes.default.svc', 443],
  ];
  const refused = [
    [unlisted.spec.clusterIP, 80],
    [`unlisted.${namespace}`, 80],
    ['127.0.0.1', apiPort + 1],
    ['localhost', 80],
  ];
  for (const address of allowed) expect(await dial(...address)).toBe('connected');
  for (const address of refused) expect(await dial(...address)).toBe('NotExposed');
  expect(dialled).toEqual([`${ip}:80`, `${ip}:80`]);
});
