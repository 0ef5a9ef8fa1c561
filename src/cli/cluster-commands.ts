import type { Command } from 'commander';
import { positiveNumber, wholeNumber } from './numbers.ts';

export function addClusterCommands(program: Command): void {
  const cluster = program.command('cluster').description('Create, inspect, change and delete clusters');
  const subcommand = (name: string, summary: string, example: string): Command =>
    cluster
      .command(name)
      .description(summary)
      .argument('<name>', "the cluster's name")
      .option('--kubeconfig-context <name>', 'the same as --management-context')
      .addHelpText('after', `\nExample:\n  fleetkeel cluster ${name} ${example}`);
  const waiting = (name: string, summary: string, example: string): Command =>
    subcommand(name, summary, example).option(
      '--timeout <seconds>',
      'how long to wait for each stage',
      positiveNumber,
      1800,
    );

  waiting(
    'create',
    'Take a template to a ready cluster that is a member of the fleet',
    'edge --worker-machine-count 2',
  )
    .option('-i, --infrastructure <name[:version]>', 'whose template to use (default: the installed one)')
    .option('-f, --flavor <name>', 'which of its templates')
    .option('--from <source>', 'a template: a file, - for stdin, or a URL on GitHub')
    .option('--kubernetes-version <version>', 'sets KUBERNETES_VERSION')
    .option(
      '--control-plane-machine-count <count>',
      'sets CONTROL_PLANE_MACHINE_COUNT (default: 1)',
      positiveNumber,
    )
    .option('--worker-machine-count <count>', 'sets WORKER_MACHINE_COUNT (default: 0)', wholeNumber)
    .option('--cni <file>', 'manifests to apply once the control plane is initialised')
    .option('--config <file>', 'a clusterctl.yaml (default: where clusterctl looks)')
    .action(async (name: string, _options, command: Command) =>
      (await import('./cluster-create.ts')).createCommand(name, command.optsWithGlobals()),
    );
  subcommand('describe', 'Show its objects as a tree, and what holds each up', 'edge')
    .option('--show-conditions', 'list every condition too')
    .action(async (name: string, _options, command: Command) =>
      (await import('./cluster-describe.ts')).describeCommand(name, command.optsWithGlobals()),
    );
  subcommand('kubeconfig', "Print its administrator's kubeconfig", 'edge > edge.kubeconfig').action(
    async (name: string, _options, command: Command) =>
      (await import('./cluster-describe.ts')).kubeconfigCommand(name, command.optsWithGlobals()),
  );
  waiting('scale', 'Change how many machines it has', 'edge --control-plane 3 --workers 5')
    .option('--control-plane <count>', 'machines of the control plane', positiveNumber)
    .option('--workers <count>', 'machines of a MachineDeployment or MachinePool', wholeNumber)
    .option('--group <name>', 'which one, if it has several')
    .option('--no-wait', 'return once the change is stored')
    .action(async (name: string, _options, command: Command) =>
      (await import('./cluster-change.ts')).scaleCommand(name, command.optsWithGlobals()),
    );
  waiting(
    'upgrade',
    'Move its control plane to a Kubernetes version, and then its workers',
    'edge --kubernetes-version v1.34.3',
  )
    .requiredOption('--kubernetes-version <version>', 'at most one minor version ahead')
    .action(async (name: string, _options, command: Command) =>
      (await import('./cluster-change.ts')).upgradeCommand(name, command.optsWithGlobals()),
    );
  waiting('delete', 'Delete it, with its machines and its infrastructure', 'edge')
    .option('-y, --yes', 'do not ask, as it does on a terminal')
    .option('--no-wait', 'return once the deletion has begun')
    .action(async (name: string, _options, command: Command) =>
      (await import('./cluster-delete.ts')).deleteCommand(name, command.optsWithGlobals()),
    );
}
