import { pino } from 'pino';
import { createServices, Scope } from '../../../dist/runtime/scope.js';

const log = pino({ level: 'error' }, process.stderr);

export function createScope() {
  return new Scope(createServices({ name: 'bench', log }), (error) => log.error(error));
}
