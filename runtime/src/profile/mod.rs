//! What a run notes of itself for a [`Monitor`](crate::Monitor). A run that has none notes nothing.
//!
//! | Module | Activity |
//! |---|---|
//! | [`monitor`], [`progress`], [`interrupt`] | the public API: watching a run, and stopping it |
//! | [`recorder`] | the run's way into its record |
//! | [`record`] | strata, rules, loads and outputs, and their counts |
//! | [`time`] | giving each moment of the run to the work that it went on |
//! | [`meters`] | what the rows and the time of a pipeline count as |
//! | [`graph`] | the operators that really ran |
//! | [`rounds`], [`samples`] | the two series, which are thinned as they grow |
//! | [`json`], [`report`] | the profile as JSON, and as a page |

mod graph;
mod interrupt;
mod json;
mod meters;
mod monitor;
mod progress;
mod record;
mod recorder;
mod report;
mod rounds;
mod samples;
mod time;

pub(crate) use self::graph::{DataId, Described};
pub use self::interrupt::Interrupt;
pub(crate) use self::json::write_json;
pub use self::monitor::{Monitor, ProfileFormat};
pub use self::progress::{Phase, Progress};
pub(crate) use self::record::{Profile, Record, RuleKey, Tag};
pub use self::recorder::Recorder;
pub(crate) use self::time::Activity;
