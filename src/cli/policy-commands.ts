import { Option, type Command } from 'commander';
import { repeated, sourceFlags } from './policy-flags.ts';

export function addPolicyCommands(program: Command): void {
  const policy = program
    .command('policy')
    .description('Enforce admission policy on members, and test it on files');

  policy
    .command('enable')
    .description(
      'Install the policy controller and a default server; with no names, on all members, present and future',
    )
    .argument('[member...]')
    .option('--no-wait', 'do not wait for the controllers to run')
    .action(async (members: string[], _options, command: Command) =>
      (await import('./policy-enable.ts')).enable(members, command.optsWithGlobals()),
    );

  policy
    .command('report')
    .description('Sum the violations among existing objects over the fleet')
    .action(async (_options, command: Command) =>
      (await import('./policy-report.ts')).report(command.optsWithGlobals()),
    );

  const test = policy
    .command('test')
    .description('Evaluate policies on files, with no cluster; fails on a denial')
    .argument('<resource...>', 'files or folders of objects, or - for stdin')
    .requiredOption('-f, --filename <path>', 'a file or folder of policies; may be repeated', repeated)
    .option(
      '--with <path>',
      'other objects that the cluster holds, for policies to read; may be repeated',
      repeated,
    )
    .option('-R, --recursive', 'also read the folders within a folder')
    .addOption(
      new Option('--operation <name>', 'in an UPDATE, the old object is the same')
        .choices(['CREATE', 'UPDATE', 'DELETE'])
        .default('CREATE'),
    )
    .option('--as <user>', 'who makes the request', 'fleetkeel:test')
    .addHelpText(
      'after',
      '\nExample:\n  fleetkeel policy test -f examples/policy/no-privileged-pods.yaml examples/policy/pods.yaml',
    )
    .action(async (resources: string[], _options, command: Command) =>
      (await import('./policy-test.ts')).test(resources, command.optsWithGlobals()),
    );
  for (const flag of sourceFlags()) test.addOption(flag);
}
