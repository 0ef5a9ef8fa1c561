import { afterAll } from 'vitest';
import { untilFleetIsWhole } from './fleet.ts';

// Runs with each file in test/exclusive. One that leaves the fleet changed fails here, and not in the next file.
afterAll(() => untilFleetIsWhole());
