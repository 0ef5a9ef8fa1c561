// What one evaluation may take, unless a flag or the policy says otherwise.

export const DEFAULT_TIMEOUT_SECONDS = 2;
export const DEFAULT_MEMORY_MIB = 256;
