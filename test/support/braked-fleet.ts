import { beforeAll } from 'vitest';
import { remove, fleet } from './fleet.ts';
import { brakeSettings } from './objects.ts';

// Runs with each file in test/safety, which starts from a fleet with no settings, as a new one is.
beforeAll(() => remove(fleet, brakeSettings({})));
