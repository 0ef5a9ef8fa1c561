export { startKubeadmBootstrap } from './bootstrap.ts';
export { startKubeadmControlPlane } from './control-plane.ts';
