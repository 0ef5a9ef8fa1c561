import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { shellWord, table } from './output.ts';

test('text from a cluster cannot break a row or steer the terminal', () => {
  expect(table(['NAME', 'EMPTY', 'NOTE'], [['a', '', 'one\ntwo\u001B[2J']])).toBe(
    'NAME   NOTE\na      one two [2J',
  );
});

test.each(['/plain/path', '/with space', "/it's", '/$(date)'])('a shell reads %s back as it was', (path) => {
  expect(execFileSync('/bin/sh', ['-c', `printf %s ${shellWord(path)}`], { encoding: 'utf8' })).toBe(path);
});
