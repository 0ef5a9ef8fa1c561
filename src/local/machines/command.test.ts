import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { quote, runCommand } from './command.ts';

test('any text stays one word of a script', async () => {
  const words = [`it's "$HOME" \`id\`\n*`, ...fc.sample(fc.string(), { seed: 1, numRuns: 200 })];
  const printed = await runCommand('print', ['sh', '-c', `printf '%s\\0' ${words.map(quote).join(' ')}`]);
  expect(printed.split('\0')).toEqual([...words, '']);
});

test("a failure names the step and gives the program's last words, though it read no input", async () => {
  const running = runCommand('count sheep', ['sh', '-c', 'echo none left >&2; exit 3'], {
    input: 'x'.repeat(1e6),
  });
  await expect(running).rejects.toThrow('Cannot count sheep: none left');
});

test('an abort ends the program, and gives its own reason', async () => {
  const stop = new AbortController();
  const running = runCommand('wait', ['sleep', 'infinity'], { signal: stop.signal });
  stop.abort(new Error('Interrupted'));
  await expect(running).rejects.toThrow(/^Interrupted$/);
});
