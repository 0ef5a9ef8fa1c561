import { expect, test } from 'vitest';
import { parseEntry } from './entries.ts';
import { loadPolicy } from './loader.ts';

test('a module whose check of its settings was killed is a suspect from the start of the next try', async () => {
  const seen = [];
  const pool = {
    nextId: () => 0,
    forget() {},
    async run(program) {
      seen.push(program.isSuspect);
      program.isSuspect = seen.length > 1;
      return { allowed: false, message: 'refused' };
    },
  };
  const options = {
    pool,
    host: {},
    modules: { get: async () => ({}) },
    timeoutSeconds: 1,
    suspects: new Set(),
  };
  for (let tries = 0; tries < 3; tries++) {
    await expect(loadPolicy('p', parseEntry({ module: 'file:///p' }), options)).rejects.toThrow(/^refused$/);
  }
  // The first try was refused in time, and the second was killed.
  expect(seen).toEqual([false, false, true]);
});
