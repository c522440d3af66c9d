//! The rules of a stored program as they are written, so that one can be named.

use draupnir_datalog::{self as datalog, ast};
use draupnir_ir::{Program, Span};
use draupnir_runtime::{Definition, rule_text};

use crate::Location;

/// A clause with a body in the program of a [`Database`](crate::Database), after preprocessing. One in a component stands for
/// its copies in all instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    location: Location,
    text: String,
    heads: Vec<String>,
    /// Its place in the program's whole text, with any `.plan`.
    span: Span,
}

impl Rule {
    /// All rules of a program, in the order of its text.
    pub(super) fn all(program: &Definition) -> Vec<Self> {
        let sources = &program.sources;
        let tree = datalog::parse_checked(sources, program.checked.text.file, program.dialect.no_preprocessor);
        let of = |rule: &ast::Rule| Self {
            location: Location::of(rule.span, sources),
            text: rule_text(sources, rule.span),
            heads: rule.heads.iter().map(|head| head.relation.text.clone()).collect(),
            span: rule.span.to(rule.plans.last().map_or(rule.span, |plan| plan.span)),
        };
        let mut rules = Vec::new();
        let mut scopes = vec![&tree];
        while let Some(scope) = scopes.pop() {
            rules.extend(scope.rules.iter().map(of));
            scopes.extend(scope.components.iter().map(|component| &component.body));
        }
        rules.sort_by_key(|rule| rule.span);
        rules
    }

    /// Its place in a program that may have had more text added since, if it is still there.
    pub(super) fn span_in(&self, program: &Definition) -> Option<Span> {
        let is_same = |rule: &Self| {
            (rule.span.start, &rule.location, &rule.text) == (self.span.start, &self.location, &self.text)
        };
        Self::all(program).into_iter().find(is_same).map(|rule| rule.span)
    }

    /// Where it is written.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Its text, on one line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The relations of its heads, as it names them.
    pub fn heads(&self) -> impl ExactSizeIterator<Item = &str> {
        self.heads.iter().map(String::as_str)
    }
}

/// The names of the relations that have a rule or a subsumption in a part of a program's text.
pub(super) fn heads_at(program: &Program, part: Span) -> Vec<&str> {
    let rules = program.rules.iter().chain(&program.subsumptions).filter(|rule| part.contains(rule.span));
    rules.map(|rule| program.relations[rule.head].name.as_str()).collect()
}
