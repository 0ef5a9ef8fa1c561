export declare function args_sizes_get(count: usize, size: usize): i32;
export declare function args_get(pointers: usize, text: usize): i32;
export declare function environ_sizes_get(count: usize, size: usize): i32;
export declare function fd_read(descriptor: i32, buffers: usize, count: i32, read: usize): i32;
export declare function fd_write(descriptor: i32, buffers: usize, count: i32, written: usize): i32;
export declare function fd_prestat_get(descriptor: i32, at: usize): i32;
export declare function sock_accept(descriptor: i32, flags: i32, accepted: usize): i32;
export declare function proc_exit(status: i32): void;
