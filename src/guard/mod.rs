//! The checks on a call, one a file. Each is a function from a call to a verdict, and does no I/O.

pub mod access;
pub mod addresses;
pub mod arguments;
pub mod cost;
mod dialect;
pub mod injection;
pub mod rate;
mod refusal;
pub mod reply_size;
pub mod restrictions;
pub mod schema;
pub mod ssrf;

pub use refusal::{Code, Refusal};
