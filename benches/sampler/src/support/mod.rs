//! Parts that the workloads share. None of them knows a runtime.

pub mod channel;
pub mod future;
pub mod heap;
pub mod latch;
pub mod measure;
pub mod process;
