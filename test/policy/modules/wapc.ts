// AssemblyScript, as is all of this folder. A file's name is the module that its declarations are imported from.

export declare function __guest_request(operation: usize, payload: usize): void;
export declare function __guest_response(at: usize, length: i32): void;
export declare function __guest_error(at: usize, length: i32): void;
export declare function __host_call(
  binding: usize,
  bindingLength: i32,
  namespace: usize,
  namespaceLength: i32,
  operation: usize,
  operationLength: i32,
  payload: usize,
  payloadLength: i32,
): bool;
export declare function __host_response_len(): i32;
export declare function __host_response(at: usize): void;
export declare function __host_error_len(): i32;
export declare function __host_error(at: usize): void;
