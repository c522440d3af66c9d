//! Why a fact holds, or why it does not. Nothing is stored for that: each step is found by a job over the state's tables.
//!
//! | Module | Job |
//! |---|---|
//! | `proof` | the answer, as a tree of steps |
//! | `steps`, `instance` | the texts of rows, and of literals with their values |
//! | `search` | how far a rule comes for a row |
//! | `prove`, `refute` | the steps for a fact that holds, and for one that does not |
//! | `fact` | what is asked about |

mod fact;
mod instance;
mod proof;
mod prove;
mod refute;
mod search;
mod steps;

pub use self::fact::Fact;
pub use self::proof::{Proof, Step, StepKind};
