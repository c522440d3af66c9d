//! Warns of a rule that pairs every row of some atoms with every row of others.
//!
//! Whether that matters depends on relations that later clauses define. So each clause leaves a join graph, no larger than
//! itself, and the join graphs are judged in the order of the strata.

use draupnir_ir::{Comparison, Diagnostic, Program, RelationId, Span, VariableId, near_miss};
use foldhash::{HashMap, HashSet};

use super::classes::Classes;
use super::resolved::{Compare, Literal, NodeId, NodeKind, Resolved};
use crate::ast::{Callee, Term, TermKind};
use crate::grounding::{Groundness, Origin, Role};
use crate::pragmas::Pragmas;
use crate::report::Reporter;

/// The name of the warning, and the key of the pragma that lists the relations in which a product is meant.
const NAME: &str = "cross-product";

/// The most rows of a table that is there to be combined with everything: settings, directions, the ten digits.
const FEW: usize = 10;

/// A number of rows that the text does not bound.
const MANY: usize = usize::MAX;

/// The atoms that a warning marks, so that its picture fits a screen.
const MARKED: usize = 8;

/// What connects the variables of one head and one conjunction, and what limits their values.
#[derive(Default)]
pub(crate) struct JoinGraph<'a> {
    head: RelationId,
    variables: usize,
    /// The positive atoms that have variables.
    atoms: Vec<(RelationId, Span, Vec<VariableId>)>,
    /// Each variable that an `=` computes, and those that it is computed from.
    definitions: Vec<(VariableId, Vec<VariableId>)>,
    /// The variables that keep the rows of the head apart.
    keys: Vec<VariableId>,
    /// The others that keep the items of its aggregate apart.
    items: Vec<VariableId>,
    /// The values that its `range`s give for one binding.
    spread: usize,
    /// None unless the atoms are in several groups.
    groups: Option<Vec<GroupedVariable<'a>>>,
}

/// A variable of a clause whose atoms are in several groups.
struct GroupedVariable<'a> {
    origin: Origin<'a>,
    group: usize,
    occurrences: usize,
}

impl<'a> JoinGraph<'a> {
    /// The rules of an `inline` relation are not judged, since the rule that reads it may connect them.
    pub(super) fn of(clause: &Resolved<'a>, is_inline: bool) -> Self {
        let mut classes = Classes::new(clause.variables.len(), ());
        let mut connected = |nodes: &[NodeId]| {
            let variables = variables(clause, nodes);
            variables.iter().for_each(|&variable| classes.merge(variables[0], variable, ()));
            variables
        };
        let mut graph = JoinGraph { head: clause.head.relation, variables: clause.variables.len(), ..Self::default() };
        for (column, &node) in clause.head.arguments.iter().enumerate() {
            let is_folded = clause.aggregate.is_some_and(|aggregate| aggregate.column == column);
            if is_folded { &mut graph.items } else { &mut graph.keys }.extend(connected(&[node]));
        }
        if clause.aggregate.is_some_and(|aggregate| !aggregate.function.is_extreme()) {
            graph.items = (0..clause.variables.len()).filter(|&it| clause.variables[it].depth == 0).collect();
        }
        for literal in clause.body.iter().map(|&literal| &clause.literals[literal]) {
            let used = connected(&literal.terms());
            match *literal {
                Literal::Atom(ref atom) if !atom.negated && !used.is_empty() => {
                    graph.atoms.push((atom.relation, atom.written.span, used));
                }
                Literal::Compare(Compare { comparison: Comparison::Same, left, right, .. }) => {
                    for (side, other) in [(left, right), (right, left)] {
                        let defined = clause.variable(side).filter(|_| spread(clause.nodes[other].term) <= FEW);
                        graph.definitions.extend(defined.map(|variable| (variable, variables(clause, &[other]))));
                    }
                }
                _ => {}
            }
        }
        let ranges = clause.nodes.iter().map(|node| length(node.term));
        graph.spread = ranges.chain(clause.counters().map(|_| MANY)).fold(1, usize::saturating_mul);
        let is_split = graph.atoms.array_windows().any(|[one, next]| classes.root(one.2[0]) != classes.root(next.2[0]));
        if is_split && !is_inline {
            let member =
                |(variable, &origin)| GroupedVariable { origin, group: classes.root(variable), occurrences: 0 };
            let members = graph.groups.insert(clause.variables.iter().enumerate().map(member).collect());
            let used = (0..clause.nodes.len()).filter_map(|node| clause.variable(node));
            used.for_each(|variable| members[variable].occurrences += 1);
        }
        graph
    }

    /// The variables that have few values, given a bound on the rows of each relation.
    fn narrow(&self, rows: &[usize]) -> Groundness {
        let mut closure = Groundness::empty(self.variables);
        self.definitions.iter().for_each(|(variable, needs)| closure.add_function(*variable, needs));
        let small = self.atoms.iter().filter(|atom| rows[atom.0] <= FEW);
        closure.given(small.flat_map(|atom| &atom.2))
    }

    /// A bound on the rows that it derives.
    fn rows(&self, narrow: &Groundness, rows: &[usize]) -> usize {
        if !self.keys.iter().all(|&key| narrow.is_grounded(key)) {
            return MANY;
        }
        let small = self.atoms.iter().map(|atom| rows[atom.0]).filter(|&rows| rows <= FEW && !self.keys.is_empty());
        small.fold(self.spread, usize::saturating_mul)
    }

    /// The warning, if several groups each bring many values to the head. Any other group only has to have a row.
    fn warning(&self, narrow: &Groundness, relation: &str) -> Option<Diagnostic> {
        let members = self.groups.as_ref()?;
        let is_wide = |variable: &&VariableId| !narrow.is_grounded(**variable);
        let wide = self.keys.iter().chain(&self.items).filter(is_wide);
        let kept: HashSet<_> = wide.map(|&it| members[it].group).collect();
        let mut numbers = HashMap::default();
        let mut marks = Vec::new();
        for (_, span, variables) in &self.atoms {
            let group = members[variables[0]].group;
            let next = numbers.len() + 1;
            if kept.contains(&group) && variables.iter().any(|it| is_wide(&it)) {
                marks.push((*numbers.entry(group).or_insert(next) != next, numbers[&group], *span));
            }
        }
        if numbers.len() < 2 {
            return None;
        }
        // The first atom of each group comes first.
        marks.sort_unstable();
        let count = numbers.len();
        let message =
            format!("nothing connects {count} groups of atoms, so this rule takes every combination of their rows");
        let labels = marks.iter().take(MARKED).map(|&(_, number, span)| (span, format!("group {number}")));
        let named = members.iter().filter(|it| it.origin.role == Role::Named && it.origin.depth == 0);
        let suspects = named.filter(|it| numbers.contains_key(&it.group) && !it.origin.name.starts_with('_'));
        let remedy = remedy(suspects.collect());
        let hint = format!(
            "{remedy}\n\
             if the product is meant, say so with `.pragma \"{NAME}\" \"{relation}\"`, or list a small input there"
        );
        Some(marks[1].2.warning(message).with_labels(labels).with_hint(hint).named(NAME))
    }
}

/// Whether any warning of a product could be shown, so that there is a point in making join graphs.
pub(super) fn is_wanted(pragmas: &Pragmas, report: &Reporter) -> bool {
    report.takes_warning(NAME) && pragmas.items(NAME).all(|item| item != "*")
}

/// Judges the join graphs of a program that has no errors.
pub(crate) fn check_products(mut graphs: Vec<JoinGraph>, program: &Program, pragmas: &Pragmas, report: &mut Reporter) {
    let meant: HashSet<_> = pragmas.items(NAME).collect();
    if graphs.iter().all(|graph| graph.groups.is_none()) {
        return;
    }
    graphs.sort_by_cached_key(|graph| graph.head);
    let mut rows = vec![MANY; program.relations.len()];
    for &id in program.strata.iter().flat_map(|stratum| &stratum.relations) {
        let relation = &program.relations[id];
        // A rule of a component is written once for all its instances.
        let name = relation.name.rsplit('.').next().unwrap_or_default();
        let is_meant = meant.contains(name) || meant.contains(relation.name.as_str());
        let traits = &relation.traits;
        let is_open = !relation.inputs.is_empty() || traits.is_equivalence || traits.delta_of.is_some();
        let mut bound = if is_open { MANY } else { relation.facts.len() };
        let own = &graphs[graphs.partition_point(|it| it.head < id)..graphs.partition_point(|it| it.head <= id)];
        for graph in own {
            let narrow = graph.narrow(&rows);
            bound = bound.saturating_add(graph.rows(&narrow, &rows));
            if !is_meant && report.takes_warning(NAME) {
                report.extend(graph.warning(&narrow, name));
            }
        }
        let is_total = relation.aggregate.is_some() && relation.columns.len() == 1;
        // To list a relation that has no rules says that it is small.
        rows[id] = if is_total || is_meant && own.is_empty() { 1 } else { bound };
    }
}

/// The likeliest way to connect the groups that these variables are in.
fn remedy(mut suspects: Vec<&GroupedVariable>) -> String {
    suspects.sort_by_cached_key(|member| member.occurrences);
    let misspelt = suspects.iter().take(MARKED).find_map(|member| {
        let others = suspects.iter().filter(|other| other.group != member.group).map(|other| other.origin.name);
        Some(format!("did you mean `{}` for `{}`?", near_miss(member.origin.name, others)?, member.origin.name))
    });
    misspelt.unwrap_or_else(|| match &suspects[..suspects.partition_point(|member| member.occurrences == 1)] {
        [one, other] if one.group != other.group => {
            format!("`{}` and `{}` each occur once: are they one variable?", one.origin.name, other.origin.name)
        }
        _ => "to join them, give them a variable in common".to_owned(),
    })
}

/// The variables of the rule's own scope in some terms, inside their aggregates too.
fn variables(clause: &Resolved, nodes: &[NodeId]) -> Vec<VariableId> {
    let mut found = Vec::new();
    let mut waiting = nodes.to_vec();
    let terms = |&literal: &usize| clause.literals[literal].terms();
    while let Some(node) = waiting.pop() {
        match clause.form(node) {
            NodeKind::Variable(variable) => found.extend((clause.variables[*variable].depth == 0).then_some(variable)),
            NodeKind::Wildcard | NodeKind::Literal | NodeKind::One => {}
            NodeKind::Cast(operand, _) => waiting.push(*operand),
            NodeKind::Call(_, it) | NodeKind::Record(it) | NodeKind::User(_, it) | NodeKind::Branch(_, it) => {
                waiting.extend(it)
            }
            NodeKind::Aggregate(aggregate) => {
                waiting.extend(aggregate.target.into_iter().chain(aggregate.user.map(|(_, initial)| initial)));
                waiting.extend(aggregate.body.iter().flat_map(terms));
            }
            NodeKind::Stream(stream) => {
                waiting.extend(stream.order.iter().map(|key| key.0).chain([stream.item]));
                waiting.extend(stream.body.iter().flat_map(terms));
            }
        }
    }
    found
}

/// A bound on the values that a term has for one binding of its variables.
fn spread(term: &Term) -> usize {
    let mut values = 1_usize;
    term.walk(&mut |part| values = values.saturating_mul(length(part)));
    values
}

/// A bound on the values that a term's own functor gives for one set of arguments. Only `range` gives several.
fn length(term: &Term) -> usize {
    let TermKind::Call(Callee::Range, arguments) = &term.kind else { return 1 };
    let [TermKind::Integer(from), TermKind::Integer(to)] = [&arguments[0].kind, &arguments[1].kind] else {
        return MANY;
    };
    usize::try_from(from.abs_diff(*to)).ok().filter(|_| arguments.len() == 2).unwrap_or(MANY)
}
