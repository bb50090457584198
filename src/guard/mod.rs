//! The checks on a call, one a file. Each is a function from a call to a verdict, and does no I/O.

pub mod access;
pub mod arguments;
mod dialect;
pub mod rate;
mod refusal;
pub mod schema;

pub use refusal::{Code, Refusal};
