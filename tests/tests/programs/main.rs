//! Whole programs, whose results are known from a fixture, from the reference evaluator or from crepe.

mod check;
mod crepe_oracle;
mod examples;
mod fixtures;
mod generated;
