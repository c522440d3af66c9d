//! What the whole-program tests are built from: a reference evaluator, random programs and a fourth backing.

pub mod generator;
pub mod outcome;
pub mod plain;
pub mod random;
pub mod reference;
pub mod seeds;
pub mod types;
pub mod value;
