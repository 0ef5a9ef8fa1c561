import type { Lifecycle } from '../context.ts';

export function startCore(_lifecycle: Lifecycle): void {}
