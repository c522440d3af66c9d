//! The pragmas that are in force, and what those of the front end mean.

use draupnir_ir::{Diagnostic, Relation, Span, closest, near_miss};
use foldhash::{HashMap, HashSet};

use crate::ast::Name;
use crate::limits;
use crate::report::Reporter;

/// The keys that may be given more than once.
const REPEATABLE: [&str; 9] =
    ["cross-product", "libraries", "library-dir", "include-dir", "macro", "pragma", "show", "warn", "wno"];

/// The keys whose values are lists of relations.
const OF_RELATIONS: [&str; 5] =
    ["cross-product", "inline-exclude", "magic-transform", "magic-transform-exclude", "suppress-warnings"];

/// The other keys that have an effect.
const OTHERS: [&str; 6] = ["fact-dir", "jobs", "legacy", "no-warn", "output-dir", "souffle"];

/// The values of the pragma `souffle` that bring back only a part of Soufflé's ways. The second includes the first.
pub const SOUFFLE_SCOPES: [&str; 2] = ["aggregates", "arithmetic"];

/// What `wno` and `warn` take, besides the [`DEPRECATIONS`].
const WARNINGS: [&str; 7] = [
    "all",
    "cross-product",
    "no-rules-nor-facts",
    "no-subsumptive-rule",
    "useless-annotation",
    "useless-doc-comment",
    "var-appears-once",
];

/// The warnings that `legacy` turns off.
const DEPRECATIONS: [&str; 3] = ["deprecated-type-decl", "deprecated-qualifier", "dollar-sign"];

/// Keys and values, in order.
pub(crate) struct Pragmas(pub Vec<(String, String)>);

impl Pragmas {
    /// The pragmas that the caller gives, and those of the text with other keys. The report loses the warnings that
    /// they silence.
    pub fn settle(given: &[(String, String)], written: &[(Name, String)], report: &mut Reporter) -> Self {
        let is_single = |key: &Name| !REPEATABLE.contains(&key.text.as_str());
        let mut last = HashMap::default();
        for (key, _) in written.iter().filter(|(key, _)| is_single(key)) {
            report.extend(last.insert(&key.text, key.span).map(|earlier| repeated("pragma", key, earlier)));
        }
        written.iter().for_each(|(key, value)| check_spelling(key, value, report));
        let is_scope = |value: &str| value.is_empty() || SOUFFLE_SCOPES.contains(&value);
        for (key, value) in written.iter().filter(|(key, value)| key.text == "souffle" && !is_scope(value)) {
            let error = key.span.error(format!("the pragma `souffle` cannot have the value `{value}`"));
            report.add(error.with_hint(format!("give it none, or one of `{}`", SOUFFLE_SCOPES.join("` and `"))));
        }
        let counts = |key: &Name| {
            given.iter().all(|(other, _)| *other != key.text) && (!is_single(key) || last[&key.text] == key.span)
        };
        let written = written.iter().filter(|it| counts(&it.0)).map(|(key, value)| (key.text.clone(), value.clone()));
        let pragmas = Pragmas(written.chain(given.iter().cloned()).collect());
        let deprecations = DEPRECATIONS.into_iter().filter(|_| pragmas.has("legacy"));
        let silenced = pragmas.items("wno").chain(deprecations).chain(pragmas.has("no-warn").then_some("all"));
        report.silence(silenced.map(String::from).collect(), pragmas.items("warn").map(String::from).collect());
        pragmas
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(known, _)| known == key)
    }

    /// Whether the list under a key holds a relation's name, or `*`.
    pub fn lists(&self, key: &str, relation: &str) -> bool {
        self.items(key).any(|item| item == relation || item == "*")
    }

    /// The members of the lists under a key.
    pub fn items(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(known, _)| known == key).flat_map(|(_, list)| members(list))
    }
}

/// The warning for a pragma or a parameter that is given again.
pub(crate) fn repeated(what: &str, key: &Name, earlier: Span) -> Diagnostic {
    let warning = key.span.warning(format!("the {what} `{key}` is repeated, and the last counts"));
    warning.with_label(earlier, "this is ignored")
}

fn members(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

/// Warns of a key, or the name of a warning, that is nearly a known one. Any other may be meant for another engine.
fn check_spelling(key: &Name, value: &str, report: &mut Reporter) {
    let mut check = |what: &str, name: &str, known: &[&[&str]]| {
        if let Some(meant) = closest(name, known.concat()).filter(|&meant| meant != name) {
            let warning = key.span.warning(format!("the {what} `{name}` is unknown, and is ignored"));
            report.add(warning.suggesting(Some(meant)));
        }
    };
    check("pragma", &key.text, &[&REPEATABLE, &OF_RELATIONS, &OTHERS]);
    if matches!(key.text.as_str(), "wno" | "warn") {
        members(value).for_each(|name| check("warning", name, &[&WARNINGS, &DEPRECATIONS]));
    }
}

/// Warns of a name in a pragma that is nearly that of a relation.
pub(crate) fn check_relations(written: &[(Name, String)], relations: &[Relation], report: &mut Reporter) {
    let declared: HashSet<&str> = relations.iter().map(|relation| relation.name.as_str()).collect();
    let lists = written.iter().filter(|(key, _)| OF_RELATIONS.contains(&key.text.as_str()));
    let names = lists.flat_map(|(key, list)| members(list).map(move |name| (key, name)));
    for (key, name) in names.filter(|(_, name)| !declared.contains(name)).take(limits::DIAGNOSTICS) {
        let is_in_instance = || relations.iter().any(|it| it.name.rsplit('.').next() == Some(name));
        let meant = near_miss(name, relations.iter().map(|relation| relation.name.as_str()));
        if meant.is_some() && !is_in_instance() {
            let message = format!("the pragma `{key}` names `{name}`, which is not declared");
            report.add(key.span.warning(message).suggesting(meant));
        }
    }
}
