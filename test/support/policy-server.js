import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, issueCertificate } from '../../src/pki/certificates.ts';
import { revisionOf } from '../../src/policy/report.ts';
import { eventually } from '../../src/testing/index.ts';
import { freePort } from '../../src/testing/ports.ts';
import { bin } from './cli.ts';

export const cel = (expression, more) => ({
  module: 'registry://ghcr.io/kubewarden/policies/cel-policy:v1',
  settings: { validations: [{ expression, ...more }] },
});

export function podOf(name, { privileged, namespace = 'default', labels } = {}) {
  const containers = [{ name: 'main', image: 'localhost/web:1', securityContext: { privileged } }];
  return { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name, labels }, spec: { containers } };
}

export function reviewOf(object, more) {
  const fields = {
    uid: 'the-uid',
    operation: 'CREATE',
    namespace: object?.metadata.namespace,
    name: object?.metadata.name,
    object,
  };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: { ...fields, ...more } };
}

/** The server as Kubewarden's Deployment starts it: with variables, and no arguments. */
export async function startServer(policies, { sources, docker, verification, clientCa, env } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-policy-'));
  function write(name, content) {
    writeFileSync(join(folder, 'partial'), typeof content === 'string' ? content : JSON.stringify(content));
    renameSync(join(folder, 'partial'), join(folder, name));
    return join(folder, name);
  }
  const authority = await createAuthority('test', 1);
  async function renew() {
    const pair = await issueCertificate(authority, {
      commonName: 'server',
      hosts: ['127.0.0.1'],
      usages: ['server'],
      days: 1,
    });
    return {
      KUBEWARDEN_KEY_FILE: write('tls.key', pair.key),
      KUBEWARDEN_CERT_FILE: write('tls.crt', pair.certificate),
    };
  }
  const [port, health] = [await freePort(), await freePort()];
  const variables = {
    ...(await renew()),
    KUBEWARDEN_PORT: port,
    KUBEWARDEN_READINESS_PROBE_PORT: health,
    KUBEWARDEN_POLICIES: write('policies.yml', policies),
    KUBEWARDEN_POLICIES_DOWNLOAD_DIR: join(folder, 'store'),
    KUBEWARDEN_WORKERS: 2,
    KUBEWARDEN_SOURCES_PATH: sources && write('sources.yml', sources),
    KUBEWARDEN_VERIFICATION_CONFIG_PATH: verification && write('verification.yml', verification),
    KUBEWARDEN_DOCKER_CONFIG_JSON_PATH: docker && write('config.json', docker) && folder,
    KUBEWARDEN_CLIENT_CA_FILE: clientCa && write('client-ca.crt', clientCa),
    KUBECONFIG: '/nonexistent',
    ...env,
  };
  const child = spawn(process.execPath, [bin], { env: variables, stdio: ['ignore', 'ignore', 'pipe'] });
  const ended = once(child, 'exit');

  const server = {
    folder,
    write,
    renew,
    child,
    ended,
    log: '',
    plain: (path) => fetch(`http://127.0.0.1:${health}${path}`),
    async send(path, body, options) {
      const method = body === undefined ? 'GET' : 'POST';
      const sent = request({ host: '127.0.0.1', port, path, method, ca: authority.certificate, ...options });
      const [response] = await once(
        sent.end(typeof body === 'string' ? body : JSON.stringify(body)),
        'response',
      );
      return {
        status: response.statusCode,
        body: JSON.parse(Buffer.concat(await response.toArray()).toString()),
      };
    },
    review: async (id, object, more) =>
      (await server.send(`/validate/${id}`, reviewOf(object, more))).body.response,
    raw: async (id, fields) => (await server.send(`/validate_raw/${id}`, { request: fields })).body.response,
    report: async () => (await server.send('/policies')).body,
    /** Changes policies.yml, and gives what became of each entry. */
    configure(entries) {
      write('policies.yml', entries);
      const isSettled = (states) =>
        Object.entries(entries).every(
          ([id, entry]) => states[id]?.revision === revisionOf(entry) && states[id].state !== 'loading',
        );
      return eventually(async () => (await server.report()).policies, isSettled);
    },
    stop: async () => {
      child.kill('SIGKILL');
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
  child.stderr.setEncoding('utf8').on('data', (text) => (server.log += text));
  const isReady = () =>
    server.plain('/readiness').then(
      ({ ok }) => ok,
      () => false,
    );
  await eventually(async () => child.exitCode !== null || isReady(), Boolean, { timeoutMs: 60_000 });
  return server;
}
