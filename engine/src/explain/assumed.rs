//! Sizes for a run that has not happened: from the lengths of the input files where they exist, and else a guess.

use draupnir_cursors::Version;
use draupnir_ir::{Diagnostic, Io, Kind, Place, Program, Relation};
use draupnir_planner::{FlowId, Graph, Index, Promise, Spread, Statistics};

use crate::io::input_files;
use crate::options::data_limit;
use crate::{Options, choice};

/// The rows of an input whose file is not there.
const UNKNOWN_ROWS: f64 = 100_000.0;

/// The part of a growing flow that is its delta.
const DELTA_SHARE: f64 = 0.05;

pub(super) struct Assumed<'a> {
    graph: &'a Graph,
    pub room: usize,
    pub rows: Vec<f64>,
    /// For each flow its data operators, each with its node.
    pub operators: Vec<Vec<(Index, Promise, usize)>>,
}

impl<'a> Assumed<'a> {
    pub fn new(graph: &'a Graph, options: &Options) -> Self {
        let (rows, operators) = (vec![1.0; graph.flows.len()], vec![Vec::new(); graph.flows.len()]);
        Self { graph, room: choice::room(data_limit(options), 0), rows, operators }
    }
}

/// The rows that the facts and files of a relation give.
pub(super) fn given_rows(relation: &Relation, options: &Options) -> f64 {
    let line: f64 = relation.columns.iter().map(|column| if column.kind == Kind::Symbol { 24.0 } else { 6.0 }).sum();
    let rows_of = |io: &Io| {
        let Place::File(name) = &io.place else { return None };
        let files = input_files(io, name, options).ok()?.files;
        files.iter().map(|file| Some(file.metadata().ok()?.len() as f64 / line.max(1.0))).sum()
    };
    relation.facts.len() as f64 + relation.inputs.iter().map(|io| rows_of(io).unwrap_or(UNKNOWN_ROWS)).sum::<f64>()
}

/// One warning for all the inputs whose sizes are a guess.
pub(crate) fn missing_inputs(program: &Program, options: &Options) -> Option<Diagnostic> {
    let inputs = program.relations.iter().flat_map(|relation| &relation.inputs);
    let mut missing = inputs.filter_map(|io| {
        let Place::File(name) = &io.place else { return None };
        let first = input_files(io, name, options).map_or_else(|error| error.path, |found| found.files[0].clone());
        (!first.exists()).then_some((io.span, first))
    });
    let (span, path) = missing.next()?;
    let message = match missing.count() {
        0 => format!("{} is not there, so the plan assumes {UNKNOWN_ROWS} rows", path.display()),
        more => {
            format!("{} and {more} more are not there, so the plan assumes {UNKNOWN_ROWS} rows each", path.display())
        }
    };
    Some(Diagnostic::warning(span, message).with_hint("`-F` names the folder of facts"))
}

impl Statistics for Assumed<'_> {
    fn flows(&self) -> usize {
        self.graph.flows.len()
    }

    fn rows(&self, flow: FlowId, version: Version) -> f64 {
        self.rows[flow] * if version == Version::New { DELTA_SHARE } else { 1.0 }
    }

    /// Three rows for each value, unless all columns are given.
    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        let crowd = if columns.len() == self.graph.flows[flow].order.len() { 1.0 } else { 3.0 };
        Spread { distinct: self.rows(flow, version) / crowd, crowd }
    }

    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)> {
        let lasting = self.operators[flow].iter().filter(|(index, ..)| !index.delta_only);
        lasting.map(|(index, promise, _)| (index.clone(), *promise)).collect()
    }

    fn fits(&self, flow: FlowId, version: Version) -> bool {
        choice::likely_fits(self.rows(flow, version), self.graph.flows[flow].order.len(), self.room)
    }
}
