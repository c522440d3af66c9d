//! Describes the flow graph of a program without running it.
//!
//! It calls the planner and the choice of backings that a run calls. Only the sizes are assumed, so a run, which sees
//! the real ones, may pick other join orders.

mod assumed;
mod build;
mod render;

use draupnir_ir::{Program, Relation, Sources};

use crate::describe::{DataNode, Edge, When};
use crate::resources::Resources;

/// Describes the flow graph of a program. `given_rows` guesses what the inputs and the facts of a relation give.
pub fn explain(
    program: &Program,
    sources: &Sources,
    resources: &Resources,
    given_rows: &dyn Fn(&Relation) -> f64,
    format: ExplainFormat,
) -> String {
    let explanation = build::explanation(program, sources, resources, given_rows);
    match format {
        ExplainFormat::Text => render::text(&explanation),
        ExplainFormat::Dot => render::dot(&explanation),
        ExplainFormat::Json => render::json(&explanation),
    }
}

/// The alternating graph. Edges go only from one kind of node to the other.
#[derive(Default)]
struct Explanation {
    data: Vec<DataNode>,
    compute: Vec<ComputeNode>,
    /// What has become of the calls of functions, each with its place.
    remarks: Vec<(String, String)>,
}

struct ComputeNode {
    stratum: usize,
    when: When,
    /// The place and the text of its rule.
    rule: Option<(String, String)>,
    steps: Vec<String>,
    reads: Vec<Edge>,
    /// An index into [`Explanation::data`].
    writes: Option<usize>,
}

/// The form of `Program::explain`'s answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// For people.
    #[default]
    Text,
    /// For Graphviz.
    Dot,
    /// For programs.
    Json,
}
