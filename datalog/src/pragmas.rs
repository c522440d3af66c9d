//! The pragmas that are in force, and what those of the front end mean.

use std::collections::HashMap;

use crate::Diagnostic;
use crate::ast::Name;
use crate::diagnostic::Report;

/// The keys that may be given more than once.
const REPEATABLE: [&str; 8] = ["libraries", "library-dir", "include-dir", "macro", "pragma", "show", "warn", "wno"];

/// The warnings that `legacy` turns off.
const DEPRECATIONS: [&str; 3] = ["deprecated-type-decl", "deprecated-qualifier", "dollar-sign"];

/// Keys and values, in order.
pub(crate) struct Pragmas(pub Vec<(String, String)>);

impl Pragmas {
    /// Those that the caller gives, and those of the text with other keys. The report loses the warnings that they silence.
    pub fn settle(given: &[(String, String)], written: &[(Name, String)], report: &mut Report) -> Self {
        let is_single = |key: &Name| !REPEATABLE.contains(&key.text.as_str());
        let mut last = HashMap::new();
        for (key, _) in written.iter().filter(|(key, _)| is_single(key)) {
            if let Some(earlier) = last.insert(&key.text, key.span) {
                let warning = Diagnostic::warning(
                    key.span,
                    format!("the pragma `{}` is repeated, and the last counts", key.text),
                );
                report.add(warning.with_label(earlier, "this is ignored"));
            }
        }
        let counts = |key: &Name| {
            given.iter().all(|(other, _)| *other != key.text) && (!is_single(key) || last[&key.text] == key.span)
        };
        let written =
            written.iter().filter(|(key, _)| counts(key)).map(|(key, value)| (key.text.clone(), value.clone()));
        let pragmas = Pragmas(written.chain(given.iter().cloned()).collect());
        let implied =
            DEPRECATIONS.into_iter().filter(|_| pragmas.has("legacy")).chain(pragmas.has("no-warn").then_some("all"));
        report.silence(
            pragmas.items("wno").chain(implied).map(String::from).collect(),
            pragmas.items("warn").map(String::from).collect(),
        );
        pragmas
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(known, _)| known == key)
    }

    /// Whether the list under a key holds a relation's name, or `*`.
    pub fn lists(&self, key: &str, relation: &str) -> bool {
        self.items(key).any(|item| item == relation || item == "*")
    }

    fn items(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(known, _)| known == key).flat_map(|(_, list)| list.split(',')).map(str::trim)
    }
}
