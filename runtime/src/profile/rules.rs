//! The time and the rows of each rule, and the rules that share each commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use draupnir_ir::report::Location;
use draupnir_ir::{Program, Sources, Span};
use draupnir_planner::{FlowId, Graph};
use serde::{Serialize, Serializer};

use super::json::JsonId;
use crate::describe::rule_text;

/// The characters of a rule that are shown: a screenful. Generated rules can be megabytes long.
const LONGEST_TEXT: usize = 2000;

/// An index into [`RuleProfiles::entries`].
pub(crate) type RuleId = usize;

/// A rule and the flow that it adds to. A rule of several heads, or of a component, has several keys.
pub(crate) type RuleKey = (Span, FlowId);

/// A kind of work that takes time. Only the first four are done for rules.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Planning,
    Indexing,
    Joining,
    Committing,
    Loading,
    Writing,
    Other,
}

/// The seconds of the first `N` kinds of [`Work`].
#[derive(Clone, Copy)]
pub(super) struct WorkTimes<const N: usize = 7>([f64; N]);

impl<const N: usize> WorkTimes<N> {
    pub fn add(&mut self, work: Work, seconds: f64) {
        self.0[work as usize] += seconds;
    }
}

impl<const N: usize> Default for WorkTimes<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

impl<const N: usize> Serialize for WorkTimes<N> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let names = ["planning", "indexing", "joining", "committing", "loading", "writing", "other"];
        out.collect_map(names.into_iter().zip(self.0))
    }
}

#[derive(Clone, Default, Serialize)]
pub(super) struct RuleProfile {
    pub stratum: usize,
    pub seconds: f64,
    pub parts: WorkTimes<4>,
    pub derived: u64,
    pub times_planned: u32,
    pub read_back: u64,
    /// The most bytes that one of its stages has read and added to, since the run first spilled.
    #[serde(skip)]
    pub working_set: usize,
    #[serde(skip)]
    pub key: RuleKey,
    /// How many of the rule's plans are described.
    #[serde(skip)]
    pub plans: u32,
    /// The rows that the rule derived for the commit that comes next, or that came last.
    #[serde(skip)]
    pub uncommitted: u64,
    /// The rule's place among the rules of the open round, if it is one of them.
    #[serde(skip)]
    pub in_round: usize,
}

/// The rules that share the time of a flow's commit.
#[derive(Clone, Default)]
pub(super) struct Writers {
    pub rules: Vec<RuleId>,
    pub is_committed: bool,
}

#[derive(Clone, Default)]
pub(super) struct RuleProfiles {
    pub entries: Vec<RuleProfile>,
    pub sources: Arc<Sources>,
    pub flow_names: Arc<[String]>,
    pub writers: Vec<Writers>,
    /// The rule that has taken longest in this stratum.
    pub busiest: Option<RuleId>,
    ids: HashMap<RuleKey, RuleId>,
    /// The places of declarations, which are also those of the tasks that the planner makes up for them.
    declarations: Arc<HashSet<Span>>,
}

impl RuleProfiles {
    pub fn new(program: &Program, graph: &Graph, sources: Arc<Sources>) -> Self {
        Self {
            sources,
            flow_names: graph.flows.iter().map(|flow| flow.name.clone()).collect(),
            writers: vec![Writers::default(); graph.flows.len()],
            declarations: Arc::new(program.relations.iter().map(|relation| relation.span).collect()),
            ..Self::default()
        }
    }

    /// The number of a rule, which gets an entry when it is first seen.
    pub fn id(&mut self, key: RuleKey, stratum: usize) -> RuleId {
        *self.ids.entry(key).or_insert_with(|| {
            self.entries.push(RuleProfile { key, stratum, ..RuleProfile::default() });
            self.entries.len() - 1
        })
    }

    pub fn add_time(&mut self, id: RuleId, work: Work, seconds: f64) {
        self.entries[id].parts.add(work, seconds);
        self.entries[id].seconds += seconds;
        if self.busiest.is_none_or(|busiest| self.entries[id].seconds > self.entries[busiest].seconds) {
            self.busiest = Some(id);
        }
    }

    /// Counts rows that a rule has derived for its head.
    pub fn add_rows(&mut self, id: RuleId, rows: u64) {
        let writers = &mut self.writers[self.entries[id].key.1];
        if std::mem::take(&mut writers.is_committed) {
            writers.rules.drain(..).for_each(|writer| self.entries[writer].uncommitted = 0);
        }
        let rule = &mut self.entries[id];
        if rule.uncommitted == 0 {
            writers.rules.push(id);
        }
        rule.derived += rows;
        rule.uncommitted += rows;
    }

    pub fn relation(&self, id: RuleId) -> &str {
        &self.flow_names[self.entries[id].key.1]
    }

    /// The text of a rule on one line, and its place.
    pub fn quote(&self, id: RuleId) -> (String, Location) {
        let (span, _) = self.entries[id].key;
        let mut text = match self.declarations.contains(&span) {
            true => format!("({}, implied by a declaration)", self.relation(id)),
            false => rule_text(&self.sources, span),
        };
        if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
            text.replace_range(end.., " ...");
        }
        let place = self.sources.location(span);
        (text, Location::new(place.file.to_owned(), place.line as u64, place.column as u64))
    }
}

/// A rule as it is written out. Only one rule's text is in memory at a time.
#[derive(Serialize)]
struct QuotedRule<'a> {
    id: JsonId<'R'>,
    place: String,
    text: String,
    relation: &'a str,
    #[serde(flatten)]
    rule: &'a RuleProfile,
}

impl Serialize for RuleProfiles {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.entries.iter().enumerate().map(|(id, rule)| {
            let (text, place) = self.quote(id);
            QuotedRule { id: JsonId(id), place: place.to_string(), text, relation: self.relation(id), rule }
        }))
    }
}
