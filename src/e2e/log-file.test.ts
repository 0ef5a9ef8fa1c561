import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { LogReading } from './log-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'fleetkeel-logs-'));
afterAll(() => rmSync(folder, { recursive: true }));
const newPath = () => join(mkdtempSync(join(folder, 'pod-')), 'new', 'manager.log');
const stamped = (lines, run = 1) =>
  lines.map((line) => `2027-01-0${run}T00:00:00.000000000Z ${line}\n`).join('');

test('each line is saved once, however readings are cut off, repeated and interleaved', () => {
  const steps = fc.array(
    fc.record({ reader: fc.nat(2), size: fc.integer({ min: 1, max: 90 }), reconnects: fc.boolean() }),
  );
  fc.assert(
    fc.property(fc.array(fc.string(), { minLength: 1 }), steps, (lines, script) => {
      const [path, text] = [newPath(), stamped(lines)];
      const readers = [];
      for (const { reader, size, reconnects } of script) {
        if (reconnects || !readers[reader]) readers[reader] = { reading: new LogReading(path), at: 0 };
        readers[reader].reading.add(text.slice(readers[reader].at, (readers[reader].at += size)));
      }
      new LogReading(path).add(text);
      expect(readFileSync(path, 'utf8')).toBe(`${lines.join('\n')}\n`);
    }),
    { seed: 4, numRuns: 60 },
  );
});

test("a restarted container's log follows that of its last run, in a file that only its owner can read", () => {
  const path = newPath();
  const crashed = new LogReading(path);
  crashed.add(stamped(['start', 'last words']).trimEnd());
  crashed.end();
  new LogReading(path).add(stamped(['start'], 2));
  expect(readFileSync(path, 'utf8')).toBe('start\nlast words\nstart\n');
  expect(statSync(path).mode & 0o777).toBe(0o600);
});
