export { findBinaries, type BinaryOptions } from './binaries.ts';
export { startControlPlane, type ControlPlane, type ControlPlaneOptions } from './control-plane.ts';
export { consistently, eventually, type Check, type WaitOptions } from './eventually.ts';
export { ManualClock } from './manual-clock.ts';
export type { BinaryName } from './versions.ts';
