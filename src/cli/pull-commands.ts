import { InvalidArgumentError, Option, type Command } from 'commander';
import { wholeNumber } from './numbers.ts';

const SECONDS_IN = { s: 1, m: 60, h: 3600 };

export function addPullCommands(program: Command): void {
  program
    .command('token')
    .description('Make tokens with which clusters register in pull mode')
    .command('create')
    .description('Make a token for one member and one use')
    .argument('<name>', "the member's name")
    .addOption(
      new Option('--ttl <duration>', 'how long it lasts, up to 24h').argParser(seconds).default(3600, '1h'),
    )
    .option('--print-register-command', 'print the whole command to run against the cluster')
    .action(async (name: string, _options, command: Command) =>
      (await import('./pull.ts')).createTokenCommand(name, command.optsWithGlobals()),
    );

  const register = program
    .command('register')
    .description(
      'Install the agent on the cluster that --kubeconfig and --context name, to make it a pull member',
    )
    .argument('<endpoint>', "the fleet API's address")
    .addOption(
      new Option('--token <token>', 'from "fleetkeel token create"')
        .env('FLEETKEEL_TOKEN')
        .makeOptionMandatory(),
    )
    .option(
      '--discovery-token-ca-cert-hash <sha256:hex>',
      "the hash of the fleet API's CA, unless this system trusts its certificate; may be repeated",
      (hash, hashes: string[] | undefined) => [...(hashes ?? []), ...hash.split(',')],
    )
    .requiredOption('--cluster-name <name>', "the member's name, which the token was made for");
  withAgentFlags(register, 'the endpoint').action(async (endpoint: string, _options, command: Command) =>
    (await import('./pull.ts')).registerCommand(endpoint, command.optsWithGlobals()),
  );
}

export function withAgentFlags(command: Command, usualEndpoint: string): Command {
  return command
    .option(
      '--agent-endpoint <url>',
      `the fleet API's address as the agent sees it (default: ${usualEndpoint})`,
    )
    .option('--agent-proxy <url>', 'a proxy through which the agent reaches it')
    .option('--image <image>', "the agent's image (default: the hub's)")
    .option('--image-pull-secret <name>', 'a Secret in fleetkeel-system on the cluster, to pull that with')
    .option(
      '--timeout <seconds>',
      'how long to wait for the agent to report; 0 does not wait (default: 180)',
      wholeNumber,
    );
}

function seconds(text: string): number {
  const [, count, unit = 's'] = /^([1-9]\d*)([smh])?$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('It must be a duration such as 90s, 15m or 2h.');
  return Number(count) * SECONDS_IN[unit as keyof typeof SECONDS_IN];
}
