#!/usr/bin/env node
import { codeOf, messageOf } from '../kube/errors.ts';
import { oneLine } from './output.ts';
import { createProgram } from './program.ts';

function fail(error: unknown): never {
  const detail =
    process.env.FLEETKEEL_DEBUG && error instanceof Error ? error.stack : oneLine(messageOf(error));
  process.stderr.write(`error: ${detail}\n`);
  process.exit(1);
}

// A reader that has seen enough, such as `head`, is no failure, and no reason to stop halfway through an apply.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => (codeOf(error) === 'EPIPE' ? undefined : fail(error)));
}

await createProgram().parseAsync().catch(fail);
