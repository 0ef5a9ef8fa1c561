import { spawn } from 'node:child_process';
import { isatty } from 'node:tty';
import type { Clock } from './clock.ts';
import type { ClusterConfig, ExecConfig } from './config.ts';
import { codeOf, ConfigError, oneLine } from './errors.ts';
import { valueAt } from './json.ts';

export interface ExecCredential {
  token: string | undefined;
  certificate: string | undefined;
  key: string | undefined;
  expiresAt: number | undefined;
}

const UNATTENDED_LIMIT_MS = 60_000;
// Long enough for a person to sign in with a browser.
const INTERACTIVE_LIMIT_MS = 300_000;
const OUTPUT_LIMIT = 1024 * 1024;

/** Runs a credential plugin once. What it prints on stdout is secret, and never goes into an error. */
export async function runExecPlugin(
  exec: ExecConfig,
  cluster: ClusterConfig,
  clock: Clock,
  signal: AbortSignal,
): Promise<ExecCredential> {
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) {
    throw failure(exec, 'needs a terminal, and there is none');
  }
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(exec, cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  return readCredential(exec, await run(exec, env, interactive, clock, signal));
}

function clusterInfo(exec: ExecConfig, cluster: ClusterConfig): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.insecureSkipTlsVerify || undefined,
    'certificate-authority-data': cluster.ca && Buffer.from(cluster.ca).toString('base64'),
    'proxy-url': cluster.proxyUrl,
    config: exec.clusterExtension,
  };
}

function run(
  exec: ExecConfig,
  env: NodeJS.ProcessEnv,
  interactive: boolean,
  clock: Clock,
  signal: AbortSignal,
): Promise<string> {
  const limit = interactive ? INTERACTIVE_LIMIT_MS : UNATTENDED_LIMIT_MS;
  const child = spawn(exec.command, exec.args ?? [], {
    env,
    signal,
    killSignal: 'SIGKILL',
    // Even a plugin that reads nothing may print an address at which to sign in.
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', interactive || isatty(2) ? 'inherit' : 'pipe'],
  });
  let output = '';
  let complaints = '';
  return new Promise((resolve, reject) => {
    const giveUp = (why: string, cause?: unknown): void => {
      cancelTimer();
      child.kill('SIGKILL');
      // The plugin's own children may still hold the pipes.
      child.stdout?.destroy();
      child.stderr?.destroy();
      const lastWords = complaints.trim().split('\n').at(-1);
      reject(failure(exec, lastWords ? `${why}: ${lastWords}` : why, cause));
    };
    const cancelTimer = clock.after(limit, () => giveUp(`gave no answer within ${limit / 1000} s`));
    child.stdout?.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      if (output.length > OUTPUT_LIMIT) giveUp('printed more than 1 MiB');
    });
    child.stderr
      ?.setEncoding('utf8')
      .on('data', (text: string) => (complaints = (complaints + text).slice(-1000)));
    child.on('error', (cause) => {
      const missing = `is not installed. ${exec.installHint ?? 'Install it, or correct the kubeconfig.'}`;
      giveUp(codeOf(cause) === 'ENOENT' ? missing : `could not run: ${cause.message}`, cause);
    });
    child.on('close', (status, killedBy) => {
      cancelTimer();
      if (status === 0) resolve(output);
      else giveUp(`failed with ${killedBy ?? `status ${status}`}`);
    });
  });
}

function readCredential(exec: ExecConfig, output: string): ExecCredential {
  let answer: unknown;
  try {
    answer = JSON.parse(output);
  } catch {
    throw failure(exec, 'did not print JSON');
  }
  if (valueAt(answer, 'apiVersion') !== exec.apiVersion || valueAt(answer, 'kind') !== 'ExecCredential') {
    throw failure(exec, `did not print an ExecCredential of ${exec.apiVersion}`);
  }
  const field = (name: string): string | undefined => {
    const value = valueAt(answer, 'status', name);
    return typeof value === 'string' && value ? value : undefined;
  };
  const [token, certificate, key] = ['token', 'clientCertificateData', 'clientKeyData'].map(field);
  if (!token && !(certificate && key)) {
    throw failure(exec, 'gave neither a token nor a certificate with its key');
  }
  return { token, certificate, key, expiresAt: Date.parse(field('expirationTimestamp') ?? '') || undefined };
}

function failure(exec: ExecConfig, what: string, cause?: unknown): ConfigError {
  return new ConfigError(`The credential plugin ${exec.command} ${oneLine(what)}`, { cause });
}
