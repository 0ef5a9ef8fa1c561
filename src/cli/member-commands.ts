import { Option, type Command } from 'commander';
import { wholeNumber } from './numbers.ts';
import { addPullCommands, withAgentFlags } from './pull-commands.ts';

export function addMemberCommands(program: Command): void {
  const join = program
    .command('join')
    .description('Make a cluster a member, which the hub pushes to or whose agent pulls')
    .argument('<name>', "the member's name")
    .requiredOption(
      '--cluster-kubeconfig <file>',
      "an administrator's kubeconfig for the cluster, used only now",
    )
    .option('--cluster-context <name>', 'the context in that file')
    .addOption(
      new Option('--mode <mode>', 'pull is for a cluster that the hub cannot reach')
        .choices(['push', 'pull'])
        .default('push'),
    )
    .optionsGroup('In push mode:')
    .option('--cluster-endpoint <url>', "its address as the hub sees it (default: that file's)")
    .option(
      '--token-seconds <seconds>',
      "how long each of the hub's tokens lives (default: a day)",
      wholeNumber,
    );
  withAgentFlags(join.optionsGroup('In pull mode:'), 'the one that it publishes')
    .addHelpText(
      'after',
      '\nExample:\n  fleetkeel join edge-1 --cluster-kubeconfig ~/.kube/config --cluster-context edge-1',
    )
    .action(async (name: string, _options, command: Command) =>
      (await import('./members.ts')).joinCommand(name, command.optsWithGlobals()),
    );
  addPullCommands(program);
  program
    .command('unjoin')
    .description('Take a member out of the fleet, and leave its workloads running')
    .argument('<name>', "the member's name")
    .action(async (name: string, _options, command: Command) =>
      (await import('./members.ts')).unjoinCommand(name, command.optsWithGlobals()),
    );
  const onMember = (name: string, summary: string): Command =>
    program.command(name).description(summary).argument('<name>', "the member's name");
  onMember('cordon', 'Keep new workloads off a member').action(
    async (name: string, _options, command: Command) =>
      (await import('./drain.ts')).cordonCommand(name, command.optsWithGlobals()),
  );
  onMember('drain', 'Cordon a member and move its workloads away, each once its replacement is healthy')
    .option('--timeout <seconds>', 'how long to wait; the drain goes on afterwards', wholeNumber, 300)
    .action(async (name: string, _options, command: Command) =>
      (await import('./drain.ts')).drainCommand(name, command.optsWithGlobals()),
    );
  onMember('uncordon', 'End a cordon or a drain').action(async (name: string, _options, command: Command) =>
    (await import('./drain.ts')).uncordonCommand(name, command.optsWithGlobals()),
  );
}
