export declare function opa_builtin2(id: i32, context: i32, first: usize, second: usize): usize;
