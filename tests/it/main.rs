//! Tests that drive the real binary. They share one test binary, which links once.

mod analyze;
mod common;
mod page;
mod reasons;
#[cfg(feature = "train")]
mod train;
