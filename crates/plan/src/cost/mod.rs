//! What work costs on a device.

mod collective;
pub mod counts;
pub mod instruction;
pub mod kernel;
mod library;
#[cfg(test)]
mod tests;
mod work;
