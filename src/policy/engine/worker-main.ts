// Where a worker starts. Loading its code is most of what a new one costs, so its priority is lowered before that.
import { getPriority, setPriority } from 'node:os';
import { workerData } from 'node:worker_threads';
import type { WorkerData } from './thread.ts';

const LOW_PRIORITY = 10;

// On Linux a priority is a thread's own. Elsewhere it is the whole process's.
if ((workerData as WorkerData).isLowered && process.platform === 'linux') {
  setPriority(Math.max(LOW_PRIORITY, getPriority()));
}
await import('./worker.ts');
