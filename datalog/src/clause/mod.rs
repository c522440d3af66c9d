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

use std::collections::{BTreeMap, HashMap};

use draupnir_ir::{Relation, RelationId, Rule, Span, Subsumption};

use self::product::Sketch;
use self::resolve::Head;
use self::resolved::Resolved;
use self::split::Conjunct;
use crate::ast;
use crate::grounding::{Bottom, Draft, Reading};
use crate::inline::{Clause, Inliner};
use crate::pragmas::Pragmas;
use crate::report::Report;
use crate::schema::Schema;
use crate::strata::{Dependency, Sensitive, Usage};

pub(crate) use self::constants::{literal, misfit, take_rows};
pub(crate) use self::kinds::Kinds;
pub(crate) use self::lint::unused_variable;
pub(crate) use self::product::check_products;

/// The rules that passed, and what the later passes need of them.
#[derive(Default)]
pub(crate) struct Checked<'a> {
    pub rules: Vec<Rule>,
    pub subsumptions: Vec<Subsumption>,
    /// As written, before anything is inlined.
    pub dependencies: Vec<Dependency>,
    pub sensitive: Vec<Sensitive<'a>>,
    pub sketches: Vec<Sketch<'a>>,
    pub patterns: BTreeMap<Span, Box<[u8]>>,
}

/// The state of the pass.
pub(crate) struct Clauses<'a, 'r> {
    schema: &'a Schema<'a>,
    relations: &'r mut [Relation],
    report: &'r mut Report,
    /// For each relation, whether it is the head of a clause.
    defined: Vec<bool>,
    /// Where each relation's head aggregate, and its subsumption, was first written.
    aggregates: HashMap<RelationId, Span>,
    subsumed: HashMap<RelationId, Span>,
    /// For each lattice.
    bottoms: Vec<Option<Bottom<'a>>>,
    inliner: Inliner<'a>,
    checked: Checked<'a>,
}

impl<'a, 'r> Clauses<'a, 'r> {
    pub fn new(schema: &'a Schema<'a>, relations: &'r mut [Relation], report: &'r mut Report) -> Self {
        Clauses {
            schema,
            defined: relations.iter().map(|it| !it.facts.is_empty() || it.traits.delta_of.is_some()).collect(),
            relations,
            report,
            aggregates: HashMap::new(),
            subsumed: HashMap::new(),
            bottoms: Vec::new(),
            inliner: Inliner::default(),
            checked: Checked::default(),
        }
    }

    pub fn check(mut self, computed_facts: &'a [ast::Atom], rules: &'a [ast::Rule], pragmas: &Pragmas) -> Checked<'a> {
        for lattice in &self.schema.functors.lattices {
            let [bottom, _] = [lattice.bottom, lattice.top].map(|operator| self.operator(operator?, &lattice.column));
            self.bottoms.push(bottom.zip(lattice.meet).map(|(value, meet)| Bottom { value, meet }));
        }
        computed_facts.iter().for_each(|fact| _ = self.alternative(Head::Atom(fact), &[], None));
        rules.iter().for_each(|rule| self.rule(rule));
        for (id, relation) in self.relations.iter().enumerate() {
            self.schema.check_traits(id, relation, self.subsumed.get(&id).copied(), self.report);
            let observed = |read| Dependency { head: id, read, usage: Usage::Observed, span: relation.span };
            self.checked.dependencies.extend(relation.traits.delta_of.map(observed));
        }
        // After an error, the clause that was meant to define a relation may be the one that failed.
        if self.report.failures() == 0 {
            self.warn_of_empty_relations(pragmas);
            let is_subsumed = &|id| self.subsumed.contains_key(&id);
            let clauses = self.inliner.finish(self.relations, is_subsumed, self.schema.expansion, self.report);
            clauses.into_iter().for_each(|clause| self.checked.add(clause));
        }
        self.checked.rules.sort_by_cached_key(|rule| rule.span);
        self.checked
    }

    fn rule(&mut self, rule: &'a ast::Rule) {
        let Some(alternatives) = self.report.ok(split::alternatives(rule, self.schema.expansion)) else { return };
        let mut passed = true;
        for head in &rule.heads {
            let head = rule.dominating.as_ref().map_or(Head::Atom(head), |other| Head::Subsumption([head, other]));
            alternatives.iter().for_each(|body| passed &= self.alternative(head, body, Some(rule)).is_some());
        }
        if passed {
            lint::check_occurrences(rule, self.report);
        }
    }

    /// The term of a lattice's `Bottom` or `Top`, as a rule with no head of its own.
    fn operator(&mut self, operator: &'a ast::Atom, column: &'a [crate::schema::Attribute]) -> Option<Draft<'a>> {
        let clause = resolve::resolve(Head::Operator(operator, column), &[], operator.span, self.schema, self.report)?;
        if let Some(span) = clause.dependencies().map(|read| read.span).chain(clause.counters()).next() {
            self.report.add(span.error(format!("`{}` must be a constant", operator.relation)));
        }
        let mut draft = self.lower(&clause, self.report.failures())?;
        draft.ground(&[], operator.span, self.schema.expansion, self.report).map(|()| draft)
    }

    /// Checks one head with one conjunction of a rule, or else a fact, and says whether they pass.
    fn alternative(&mut self, head: Head<'a>, body: &[Conjunct<'a>], rule: Option<&'a ast::Rule>) -> Option<()> {
        if self.report.is_full() {
            return None;
        }
        let (Head::Atom(written) | Head::Subsumption([written, _]) | Head::Operator(written, _)) = head;
        let failures = self.report.failures();
        let span = rule.map_or(written.span, |rule| rule.span);
        let clause = resolve::resolve(head, body, span, self.schema, self.report)?;
        let id = clause.head.relation;
        if clause.subsumes {
            self.subsumed.entry(id).or_insert(span);
        } else {
            self.defined[id] = true;
        }
        self.agree_on_aggregate(&clause);
        self.report.extend(placement::faults(&clause, rule, self.schema, &self.relations[id]));
        let may_hold = !clause.never_holds();
        if may_hold {
            self.checked.dependencies.extend(clause.dependencies());
        }
        self.note_sensitive(&clause, body, rule.map_or(&[], |rule| &rule.plans));
        let mut draft = self.lower(&clause, failures)?;
        if self.bottoms.iter().any(Option::is_some) {
            let mut reading =
                Reading { schema: self.schema, bottoms: &self.bottoms, variables: &mut draft.variables, span };
            self.report.ok(reading.scope(&mut draft.body, 0))?;
        }
        let negations = clause.dependencies().filter(|it| matches!(it.usage, Usage::Negated));
        self.inliner.negations.extend(negations.filter(|it| self.schema.is_inline(it.read)));
        let is_definition = self.schema.is_inline(id) && !clause.subsumes;
        if is_definition {
            self.inliner.locals.extend(placement::local_variable(&clause).map(|span| (id, span)));
        }
        let aggregated = clause.aggregate.is_some();
        let mut lowered = Clause { head: id, draft, aggregated, subsumes: clause.subsumes, is_closed: true, span };
        lowered.ground(is_definition && rule.is_some(), self.schema.expansion, self.report)?;
        if may_hold && !clause.subsumes {
            self.checked.sketches.push(Sketch::of(&clause, is_definition));
        }
        if may_hold && let Some(finished) = self.inliner.hold_back(lowered, self.schema) {
            self.checked.add(finished);
        }
        Some(())
    }

    /// Infers the types, and lowers the clause unless the report has more than `failures` by then.
    fn lower(&mut self, clause: &Resolved<'a>, failures: usize) -> Option<Draft<'a>> {
        let typing = infer::infer(clause, self.schema, self.report);
        if self.report.failures() > failures {
            return None;
        }
        for (span, pattern) in clause.patterns() {
            self.checked.patterns.entry(span).or_insert_with(|| pattern.into());
        }
        let mut draft = lower::lower(clause, &typing, self.schema);
        draft.unify_records();
        Some(draft)
    }

    fn note_sensitive(&mut self, clause: &Resolved, body: &[Conjunct], plans: &'a [ast::Plan]) {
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
        self.checked.sensitive.push(Sensitive { plans, lengths, has_versions, counter, head: id, atoms });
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

impl Checked<'_> {
    fn add(&mut self, Clause { head, draft, aggregated, subsumes, span, .. }: Clause) {
        let Draft { terms, body, variables } = draft;
        let rule = Rule { head, terms, aggregated, body, variables: variables.finish(), span };
        if subsumes { self.subsumptions.push(rule) } else { self.rules.push(rule) }
    }
}
