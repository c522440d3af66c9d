//! Whole programs, whose results are known from a fixture, from the reference evaluator or from crepe.

mod arithmetic;
mod check;
mod components;
mod crashes;
mod crepe_oracle;
mod engine;
mod examples;
mod faults;
mod fixtures;
mod functions;
mod generated;
mod hints;
mod kept;
mod large;
mod limits;
mod plans;
mod profile;
mod proofs;
mod refused;
mod resident;
mod scale;
mod shrink;
mod small_deltas;
mod spilled;
mod updates;
