import { Option, type Command } from 'commander';
import { positiveNumber, wholeNumber } from './numbers.ts';

const FROM = 'a file, - for stdin, or the URL of a file or a release asset on GitHub';

export function addGenerateCommands(program: Command): void {
  const generate = program
    .command('generate')
    .description('Print the objects of a cluster template, a provider or any file, with variables filled in');
  const subcommand = (name: string, summary: string, example: string): Command =>
    generate
      .command(name)
      .description(summary)
      .option('--config <file>', 'by default clusterctl.yaml in ~/.config/cluster-api or ~/.cluster-api')
      .option('--list-variables', 'list the variables instead')
      .option('--write-to <file>', 'write to this file, which only you can read')
      .addHelpText('after', `\nExample:\n  fleetkeel generate ${name} ${example}`);

  subcommand('cluster', 'Render a cluster template', 'edge --from template.yaml --kubernetes-version v1.34.1')
    .argument('<name>', "the cluster's name")
    .option('-i, --infrastructure <name[:version]>', 'whose template to use (default: the installed one)')
    .option('-f, --flavor <name>', 'which of its templates')
    .option('--from <source>', FROM)
    .option('--from-config-map <name>', 'a ConfigMap on the management cluster')
    .option('--from-config-map-namespace <name>', "its namespace (default: the context's)")
    .option('--from-config-map-key <key>', 'its key (default: template)')
    .option('--target-namespace <name>', "the same as -n (default: the context's)")
    .option('--kubernetes-version <version>', 'sets KUBERNETES_VERSION')
    .option(
      '--control-plane-machine-count <count>',
      'sets CONTROL_PLANE_MACHINE_COUNT (default: 1)',
      positiveNumber,
    )
    .option('--worker-machine-count <count>', 'sets WORKER_MACHINE_COUNT (default: 0)', wholeNumber)
    .option('--kubeconfig-context <name>', 'the same as --management-context')
    .action(async (name: string, _options, command: Command) =>
      (await import('./generate.ts')).generateCluster(name, command.optsWithGlobals()),
    );
  subcommand('provider', "Render one provider's components", '--infrastructure aws --describe')
    .option('--core <name[:version]>', 'a core provider')
    .option('-b, --bootstrap <name[:version]>', 'a bootstrap provider')
    .option('-c, --control-plane <name[:version]>', 'a control plane provider')
    .option('-i, --infrastructure <name[:version]>', 'an infrastructure provider')
    .option('--ipam <name[:version]>', 'an IP address provider')
    .option('--runtime-extension <name[:version]>', 'a runtime extension provider')
    .option('--addon <name[:version]>', 'an add-on provider')
    .option('--target-namespace <name>', "the same as -n (default: the provider's own)")
    .addOption(
      new Option('--describe', 'show its version, variables and images instead').conflicts('listVariables'),
    )
    .option('--raw', 'leave the variables as they are')
    .action(async (_options, command: Command) =>
      (await import('./generate.ts')).generateProvider(command.optsWithGlobals()),
    );
  subcommand('yaml', 'Fill in the variables of any YAML', '--from addon.yaml')
    .option('--from <source>', FROM, '-')
    .action(async (_options, command: Command) =>
      (await import('./generate.ts')).generateYaml(command.optsWithGlobals()),
    );
}
