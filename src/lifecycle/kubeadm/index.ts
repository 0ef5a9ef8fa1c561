import type { Lifecycle } from '../context.ts';

export function startKubeadmBootstrap(_lifecycle: Lifecycle): void {}

export function startKubeadmControlPlane(_lifecycle: Lifecycle): void {}
