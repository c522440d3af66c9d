//! A database: the tables of a program, kept in one file and maintained by the jobs of [`draupnir_planner::stored`].
//!
//! A [`State`] never changes. A writer makes the next from it, and they share all that the update has not touched.
//!
//! | Module | Job |
//! |---|---|
//! | [`database`], [`snapshot`], [`transaction`], [`proof`] | the public API |
//! | [`design`], [`state`] | the program, and the [tables](crate::table) of all its relations |
//! | [`manifest`] | a state in the file |
//! | [`folder`], [`store`], [`lock`] | a folder, its latest state, and who may replace it |
//! | [`work`] | what each operation runs in |
//! | [`build`], [`update`], [`sweep`] | a state from scratch, from the one before, and with a new dictionary |
//! | [`upgrade`] | a state from one that an earlier release has stored |
//! | [`text`], [`query`], [`cache`], [`why`] | questions, the keys of partial relations that they need, and proofs |

mod build;
mod cache;
mod database;
mod design;
mod folder;
mod lock;
mod manifest;
mod proof;
mod query;
mod snapshot;
mod state;
mod store;
mod sweep;
mod text;
mod transaction;
mod update;
mod upgrade;
mod why;
mod work;

pub use self::database::Database;
pub(crate) use self::design::Design;
pub(crate) use self::lock::Writing;
pub use self::proof::{Proof, Step, StepKind};
pub(crate) use self::query::Question;
pub use self::snapshot::Snapshot;
pub(crate) use self::state::State;
pub(crate) use self::store::Store;
pub use self::transaction::{Changes, Transaction};
pub(crate) use self::work::Work;
