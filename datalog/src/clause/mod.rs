//! Checks the facts and rules, and lowers them.
//!
//! A fact of literals goes straight to its relation. Any other clause is split into one head and one conjunction at a
//! time, and each is resolved, typed, lowered and grounded by itself.

mod aggregates;
mod calls;
mod classes;
mod constants;
mod infer;
mod kinds;
mod lint;
mod lower;
mod merge;
mod placement;
mod product;
mod record_types;
mod resolve;
mod resolved;
mod scopes;
mod split;
mod unify;

use std::collections::BTreeMap;

use draupnir_ir::{Relation, RelationId, Rule, Span, Subsumption};
use foldhash::HashMap;

use self::product::JoinGraph;
use self::resolve::ClauseHead;
use self::resolved::Resolved;
use self::split::Conjunct;
use crate::ast;
use crate::grounding::{Bottom, LatticeReads, OpenRule};
use crate::inline::{Clause, Inliner};
use crate::pragmas::Pragmas;
use crate::report::Reporter;
use crate::schema::Schema;
use crate::strata::{Dependency, ReadKind, RuleCheck};

pub(crate) use self::constants::{literal, misfit, take_rows};
pub(crate) use self::kinds::Kinds;
pub(crate) use self::lint::unused_variable;
pub(crate) use self::product::check_products;

/// The rules that passed, and what the later passes need of them.
#[derive(Default)]
pub(crate) struct CheckedClauses<'a> {
    pub rules: Vec<Rule>,
    pub subsumptions: Vec<Subsumption>,
    /// What the rules read as they are written, before anything is inlined.
    pub dependencies: Vec<Dependency>,
    pub rule_checks: Vec<RuleCheck<'a>>,
    pub graphs: Vec<JoinGraph<'a>>,
    pub patterns: BTreeMap<Span, Box<[u8]>>,
}

/// The state of the pass.
pub(crate) struct Clauses<'a, 'r> {
    schema: &'a Schema<'a>,
    relations: &'r mut [Relation],
    report: &'r mut Reporter,
    /// For each relation, whether it is the head of a clause.
    defined: Vec<bool>,
    /// Where each relation's head aggregate was first written.
    aggregates: HashMap<RelationId, Span>,
    /// The least value of each lattice that has one.
    bottoms: Vec<Option<Bottom<'a>>>,
    /// Whether join graphs are made.
    seeks_products: bool,
    inliner: Inliner<'a>,
    checked: CheckedClauses<'a>,
}

impl<'a, 'r> Clauses<'a, 'r> {
    pub fn new(schema: &'a Schema<'a>, relations: &'r mut [Relation], report: &'r mut Reporter) -> Self {
        Clauses {
            schema,
            defined: relations.iter().map(|it| !it.facts.is_empty() || it.traits.delta_of.is_some()).collect(),
            relations,
            report,
            aggregates: HashMap::default(),

            bottoms: Vec::new(),
            seeks_products: false,
            inliner: Inliner::default(),
            checked: CheckedClauses::default(),
        }
    }

    pub fn check(mut self, facts: &'a [ast::Atom], rules: &'a [ast::Rule], pragmas: &Pragmas) -> CheckedClauses<'a> {
        self.seeks_products = product::is_wanted(pragmas, self.report);
        for lattice in &self.schema.functors.lattices {
            let [bottom, _] = [lattice.bottom, lattice.top].map(|operator| self.operator(operator?, &lattice.column));
            self.bottoms.push(bottom.zip(lattice.meet).map(|(value, meet)| Bottom { value, meet }));
        }
        facts.iter().for_each(|fact| _ = self.alternative(ClauseHead::Atom(fact), &[], None));
        rules.iter().for_each(|rule| self.rule(rule));
        for (id, relation) in self.relations.iter().enumerate() {
            self.schema.check_traits(id, relation, self.inliner.subsumed.get(&id).copied(), self.report);
            let observed = |read| Dependency { head: id, read, usage: ReadKind::Observed, span: relation.span };
            self.checked.dependencies.extend(relation.traits.delta_of.map(observed));
        }
        // After an error, the clause that was meant to define a relation may be the one that failed.
        if self.report.failures() == 0 {
            self.warn_of_empty_relations(pragmas);
            let clauses = self.inliner.finish(self.relations, self.schema.growth, self.report);
            clauses.into_iter().for_each(|clause| self.checked.add(clause));
        }
        self.checked.rules.sort_by_cached_key(|rule| rule.span);
        self.checked
    }

    fn rule(&mut self, rule: &'a ast::Rule) {
        let Some(alternatives) = self.report.ok(split::alternatives(rule, self.schema.growth)) else { return };
        let mut passed = true;
        for head in &rule.heads {
            let head =
                rule.dominating.as_ref().map_or(ClauseHead::Atom(head), |other| ClauseHead::Subsumption([head, other]));
            alternatives.iter().for_each(|body| passed &= self.alternative(head, body, Some(rule)).is_some());
        }
        if passed {
            lint::check_occurrences(rule, self.report);
        }
    }

    /// The term of a lattice's `Bottom` or `Top`, as a rule with no head of its own.
    fn operator(&mut self, operator: &'a ast::Atom, column: &'a [crate::schema::Attribute]) -> Option<OpenRule<'a>> {
        let clause =
            resolve::resolve(ClauseHead::Operator(operator, column), &[], operator.span, self.schema, self.report)?;
        if let Some(span) = clause.dependencies().map(|read| read.span).chain(clause.counters()).next() {
            self.report.add(span.error(format!("`{}` must be a constant", operator.relation)));
        }
        let mut lowered = self.lower(&clause, self.report.failures())?;
        lowered.ground(&[], self.schema.growth, self.report).map(|()| lowered)
    }

    /// Checks one head with one conjunction of a rule, or else a fact, and says whether they pass.
    fn alternative(&mut self, head: ClauseHead<'a>, body: &[Conjunct<'a>], rule: Option<&'a ast::Rule>) -> Option<()> {
        if self.report.is_full() {
            return None;
        }
        let (ClauseHead::Atom(written) | ClauseHead::Subsumption([written, _]) | ClauseHead::Operator(written, _)) =
            head;
        let failures = self.report.failures();
        let span = rule.map_or(written.span, |rule| rule.span);
        let clause = resolve::resolve(head, body, span, self.schema, self.report)?;
        let id = clause.head.relation;
        if clause.subsumes {
            self.inliner.subsumed.entry(id).or_insert(span);
        } else {
            self.defined[id] = true;
        }
        self.agree_on_aggregate(&clause);
        self.report.extend(placement::faults(&clause, rule, self.schema, &self.relations[id]));
        let may_hold = !clause.never_holds();
        if may_hold {
            self.checked.dependencies.extend(clause.dependencies());
        }
        self.note_rule_check(&clause, body, rule.map_or(&[], |rule| &rule.plans));
        let mut lowered = OpenRule { groups_by_locals: !self.schema.is_checked, ..self.lower(&clause, failures)? };
        if self.bottoms.iter().any(Option::is_some) {
            let mut reading =
                LatticeReads { schema: self.schema, bottoms: &self.bottoms, variables: &mut lowered.variables, span };
            self.report.ok(reading.scope(&mut lowered.body, 0))?;
        }
        let negations = clause.dependencies().filter(|it| matches!(it.usage, ReadKind::Negated));
        self.inliner.negations.extend(negations.filter(|it| self.schema.is_inline(it.read)));
        let is_definition = self.schema.is_inline(id) && !clause.subsumes;
        if is_definition {
            self.inliner.locals.extend(placement::local_variable(&clause).map(|span| (id, span)));
        }
        let aggregated = clause.aggregate.is_some();
        let mut open = Clause { head: id, lowered, aggregated, subsumes: clause.subsumes, is_closed: true };
        open.ground(is_definition && rule.is_some(), self.schema.growth, self.report)?;
        if may_hold && !clause.subsumes && self.seeks_products {
            self.checked.graphs.push(JoinGraph::of(&clause, is_definition));
        }
        if may_hold && let Some(finished) = self.inliner.hold_back(open, self.schema) {
            self.checked.add(finished);
        }
        Some(())
    }

    /// Infers the types, and lowers the clause unless the report has more than `failures` by then.
    fn lower(&mut self, clause: &Resolved<'a>, failures: usize) -> Option<OpenRule<'a>> {
        let typing = infer::infer(clause, self.schema, self.report);
        if self.report.failures() > failures {
            return None;
        }
        for (span, pattern) in clause.patterns() {
            self.checked.patterns.entry(span).or_insert_with(|| pattern.into());
        }
        let mut lowered = lower::lower(clause, &typing, self.schema);
        lowered.unify_records();
        Some(lowered)
    }

    fn note_rule_check(&mut self, clause: &Resolved, body: &[Conjunct], plans: &'a [ast::Plan]) {
        let counter = clause.counters().next();
        if plans.is_empty() && counter.is_none() {
            return;
        }
        let id = clause.head.relation;
        let atoms: Vec<_> = clause.body.iter().filter_map(|&it| Some(clause.positive_atom(it)?.relation)).collect();
        let inlines = atoms.iter().chain([&id]).any(|&atom| self.schema.is_inline(atom));
        let written = body.iter().filter(|it| matches!(it, Conjunct::Atom { negated: false, .. })).count();
        let lengths = if inlines { 0..=usize::MAX } else { atoms.len()..=written + 2 * usize::from(clause.subsumes) };
        let has_versions = !clause.subsumes && !inlines && lengths.end() == lengths.start();
        self.checked.rule_checks.push(RuleCheck { plans, lengths, has_versions, counter, head: id, atoms });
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
            let error = span.error(format!("the rules of `{}` disagree on its aggregate", relation.name));
            let error = error.with_label(first_span, first).with_label(span, second);
            self.report.add(error.with_hint("a relation folds one column with one function"));
        }
    }

    fn warn_of_empty_relations(&mut self, pragmas: &Pragmas) {
        const NAME: &str = "no-rules-nor-facts";
        let (empty, filled): (Vec<_>, Vec<_>) =
            self.relations.iter().zip(&self.defined).partition(|&(it, &defined)| !defined && it.inputs.is_empty());
        for (Relation { name, columns, span, .. }, _) in empty {
            if pragmas.lists("suppress-warnings", name) || !self.report.takes_warning(NAME) {
                continue;
            }
            let alike = filled.iter().filter(|(other, _)| other.columns.len() == columns.len());
            let hint = lint::unless_misspelt(name, alike.map(|(other, _)| other.name.as_str()), "");
            let hint = format!("{hint}`.input {name}` reads it from a file");
            let message = format!("`{name}` has no rules, facts or input, so it is empty");
            self.report.add(span.warning(message).with_hint(hint).named(NAME));
        }
    }
}

impl CheckedClauses<'_> {
    fn add(&mut self, Clause { head, lowered, aggregated, subsumes, .. }: Clause) {
        let OpenRule { terms, body, variables, span, .. } = lowered;
        let rule = Rule { head, terms, aggregated, body, variables: variables.finish(), span };
        if subsumes { self.subsumptions.push(rule) } else { self.rules.push(rule) }
    }
}
