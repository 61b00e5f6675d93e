//! What the readers and the verifier accept at most. Real dumps stay far below each.

/// Bytes of program text.
pub const TEXT_BYTES: u64 = 1 << 30;
/// Instructions in the text.
pub const INSTRUCTIONS: u64 = 5_000_000;
/// Instructions once every call is replaced by what it calls.
pub const INLINED_INSTRUCTIONS: u64 = 10_000_000;
/// Levels of tuples, regions and attributes inside one another.
pub const NESTING: usize = 64;
/// Levels of computations that call one another.
pub const CALL_DEPTH: usize = 200;
/// Dimensions of one array.
pub const RANK: usize = 64;
/// Bytes of one array.
pub const ARRAY_BYTES: u64 = 1 << 52;
/// Bytes of all the arrays of a module together, so that no sum of sizes overflows.
pub const MODULE_BYTES: u64 = 1 << 61;
