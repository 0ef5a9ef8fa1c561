#!/usr/bin/env node
import { codeOf, DetailedError, messageOf } from '../kube/errors.ts';
import { oneLine, say } from './output.ts';
import { createProgram } from './program.ts';

function fail(error: unknown): never {
  if (process.env.FLEETKEEL_DEBUG && error instanceof Error) process.stderr.write(`error: ${error.stack}\n`);
  else if (error instanceof DetailedError) {
    for (const line of `error: ${error.message}`.split('\n')) say(line);
  } else say(`error: ${oneLine(messageOf(error))}`);
  process.exit(1);
}

// A reader that has seen enough, such as `head`, is no failure, and no reason to stop halfway through an apply.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => (codeOf(error) === 'EPIPE' ? undefined : fail(error)));
}

// Kubewarden's Deployments give their container variables, and no arguments.
const isPolicyServer = process.argv.length === 2 && process.env.KUBEWARDEN_POLICIES;
await createProgram()
  .parseAsync(isPolicyServer ? [...process.argv, 'run', 'policy-server'] : undefined)
  .catch(fail);
