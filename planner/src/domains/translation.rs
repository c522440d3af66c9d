//! Restates a graph for renumbered domains. A constant becomes its number, and a query that needs the value of a
//! number looks it up in a flow of both.

use std::collections::HashMap;

use draupnir_cursors::{Word, word};
use draupnir_ir::{Argument, Constant, Expr, Kind, Variable, VariableId};

use super::NameDomain;
use super::uses::is_on_words;
use crate::inspect::as_variable;
use crate::rules::column;
use crate::{Atom, Condition, Finish, Flow, FlowId, Graph, Query};

/// A domain that has got its numbers.
pub struct Renumbered {
    /// The domain.
    pub domain: NameDomain,
    /// The number of each of its constants.
    pub numbers: Vec<Word>,
}

/// What the queries need to know of a renumbered domain.
struct Codes<'d> {
    /// The flow of each number and its value.
    values: FlowId,
    numbers: HashMap<&'d Constant, Word>,
}

impl Codes<'_> {
    fn encode(&self, term: &mut Expr) {
        if let Expr::Constant(constant) = term {
            let number = self.numbers[&*constant];
            let is_signed = constant.kind() == Kind::Number;
            *constant = if is_signed { Constant::Number(word::to_number(number)) } else { Constant::Unsigned(number) };
        }
    }
}

impl Graph {
    /// The graph for these domains of its own. It has one more flow for each, in their order. The caller fills that
    /// with each number and its value, if the domain [is decoded](NameDomain::is_decoded).
    pub fn translated(&self, renumbered: &[Renumbered]) -> Self {
        let mut graph = self.clone();
        let mut codes = Vec::new();
        for Renumbered { domain, numbers } in renumbered {
            let (flow, at) = domain.columns[0];
            let values = graph.flows.len();
            let columns = vec![column("number", Kind::Unsigned), column("value", self.flows[flow].columns[at].kind)];
            graph.flows.push(Flow::set(format!("values:{values}"), columns));
            codes.push(Codes { values, numbers: domain.constants.iter().zip(numbers.iter().copied()).collect() });
        }
        let columns = renumbered.iter().zip(&codes);
        let columns = columns.flat_map(|(it, codes)| it.domain.columns.iter().map(move |&at| (at, codes))).collect();
        graph.for_each_task(|task| {
            for query in task.prelude.iter_mut().chain([&mut task.query]) {
                translate(query, &self.flows[query.target], &columns);
            }
        });
        graph.find_readers();
        graph
    }
}

type Columns<'c> = HashMap<(FlowId, usize), &'c Codes<'c>>;

/// The variables of one query.
struct Translation<'c> {
    columns: &'c Columns<'c>,
    variables: Vec<Variable>,
    /// The domain of each variable that holds numbers.
    numbered: HashMap<VariableId, &'c Codes<'c>>,
    /// The variable that has the value of such a one, once that is needed.
    decoded: HashMap<VariableId, VariableId>,
    lookups: Vec<Condition>,
}

fn translate<'c>(query: &mut Query, target: &Flow, columns: &'c Columns<'c>) {
    let mut numbered = HashMap::new();
    for atom in &query.atoms {
        let domain = |(at, term): &(usize, Expr)| Some((as_variable(term)?, *columns.get(&(atom.flow, *at))?));
        numbered.extend(atom.terms.iter().filter_map(domain));
    }
    let variables = query.variables.to_vec();
    let mut translation = Translation { columns, variables, numbered, decoded: HashMap::new(), lookups: Vec::new() };
    query.atoms.iter_mut().for_each(|atom| translation.atom(atom));
    query.output.iter_mut().zip(&target.order).for_each(|(term, &at)| translation.argument(term, query.target, at));
    let mut conditions = std::mem::take(&mut query.conditions);
    conditions.iter_mut().for_each(|condition| translation.condition(query, condition));
    if !translation.lookups.is_empty() {
        query.variables = translation.variables.into();
    }
    conditions.extend(translation.lookups);
    query.conditions = conditions;
}

impl Translation<'_> {
    fn atom(&mut self, atom: &mut Atom) {
        atom.terms.iter_mut().for_each(|(at, term)| self.argument(term, atom.flow, *at));
    }

    /// Restates a term that is stored in a column, or matched to it.
    fn argument(&mut self, term: &mut Expr, flow: FlowId, column: usize) {
        match self.columns.get(&(flow, column)) {
            Some(codes) => codes.encode(term),
            None => self.decode_in(term),
        }
    }

    fn condition(&mut self, query: &Query, condition: &mut Condition) {
        match condition {
            Condition::Compare(comparison, left, right) => {
                let codes = |side: &Expr| self.numbered.get(&as_variable(side)?).copied();
                let has_number = |side: &Expr| matches!(side, Expr::Constant(_)) || codes(side).is_some();
                let stays = is_on_words(query, *comparison, left) && has_number(left) && has_number(right);
                match codes(left).or(codes(right)).filter(|_| stays) {
                    Some(codes) => [left, right].into_iter().for_each(|side| codes.encode(side)),
                    None => [left, right].into_iter().for_each(|side| self.decode_in(side)),
                }
            }
            Condition::Member { atom, .. } => self.atom(atom),
            Condition::Lookup { atom, finish, .. } => {
                self.atom(atom);
                if let Finish::Range(range) = finish {
                    range.lower.iter_mut().chain([&mut range.upper]).for_each(|it| self.decode(&mut it.variable));
                }
            }
            Condition::Range(range) => range.terms.iter_mut().for_each(|term| self.decode_in(term)),
            Condition::Record(record) => {
                for field in &mut record.fields {
                    if let Argument::Variable(variable) = field {
                        self.decode(variable);
                    }
                }
            }
            Condition::Fails(term) => self.decode_in(term),
            Condition::Split(_) => {}
        }
    }

    fn decode_in(&mut self, term: &mut Expr) {
        match term {
            Expr::Variable(variable) => self.decode(variable),
            Expr::Constant(_) => {}
            Expr::Call(call) => call.arguments.iter_mut().for_each(|argument| self.decode_in(argument)),
        }
    }

    /// Puts in the place of a variable that holds numbers one of the same name that has their values.
    fn decode(&mut self, variable: &mut VariableId) {
        let number = *variable;
        let Some(codes) = self.numbered.get(&number) else { return };
        *variable = *self.decoded.entry(number).or_insert_with(|| {
            let result = self.variables.len();
            self.variables.push(self.variables[number].clone());
            let atom = Atom::over(codes.values, &[number]);
            self.lookups.push(Condition::Lookup { atom, result, finish: Finish::Or(0) });
            result
        });
    }
}
