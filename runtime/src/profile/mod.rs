//! What a run notes of itself for a [`Monitor`](crate::Monitor). A run that has none notes nothing.
//!
//! | Module | Activity |
//! |---|---|
//! | [`monitor`], [`progress`], [`interrupt`] | the public API: watching a run, and stopping it |
//! | [`recorder`] | the run's way into its record |
//! | [`record`] | the events of a run, and what each changes |
//! | [`clock`] | giving each moment of the run to the work that it went on |
//! | [`meters`] | what the rows and the time of a pipeline count as |
//! | [`document`] | the profile, whose fields are those of its JSON |
//! | [`rules`], [`operators`] | the rules and the operators that really ran |
//! | [`rounds`], [`samples`] | the two series, which are thinned as they grow |
//! | [`json`], [`report`] | the profile as JSON, and as a page |

mod clock;
mod document;
mod interrupt;
mod json;
mod meters;
mod monitor;
mod operators;
mod progress;
mod record;
mod recorder;
mod report;
mod rounds;
mod rules;
mod samples;
mod thrashing;

pub(crate) use self::clock::Activity;
pub use self::interrupt::Interrupt;
pub use self::monitor::{Monitor, ProfileFormat};
pub(crate) use self::operators::{DataId, Described, Tag};
pub use self::progress::{Phase, Progress};
pub(crate) use self::record::RunRecord;
pub use self::recorder::Recorder;
pub(crate) use self::rules::RuleKey;
