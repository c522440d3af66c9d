//! Why a fact holds, or why it does not. The tree is kept flat, so that nothing recurses however deep it is.

use std::fmt::{self, Write};
use std::sync::Arc;

use draupnir_ir::report::Location;
use serde_json::json;

/// Steps that are deeper than this show their depth and are indented no further, which leaves half a wide terminal for text.
const MOST_INDENTS: usize = 32;

/// A tree of steps with a fact at its root. It displays as an indented list, whose wording may change between versions.
#[derive(Clone, Debug)]
pub struct Proof {
    steps: Vec<Step>,
}

/// What a [`Step`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StepKind {
    /// A row that was given: by an input, a fact of the program or a transaction.
    Input,
    /// A row that a rule derives. Its premises are the atoms and aggregates of the rule's body.
    Derived,
    /// A row with a `count`, `sum` or `mean` in its head. Its premises are all the items.
    Group,
    /// One binding of a rule that such a row folds.
    Item,
    /// A negated atom that no row matches.
    Absent,
    /// The value of an aggregate in a body.
    Aggregate,
    /// A row whose proof comes earlier.
    Repeated,
    /// A row that no rule gives from the rows that remain: a join of a lattice, one that came from a subsumed row, or one
    /// with a number from `ord`, `autoinc` or a round.
    Unexplained,
    /// A row or an item at the greatest depth that was asked for, whose premises are left out.
    Cut,
    /// The root, if the fact does not hold. The remaining kinds occur only below it.
    Missing,
    /// A rule that does not give the fact. Its premises are the literals of a binding that comes furthest, and the last is
    /// the one that no binding passes.
    Attempt,
    /// An atom, a negated atom or an aggregate that such a binding passes, or the row that fails a negated atom.
    Satisfied,
    /// A literal or a head that no binding passes, or a fact that is not among the input rows.
    Failed,
    /// The fact, where a rule or an input gives it but the relation does not keep it.
    Discarded,
    /// A row that the relation keeps in the place of the fact, by a choice, a subsumption, a lattice or an aggregate.
    Rival,
}

/// Writes the name of the kind in lower case, as in JSON.
impl fmt::Display for StepKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One line of a [`Proof`].
#[derive(Clone, Debug)]
pub struct Step {
    pub(crate) depth: usize,
    pub(crate) kind: StepKind,
    pub(crate) text: String,
    pub(crate) relation: Option<String>,
    /// The row as a JSON array, or an empty string.
    pub(crate) row: String,
    pub(crate) rule: Option<Arc<(Location, String)>>,
    pub(crate) reason: String,
    /// The variables as a JSON object, or an empty string.
    pub(crate) values: String,
}

impl Step {
    pub(crate) fn new(kind: StepKind, text: String) -> Self {
        let [row, reason, values] = Default::default();
        Self { depth: 0, kind, text, relation: None, row, rule: None, reason, values }
    }

    pub(crate) fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..self }
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.relation.iter().chain([&self.text, &self.row, &self.reason, &self.values]).map(String::capacity).sum()
    }

    /// How far the step is below the root. It is a premise of the nearest step before it that is less deep.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// What the step is.
    pub fn kind(&self) -> StepKind {
        self.kind
    }

    /// What the step says, as a program would: `path(1, "a")`, `!edge(1, _)` or `count = 3`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The relation of a row or of a negated atom.
    pub fn relation(&self) -> Option<&str> {
        self.relation.as_deref()
    }

    /// The step's values as an array in JSON, with `null` for `_`. An item has none.
    pub fn row(&self) -> Option<&str> {
        Some(self.row.as_str()).filter(|row| !row.is_empty())
    }

    /// The place and the text of the step's rule. A step that an `eqrel` implies has none.
    pub fn rule(&self) -> Option<(&Location, &str)> {
        self.rule.as_deref().map(|(location, text)| (location, text.as_str()))
    }

    /// Why a literal fails, or why a row is or is not kept, for people.
    pub fn reason(&self) -> Option<&str> {
        Some(self.reason.as_str()).filter(|reason| !reason.is_empty())
    }

    /// For a literal or a head that fails, the variables that have values by then, as an object in JSON.
    pub fn values(&self) -> Option<&str> {
        Some(self.values.as_str()).filter(|values| !values.is_empty())
    }

    /// What is said of the step beside its text, its reason and its rule.
    fn label(&self) -> &'static str {
        match (self.kind, self.rule.is_some()) {
            (StepKind::Input, _) => "input",
            (StepKind::Derived | StepKind::Item, true) => "by",
            (StepKind::Derived | StepKind::Item, false) => "by eqrel",
            (StepKind::Group, _) => "folds these items",
            (StepKind::Absent, _) => "absent",
            (StepKind::Aggregate, _) => "aggregate",
            (StepKind::Repeated, _) => "shown above",
            (StepKind::Unexplained, _) => "depends on the order of evaluation",
            (StepKind::Cut, true) => "... cut here, by",
            (StepKind::Cut, false) => "... cut here",
            (StepKind::Missing, _) => "does not hold",
            (StepKind::Attempt, true) => "not by",
            (StepKind::Attempt, false) => "not by eqrel",
            (StepKind::Satisfied, _) => "holds",
            (StepKind::Failed, _) => "fails",
            (StepKind::Discarded, true) => "is not kept, though derived by",
            (StepKind::Discarded, false) => "is not kept",
            (StepKind::Rival, true) => "is kept instead, by",
            (StepKind::Rival, false) => "is kept instead",
        }
    }

    /// Writes the step's object as far as its premises. Serde would recurse into those.
    fn open_json(&self, out: &mut String) -> fmt::Result {
        write!(out, r#"{{"kind":"{}","text":{}"#, self.kind, json!(self.text))?;
        self.relation.iter().try_for_each(|name| write!(out, r#","relation":{}"#, json!(name)))?;
        self.row().iter().try_for_each(|row| write!(out, r#","row":{row}"#))?;
        self.reason().iter().try_for_each(|reason| write!(out, r#","reason":{}"#, json!(reason)))?;
        self.values().iter().try_for_each(|values| write!(out, r#","values":{values}"#))?;
        if let Some((place, text)) = self.rule() {
            write!(out, r#","rule":{}"#, json!({ "file": place.file(), "line": place.line(), "text": text }))?;
        }
        out.write_str(r#","premises":["#)
    }
}

impl Proof {
    pub(crate) fn new(steps: Vec<Step>) -> Self {
        Self { steps }
    }

    /// Whether the fact holds. If not, the steps say why not.
    pub fn holds(&self) -> bool {
        self.steps[0].kind != StepKind::Missing
    }

    /// The root, and after each step the trees of its premises.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The tree as one JSON object, which `docs/database.md` describes.
    pub fn to_json(&self) -> String {
        let mut out = String::new();
        for (at, step) in self.steps.iter().enumerate() {
            _ = step.open_json(&mut out);
            let next = self.steps.get(at + 1).map(Step::depth);
            let closed = step.depth + 1 - next.unwrap_or(0);
            out += &"]}".repeat(closed);
            out.extend((closed > 0 && next.is_some()).then_some(','));
        }
        out
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, step) in self.steps.iter().enumerate() {
            write!(out, "{}{:2$}", if at == 0 { "" } else { "\n" }, "", 2 * step.depth.min(MOST_INDENTS))?;
            if step.depth > MOST_INDENTS {
                write!(out, "[{}] ", step.depth)?;
            }
            write!(out, "{}  {}", step.text, step.label())?;
            step.rule()
                .iter()
                .try_for_each(|(place, text)| write!(out, " {}:{}  {text}", place.file(), place.line()))?;
            step.reason().iter().try_for_each(|reason| write!(out, ": {reason}"))?;
        }
        Ok(())
    }
}
