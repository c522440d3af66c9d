//! A database: the tables of a program, kept in one file and maintained by the jobs of [`draupnir_planner::stored`].
//!
//! A [`State`] never changes. A writer makes the next from it, and they share all that the update has not touched.
//!
//! | Module | Job |
//! |---|---|
//! | [`design`], [`table`], [`state`] | the program, the rows of one relation, and all of them together |
//! | [`manifest`] | a state in the file |
//! | [`folder`], [`store`], [`lock`] | a folder, its latest state, and who may replace it |
//! | [`work`] | what each operation runs in |
//! | [`build`], [`update`], [`sweep`] | a state from scratch, from the one before, and with a new dictionary |
//! | [`upgrade`] | a state from one that an earlier release has stored |
//! | [`text`], [`query`], [`cache`], [`why`] | questions, the keys of partial relations that they need, and proofs |

mod build;
mod cache;
mod design;
mod folder;
mod lock;
mod manifest;
mod query;
mod state;
mod store;
mod sweep;
mod table;
mod text;
mod update;
mod upgrade;
mod why;
mod work;

pub(crate) use self::build::Source;
pub(crate) use self::design::Design;
pub(crate) use self::lock::Writing;
pub(crate) use self::query::Question;
pub(crate) use self::state::State;
pub(crate) use self::store::Store;
pub(crate) use self::table::Table;
pub(crate) use self::update::{Edits, Effect};
pub(crate) use self::work::Work;
