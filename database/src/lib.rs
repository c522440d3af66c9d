//! Commits, snapshots, proofs and partial state. Internal to Draupnir: no stable API.
//!
//! A database is a resident dataflow whose views are kept in one file. A [`State`] never changes. A writer makes the next
//! from it, and they share all that the update has not touched. Each module uses only those before it.
//!
//! | Module | Job |
//! |---|---|
//! | `state`, `compiler` | the views of one commit, and the front end that reads their program |
//! | `build`, `sweep`, `upgrade` | a state from scratch, with a new dictionary, and from that of an earlier release |
//! | `partial` | the keys that partial relations have |
//! | `manifest` | a state in the file |
//! | `folder`, `lock`, `calls`, `store` | a folder, who may write it, what its calls may use, and its latest state |
//! | `query`, `why` | questions and proofs |

mod build;
mod calls;
mod compiler;
mod folder;
mod lock;
mod manifest;
mod partial;
mod query;
mod state;
mod store;
mod sweep;
mod upgrade;
mod why;

pub use build::surplus;
pub use calls::Concurrency;
pub use compiler::{Compiler, FrontEnd};
pub use lock::Writing;
pub use query::Question;
pub use state::State;
pub use store::Store;
pub use why::{Fact, Proof, Step, StepKind};
