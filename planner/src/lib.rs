//! From a checked program to a flow graph. Internal to Draupnir: no stable API.
//!
//! The planner is pure, and names properties, never backings. It works in three steps.
//!
//! | When | Step | Gives |
//! |---|---|---|
//! | once for a program | `optimise` | its functions made simpler, and their calls made terms, filters and folds |
//! | once | [`lower`] | after the rewrites that `rewrite` lists, a [`Graph`]: flows, and strata of conjunctive [`Query`]s with aggregates and deltas made explicit |
//! | whenever sizes shift | [`plan`], [`merge_flows`] | a [`Plan`] for each query: compute operators ([`Stage`]s) and the indexes they read |

mod describe;
mod domains;
mod driven;
mod feedback;
mod flow;
#[cfg(feature = "functions")]
mod functions;
mod graph;
mod inspect;
mod join;
mod join_hints;
mod lower;
mod merging;
mod need;
mod ordered_groups;
mod query;
mod range_fold;
mod rewrite;
mod rules;
mod searches;
mod sets;
mod sort;
mod stage;
mod statistics;
pub mod stored;
mod suspects;
mod weight;

pub use domains::Renumbered;
pub use feedback::{FanOut, StepRows};
pub use flow::{Flow, FlowId};
#[cfg(feature = "functions")]
pub use functions::optimise;
pub use graph::{Graph, Kernel, Limit, Load, NameDomain, Reconciliation, Stratum, Task};
pub use join::{PlanRequest, merge_flows, plan};
pub use lower::{lower, lower_until};
pub use ordered_groups::{Apply, GroupAction, Ordered, OrderedGroups};
pub use query::{Finish, Query, Split};
pub use range_fold::{FoldedRange, RangeLimit, Summary};
pub use stage::{Bounds, Plan, PlanShape, PlanSuffix, Read, Stage, Step};
pub use statistics::{Index, JoinSample, Promise, Side, Spread, Statistics};
pub use suspects::{Blame, Suspect};
pub use weight::weight_of_copies;

use query::{Atom, Condition};
