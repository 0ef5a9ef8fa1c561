// Runs the scenario on real machines, and with --full the longer suites too. Other arguments go to Vitest.
import { spawnSync } from 'node:child_process';

if (process.getuid?.() !== 0) {
  console.error('Machines need root; see docs/machines.md');
  process.exit(1);
}
const given = process.argv.slice(2);
const projects = given.includes('--full') ? ['machines', 'machines/full'] : ['machines'];
const args = [...projects.map((name) => `--project=${name}`), ...given.filter((word) => word !== '--full')];
const { status } = spawnSync('node_modules/.bin/vitest', ['run', '--reporter=verbose', ...args], {
  stdio: 'inherit',
});
process.exit(status ?? 1);
