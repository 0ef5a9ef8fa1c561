import type { Lifecycle } from '../context.ts';

export function startAzure(_lifecycle: Lifecycle): void {}
