//! Checks the facts and rules, and lowers them.
//!
//! A fact of literals goes straight to its relation. Any other clause is split into one head and one conjunction at a
//! time, and each is resolved, typed, lowered and grounded by itself.

mod classes;
mod infer;
mod kinds;
mod lint;
mod lower;
mod merge;
mod resolve;
mod resolved;
mod scopes;
mod split;
mod unify;

use std::collections::{BTreeMap, HashMap};

use self::resolved::Resolved;
use self::split::Conjunct;
use crate::diagnostic::Report;
use crate::expansion::Expansion;
use crate::program::{Relation, RelationId, Rule};
use crate::schema::Schema;
use crate::strata::{Dependency, Planned};
use crate::{Diagnostic, Span, ast};

/// The rules that passed, and what the later passes need of them.
#[derive(Default)]
pub(crate) struct Checked<'t> {
    pub rules: Vec<Rule>,
    pub dependencies: Vec<Dependency>,
    pub planned: Vec<Planned<'t>>,
    pub patterns: BTreeMap<Span, Box<[u8]>>,
}

/// The state of the pass.
pub(crate) struct Clauses<'a, 't> {
    schema: &'a Schema,
    relations: &'a mut [Relation],
    expansion: Expansion,
    report: &'a mut Report,
    /// For each relation, whether it is the head of a clause.
    defined: Vec<bool>,
    /// Where each relation's head aggregate was first written.
    aggregates: HashMap<RelationId, Span>,
    checked: Checked<'t>,
}

impl<'a, 't> Clauses<'a, 't> {
    pub fn new(
        schema: &'a Schema,
        relations: &'a mut [Relation],
        expansion: Expansion,
        report: &'a mut Report,
    ) -> Self {
        let defined = vec![false; relations.len()];
        Clauses {
            schema,
            relations,
            expansion,
            report,
            defined,
            aggregates: HashMap::new(),
            checked: Checked::default(),
        }
    }

    /// Takes the facts by value, so that the memory of each can serve the rows of later ones.
    pub fn check(mut self, facts: Vec<ast::Atom>, rules: &'t [ast::Rule]) -> Checked<'t> {
        facts.into_iter().for_each(|fact| self.fact(&fact));
        rules.iter().for_each(|rule| self.rule(rule));
        self.checked.rules.sort_by_key(|rule| rule.span);
        // After an error, the clause that was meant to define a relation may be the one that failed.
        if self.report.failures() == 0 {
            self.warn_of_empty_relations();
        }
        self.checked
    }

    fn fact(&mut self, fact: &ast::Atom) {
        let Some((id, attributes)) = self.schema.atom(fact, self.report) else { return };
        self.defined[id] = true;
        let mut row = Vec::with_capacity(attributes.len());
        let columns = fact.arguments.iter().zip(attributes);
        row.extend(columns.map_while(|(term, attribute)| kinds::constant(&term.kind, attribute.declared.kind)));
        if row.len() == attributes.len() {
            self.relations[id].facts.push(row);
        } else {
            self.alternative(fact, &[], fact.span);
        }
    }

    fn rule(&mut self, rule: &'t ast::Rule) {
        let alternatives = match split::alternatives(rule, &mut self.expansion) {
            Ok(alternatives) => alternatives,
            Err(error) => return self.report.add(error),
        };
        let mut passed = true;
        for head in &rule.heads {
            for body in &alternatives {
                let Some(id) = self.alternative(head, body, rule.span) else {
                    passed = false;
                    continue;
                };
                if !rule.plans.is_empty() {
                    self.checked.planned.push(Planned {
                        plans: &rule.plans,
                        head: id,
                        atoms: self.positive_atoms(body),
                    });
                }
            }
        }
        if passed {
            lint::check_occurrences(rule, self.report);
        }
    }

    fn positive_atoms(&self, body: &[Conjunct]) -> Vec<RelationId> {
        let relation = |conjunct: &Conjunct| match conjunct {
            Conjunct::Atom { atom, negated: false } => self.schema.find(&atom.relation.text),
            _ => None,
        };
        body.iter().filter_map(relation).collect()
    }

    /// Checks one head with one conjunction, and returns the head's relation if they pass.
    fn alternative(&mut self, head: &ast::Atom, body: &[Conjunct], span: Span) -> Option<RelationId> {
        if self.report.is_full() {
            return None;
        }
        let failures = self.report.failures();
        let clause = resolve::resolve(head, body, span, self.schema, self.report)?;
        let id = clause.head.relation;
        self.defined[id] = true;
        self.agree_on_aggregate(&clause);
        let may_hold = !clause.never_holds();
        if may_hold {
            self.checked.dependencies.extend(clause.dependencies());
        }
        let typing = infer::infer(&clause, self.report);
        if self.report.failures() > failures {
            return None;
        }
        for (span, pattern) in clause.patterns() {
            self.checked.patterns.entry(span).or_insert_with(|| pattern.into());
        }
        let mut draft = lower::lower(&clause, &typing);
        draft.ground(span, &mut self.expansion, self.report)?;
        if may_hold {
            let (terms, body, variables) = (draft.terms, draft.body, draft.variables.finish());
            self.checked.rules.push(Rule {
                head: id,
                terms,
                aggregated: clause.aggregate.is_some(),
                body,
                variables,
                span,
            });
        }
        Some(id)
    }

    fn agree_on_aggregate(&mut self, clause: &Resolved) {
        let Some(aggregate) = clause.aggregate else { return };
        let relation = &mut self.relations[clause.head.relation];
        let span = clause.head.written.arguments[aggregate.column].span;
        let first_span = *self.aggregates.entry(clause.head.relation).or_insert(span);
        let first = *relation.aggregate.get_or_insert(aggregate);
        if first != aggregate {
            let [first, second] = [first, aggregate]
                .map(|it| format!("`{}` of column `{}`", it.function, relation.columns[it.column].name));
            let error = Diagnostic::error(span, format!("the rules of `{}` disagree on its aggregate", relation.name));
            let error = error.with_label(first_span, first).with_label(span, second);
            self.report.add(error.with_hint("a relation folds one column with one function"));
        }
    }

    fn warn_of_empty_relations(&mut self) {
        for (relation, &defined) in self.relations.iter().zip(&self.defined) {
            if !defined && relation.inputs.is_empty() {
                let message = format!("`{}` has no rules, facts or input, so it is empty", relation.name);
                let hint = format!("`.input {}` reads it from a file", relation.name);
                self.report.add(Diagnostic::warning(relation.span, message).with_hint(hint));
            }
        }
    }
}
