//! Describes the flow graph of a program without running it.
//!
//! It calls the planner and the choice of backings that a run calls. Only the sizes are assumed, so a run, which sees
//! the real ones, may pick other join orders.

mod assumed;
mod build;
mod render;

use draupnir_cursors::{Property, Version};
use draupnir_datalog::Sources;
use draupnir_datalog::program::Program;
use draupnir_planner::{Flow, Index, Read};

pub(crate) use self::assumed::missing_inputs;
pub(crate) use self::build::{copy_step, load_steps, output_steps, rule_text};
pub(crate) use self::render::rows_name;
use crate::schedule::choice::Choice;
use crate::{ExplainFormat, Options};

pub(crate) fn explain(program: &Program, sources: &Sources, options: &Options, format: ExplainFormat) -> String {
    let picture = build::picture(program, sources, options);
    match format {
        ExplainFormat::Text => render::text(&picture),
        ExplainFormat::Dot => render::dot(&picture),
        ExplainFormat::Json => render::json(&picture),
    }
}

/// The alternating graph. Edges go only from one kind of node to the other.
#[derive(Default)]
struct Picture {
    data: Vec<DataNode>,
    compute: Vec<ComputeNode>,
    /// What has become of the calls of functions, each with its place.
    remarks: Vec<(String, String)>,
}

pub(crate) struct DataNode {
    pub flow: Flow,
    pub index: Index,
    /// Whether it receives its flow, and so drops the duplicates or folds the values.
    pub receives: bool,
    pub backing: Choice,
}

struct ComputeNode {
    stratum: usize,
    when: When,
    /// The place and the text of its rule.
    rule: Option<(String, String)>,
    steps: Vec<String>,
    reads: Vec<Edge>,
    /// An index into [`Picture::data`].
    writes: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Once,
    EachRound,
    InSlices,
}

/// A cursor.
pub(crate) struct Edge {
    /// An index into [`Picture::data`].
    pub data: usize,
    pub version: Version,
    pub properties: Vec<Property>,
}

impl Edge {
    pub fn new(data: usize, read: &Read) -> Self {
        Self { data, version: read.version(), properties: read.properties().to_vec() }
    }
}
