//! The parts of a flow graph as `explain` and the profile both show them.

use draupnir_cursors::{Merge, Property, Version};
use draupnir_ir::{Place, Relation, Sources, Span};
use draupnir_planner::{Flow, Index, Read};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::choice::Choice;

/// A data operator.
pub(crate) struct DataNode {
    pub flow: Flow,
    pub index: Index,
    /// Whether the operator receives its flow, and so drops the duplicates or folds the values.
    pub receives: bool,
    pub backing: Choice,
}

impl DataNode {
    fn columns(&self) -> Vec<&str> {
        self.index.order.iter().map(|&column| self.flow.columns[column].name.as_str()).collect()
    }

    pub fn title(&self) -> String {
        format!("{}({})", self.flow.name, self.columns().join(", "))
    }

    /// What the operator does with the rows that it takes.
    pub fn role(&self) -> &'static str {
        match self.flow.merge {
            _ if self.index.delta_only => "index of the delta",
            _ if !self.receives => "index",
            None => "keeps rows as they come",
            Some(Merge::Distinct) => "deduplicates",
            Some(Merge::Min) => "keeps the least value of each key",
            Some(Merge::Max) => "keeps the greatest value of each key",
            Some(Merge::Sum { .. }) => "sums the values of each key",
            Some(Merge::By { .. }) => "folds the values of each key",
        }
    }

    /// The properties of a cursor, with the names of their keys.
    fn promises(&self, edge: &Edge) -> Vec<String> {
        let keyed = |name: &str, len: usize| format!("{name}({})", self.columns()[..len].join(", "));
        let name = |property: &Property| match *property {
            Property::Coalesced => "Coalesced".into(),
            Property::Clustered(len) => keyed("Clustered", len),
            Property::Sorted(len) => keyed("Sorted", len),
            Property::Closed => "Closed".into(),
        };
        edge.properties.iter().map(name).collect()
    }

    pub fn cursor(&self, edge: &Edge) -> String {
        let promises = self.promises(edge);
        let promises = if promises.is_empty() { "in any order".into() } else { promises.join(", ") };
        format!("{}, {promises}", rows_name(edge.version))
    }

    /// A cursor in JSON, with the id of the operator at its other end.
    pub fn cursor_json(&self, operator: impl Serialize, edge: &Edge) -> Value {
        json!({ "operator": operator, "rows": rows_name(edge.version), "properties": self.promises(edge) })
    }
}

impl Serialize for DataNode {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let backing = self.backing.name();
        json!({ "flow": self.flow.name, "columns": self.columns(), "backing": backing, "role": self.role() })
            .serialize(out)
    }
}

/// How often a compute operator runs.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub(crate) enum When {
    #[default]
    Once,
    EachRound,
    InSlices,
}

impl From<When> for &'static str {
    fn from(when: When) -> Self {
        match when {
            When::Once => "once",
            When::EachRound => "each round",
            When::InSlices => "in slices",
        }
    }
}

/// A cursor.
pub(crate) struct Edge {
    /// The number of the cursor's data operator.
    pub data: usize,
    pub version: Version,
    pub properties: Vec<Property>,
}

impl Edge {
    pub fn new(data: usize, read: &Read) -> Self {
        Self { data, version: read.version(), properties: read.properties().to_vec() }
    }
}

fn rows_name(version: Version) -> &'static str {
    match version {
        Version::Old => "old rows",
        Version::New => "delta",
        Version::All => "all rows",
    }
}

/// A rule on one line.
pub fn rule_text(sources: &Sources, span: Span) -> String {
    sources.snippet(span).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn load_steps(relation: &Relation) -> Vec<String> {
    let files = relation.inputs.iter().map(|io| format!("read {}", place_name(&io.place, "standard input")));
    let facts = (!relation.facts.is_empty()).then(|| format!("take the facts of the text: {}", relation.facts.len()));
    files.chain(facts).collect()
}

pub(crate) fn output_steps(relation: &Relation) -> Vec<String> {
    let writes = relation.outputs.iter().map(|io| format!("write {}", place_name(&io.place, "standard output")));
    writes.chain(relation.print_size.then(|| "count the rows".into())).collect()
}

pub(crate) fn copy_step(flow: &Flow) -> String {
    format!("copy {} into an index", flow.name)
}

fn place_name<'a>(place: &'a Place, stream: &'a str) -> &'a str {
    match place {
        Place::File(name) => name,
        Place::Standard => stream,
        Place::Given(_) => "the rows of the caller",
        Place::Kept => "the rows for the caller",
    }
}
