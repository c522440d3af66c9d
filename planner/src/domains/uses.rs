//! Follows values between the columns of flows and the variables of queries, which are its *elements*.
//!
//! An element keeps its values if it takes computed ones. So does one that a join could seek by computed values, since
//! a number can be decoded but a value is never encoded while rules run.

use std::collections::HashMap;

use draupnir_ir::{Comparison, Constant, Expr, Functor, VariableId};
use petgraph::unionfind::UnionFind;

use super::NameDomain;
use crate::inspect::{as_variable, tally, variables_of};
use crate::{Condition, Flow, FlowId, Query};

type Element = usize;

/// The element whose set holds all those that are known to keep their values.
const VALUES: Element = 0;

/// Two elements that share their numbers if both have any. If only one has, that one is decoded.
struct Link {
    from: Element,
    to: Element,
    kind: LinkKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LinkKind {
    /// A variable is stored in a column or sought there, so the column keeps its values if the variable does.
    Passed,
    Tested,
    Compared,
}

pub(super) struct Uses<'g> {
    flows: &'g [Flow],
    /// The element of the first column of each flow.
    starts: Vec<Element>,
    /// The elements that are joined, and so must be alike.
    sets: UnionFind<Element>,
    links: Vec<Link>,
    constants: Vec<(Element, &'g Constant)>,
    ordered: Vec<Element>,
    decoded: Vec<Element>,
}

/// What is known of the variables of one query.
struct Variables<'g> {
    query: &'g Query,
    /// The element of the first.
    start: Element,
    is_held: Vec<bool>,
    /// For each, the conditions that could give it a value.
    definitions: Vec<usize>,
}

impl Variables<'_> {
    /// The variable that a term is, if an atom binds it.
    fn held(&self, term: &Expr) -> Option<VariableId> {
        as_variable(term).filter(|&variable| self.is_held[variable])
    }

    /// Whether one condition alone gives a variable its value, so that nothing can be solved for by that condition.
    fn is_result(&self, variable: VariableId) -> bool {
        !self.is_held[variable] && self.definitions[variable] == 1
    }

    /// Whether one atom binds all variables of two terms, so that neither can limit a probe for the other.
    fn are_together(&self, terms: [&Expr; 2]) -> bool {
        let variables = variables_of(terms);
        self.query.atoms.iter().any(|atom| variables.iter().all(|&variable| atom.has(variable)))
    }
}

impl<'g> Uses<'g> {
    pub fn new(flows: &'g [Flow]) -> Self {
        let mut sets = UnionFind::new(VALUES + 1);
        let starts = flows.iter().map(|flow| add_elements(&mut sets, flow.columns.len())).collect();
        Self { flows, starts, sets, links: Vec::new(), constants: Vec::new(), ordered: Vec::new(), decoded: Vec::new() }
    }

    pub fn keep_values(&mut self, flow: FlowId, columns: impl IntoIterator<Item = usize>) {
        columns.into_iter().for_each(|column| _ = self.sets.union(self.starts[flow] + column, VALUES));
    }

    /// Has two flows of the same columns hold the same words for the same values.
    pub fn keep_alike(&mut self, one: FlowId, other: FlowId) {
        for column in 0..self.flows[one].columns.len() {
            self.sets.union(self.starts[one] + column, self.starts[other] + column);
        }
    }

    pub fn keep_order(&mut self, flow: FlowId, column: usize) {
        self.ordered.push(self.starts[flow] + column);
    }

    pub fn add_query(&mut self, query: &'g Query) {
        let count = query.variables.len();
        let mut is_held = vec![false; count];
        query.atoms.iter().flat_map(|atom| atom.variables()).for_each(|variable| is_held[variable] = true);
        let defined = query.conditions.iter().flat_map(|condition| match condition {
            Condition::Compare(Comparison::Same, left, right) => {
                [left, right].into_iter().filter_map(as_variable).collect()
            }
            Condition::Record(_) => condition.variables(),
            _ => condition.generated(),
        });
        let start = add_elements(&mut self.sets, count);
        let variables = Variables { query, start, is_held, definitions: tally(count, defined) };
        (0..count).filter(|&it| !variables.is_held[it]).for_each(|it| _ = self.sets.union(start + it, VALUES));
        for atom in &query.atoms {
            for (column, term) in &atom.terms {
                match as_variable(term) {
                    Some(variable) => _ = self.sets.union(self.starts[atom.flow] + column, start + variable),
                    None => self.pass(&variables, term, atom.flow, *column),
                }
            }
        }
        for (&column, term) in self.flows[query.target].order.iter().zip(&query.output) {
            self.pass(&variables, term, query.target, column);
        }
        query.conditions.iter().for_each(|condition| self.add_condition(&variables, condition));
    }

    /// Notes that a term is stored in a column, or sought there.
    fn pass(&mut self, variables: &Variables, term: &'g Expr, flow: FlowId, column: usize) {
        let to = self.starts[flow] + column;
        match term {
            Expr::Variable(it) => self.links.push(Link { from: variables.start + it, to, kind: LinkKind::Passed }),
            Expr::Constant(constant) => self.constants.push((to, constant)),
            Expr::Call(_) => _ = self.sets.union(to, VALUES),
        }
    }

    fn add_condition(&mut self, variables: &Variables, condition: &'g Condition) {
        condition.generated().into_iter().for_each(|variable| _ = self.sets.union(variables.start + variable, VALUES));
        let mut decoded = condition.inputs();
        if let Some(atom) = condition.atom() {
            atom.terms.iter().for_each(|(column, term)| self.pass(variables, term, atom.flow, *column));
            decoded.clear();
        }
        match condition {
            Condition::Compare(comparison, left, right) if is_on_words(variables.query, *comparison, left) => {
                return self.add_comparison(variables, *comparison, [left, right]);
            }
            Condition::Lookup { atom, finish, .. } => {
                self.keep_values(atom.flow, atom.terms.len()..self.flows[atom.flow].columns.len());
                decoded.extend(finish.limits());
            }
            Condition::Record(record) if !variables.is_result(record.variable) => {
                decoded.iter().for_each(|variable| _ = self.sets.union(variables.start + variable, VALUES));
            }
            _ => {}
        }
        self.decoded.extend(decoded.into_iter().map(|variable| variables.start + variable));
    }

    fn add_comparison(&mut self, variables: &Variables, comparison: Comparison, sides: [&'g Expr; 2]) {
        let element = |variable: VariableId| variables.start + variable;
        let is_ordered = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
        let joins = comparison == Comparison::Same || is_ordered && !variables.are_together(sides);
        if let [Some(from), Some(to)] = sides.map(|side| variables.held(side).map(element)) {
            self.links.push(Link { from, to, kind: if is_ordered { LinkKind::Compared } else { LinkKind::Tested } });
            if joins {
                self.sets.union(from, to);
            }
            return;
        }
        for [own, other] in [sides, [sides[1], sides[0]]] {
            if let (Some(variable), Expr::Constant(constant)) = (variables.held(own), other) {
                self.constants.push((element(variable), constant));
                self.ordered.extend(is_ordered.then(|| element(variable)));
                continue;
            }
            let is_sum = matches!(own, Expr::Call(call) if matches!(call.functor, Functor::Add | Functor::Subtract));
            let defines =
                comparison == Comparison::Same && as_variable(other).is_some_and(|it| variables.is_result(it));
            let is_sought = joins && !defines && (as_variable(own).is_some() || is_sum && !is_ordered);
            for variable in variables_of([own]) {
                self.sets.union(element(variable), if is_sought { VALUES } else { element(variable) });
                self.decoded.push(element(variable));
            }
        }
    }

    /// Has each column keep its values that a variable which does so is passed to.
    fn spread_values(&mut self) {
        let mut passed: HashMap<Element, Vec<Element>> = HashMap::new();
        for link in self.links.iter().filter(|link| link.kind == LinkKind::Passed) {
            passed.entry(self.sets.find_mut(link.from)).or_default().push(self.sets.find_mut(link.to));
        }
        let mut waiting = vec![self.sets.find_mut(VALUES)];
        while let Some(set) = waiting.pop() {
            self.sets.union(set, VALUES);
            waiting.extend(passed.remove(&set).into_iter().flatten());
        }
    }

    /// All domains, in no order.
    pub fn into_domains(mut self) -> Vec<NameDomain> {
        self.spread_values();
        for link in &self.links {
            if [link.from, link.to].into_iter().any(|end| self.sets.equiv(end, VALUES)) {
                self.decoded.extend([link.from, link.to]);
            } else {
                self.sets.union(link.from, link.to);
                self.ordered.extend((link.kind == LinkKind::Compared).then_some(link.from));
            }
        }
        let labels = self.sets.into_labeling();
        let mut domains: HashMap<Element, NameDomain> = HashMap::new();
        for (id, flow) in self.flows.iter().enumerate() {
            for column in (0..flow.columns.len()).filter(|column| flow.order.contains(column)) {
                domains.entry(labels[self.starts[id] + column]).or_default().columns.push((id, column));
            }
        }
        domains.remove(&labels[VALUES]);
        let mut note =
            |element: Element, change: &dyn Fn(&mut NameDomain)| domains.get_mut(&labels[element]).map(change);
        self.ordered.into_iter().for_each(|element| _ = note(element, &|domain| domain.is_ordered = true));
        self.decoded.into_iter().for_each(|element| _ = note(element, &|domain| domain.is_decoded = true));
        for (element, constant) in self.constants {
            note(element, &|domain| domain.constants.push(constant.clone()));
        }
        domains.into_values().collect()
    }
}

/// Whether a comparison of a query, with this left side, looks at nothing but the words of its sides.
pub(super) fn is_on_words(query: &Query, comparison: Comparison, left: &Expr) -> bool {
    match comparison {
        Comparison::Same | Comparison::NotEqual => true,
        Comparison::Less | Comparison::LessOrEqual => !left.kind(&query.variables).is_interned(),
        _ => false,
    }
}

/// Adds some elements, each in a set of its own, and gives the first.
fn add_elements(sets: &mut UnionFind<Element>, count: usize) -> Element {
    let first = sets.len();
    (0..count).for_each(|_| _ = sets.new_set());
    first
}
