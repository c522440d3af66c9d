//! The [`Dataflow`], with its scheduler and its threads. Internal to Draupnir: no stable API.
//!
//! It knows no file format: rows come from a [`Source`] and go to some [`Outputs`]. Each module uses only those before it.
//!
//! | Module | Job |
//! |---|---|
//! | `tuning`, `choice` | what a test may force, and which backing a data operator gets |
//! | `describe`, `profile` | the flow graph in words, and what a run notes of itself |
//! | `resources`, `definition` | the threads, memory and time that a call may use, and the program that it runs |
//! | `execution` | one call, while it runs |
//! | `table`, `result`, `endpoints` | rows that outlast an epoch, and the traits of sources and outputs |
//! | `flows` | the data operators that exist, and their statistics |
//! | `stages`, `groups` | one compute operator on all workers |
//! | `plans` | planning a query when sizes shift, and keeping compiled plans |
//! | `tasks` | running the rules of a round, and telling a failed operation from an error |
//! | `fixpoint` | the strategies that take a recursion to its fixpoint |
//! | `explain` | showing a flow graph without running it |
//! | `scheduler` | one epoch of a flow graph, stratum by stratum |
//! | `views` | the relations that stay between epochs, and their maintenance |
//! | `dataflow` | `push` and `advance` |

mod choice;
mod dataflow;
mod definition;
mod describe;
mod endpoints;
mod execution;
mod explain;
mod fixpoint;
mod flows;
mod groups;
mod plans;
mod profile;
mod resources;
mod result;
mod scheduler;
mod stages;
mod table;
mod tasks;
mod tuning;
mod views;

pub use choice::Demand;
pub use dataflow::Dataflow;
pub use definition::{Definition, Dialect};
pub use describe::rule_text;
pub use endpoints::{Defer, Intake, OutputRows, Outputs, Push, Sign, Source};
pub use execution::{Execution, PendingCall};
pub use explain::{ExplainFormat, explain};
pub use flows::{Prefetched, Shares, morsels};
pub use profile::{Interrupt, Monitor, Phase, ProfileFormat, Progress, Recorder};
pub use resources::{
    Callback, MAXIMUM_THREADS, MINIMUM_MEMORY, Resources, SharedBudget, Threads, check_unstarted, most_memory,
    program_room, weight_of,
};
pub use result::SortedRows;
pub use table::{Change, Table, Tables};
pub use tuning::{Counts, Forced, Tuning};
pub use views::{Catalog, JobResults, Loaded, View, Views};
