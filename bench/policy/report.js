import { printTable } from '../table.js';
import { NONE } from './admission.js';

const ms = (value) => `${value.toFixed(2)} ms`;
const mebibytes = (value) => `${Math.round(value)} MiB`;

export function report({ speed, admission, isolation, memory }) {
  const row = (name, { cpuMs, p50, p99, peakMiB }) => [name, ms(cpuMs), ms(p50), ms(p99), mebibytes(peakMiB)];
  printTable([
    ['Over HTTPS', 'CPU per request', 'p50', 'p99', 'peak memory'],
    ...Object.entries(speed).map((entry) => row(...entry)),
  ]);

  const base = admission[NONE];
  printTable([
    ['Through an API server', 'p50', 'added', 'p99'],
    ...Object.entries(admission).map(([name, { p50, p99 }]) => [name, ms(p50), ms(p50 - base.p50), ms(p99)]),
  ]);

  const { alone, beside, first } = isolation;
  printTable([
    ['CEL', 'p50', 'p99'],
    ...Object.entries({
      alone,
      'beside a looping policy': beside,
      'in the run in which that began': first,
    }).map(([name, { p50, p99 }]) => [name, ms(p50), ms(p99)]),
  ]);

  const target = (name, value, most, show) => [
    name,
    show(value),
    show(most),
    value <= most ? 'met' : 'MISSED',
  ];
  const times = (value) => `${value.toFixed(2)}x`;
  const besidePepr = Object.keys(speed).filter((name) => speed.Pepr && name !== 'Pepr');
  printTable([
    ['Target', 'measured', 'at most', ''],
    ...besidePepr.map((name) =>
      target(
        `CPU of ${name} to Pepr's`,
        speed[name].cpuMs / speed.Pepr.cpuMs,
        name === 'CEL' ? 0.5 : 1,
        times,
      ),
    ),
    ...Object.entries(memory).map(([name, peak]) =>
      target(`50 policies, half of them ${name}`, peak, 250, mebibytes),
    ),
    target('p99 beside a looping policy', beside.p99 / alone.p99, 2, times),
  ]);
  if (!speed.Pepr) {
    console.log('\nFor the targets on CPU, pass --pepr with a folder in which Pepr is installed.');
  }
}
