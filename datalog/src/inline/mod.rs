//! Puts the clauses of each `inline` relation in the place of the atoms that read it.
//!
//! The rules are typed and lowered already, so nothing changes its meaning on the way. A relation whose clauses are
//! all *closed*, with every variable grounded, can also be stored as any other. That is done where substitution would
//! only multiply the rules.

mod substitute;

use std::collections::BTreeMap;

use draupnir_ir::{Argument, Atom, Components, Constant, Expr, Literal, Relation, RelationId, Span};
use foldhash::HashMap;

use self::substitute::{substitute, substitute_negated};
use crate::grounding::{BodySize, OpenRule, too_many_literals, variables_in};
use crate::growth::Growth;
use crate::limits;
use crate::report::{Fallible, Reporter};
use crate::schema::Schema;
use crate::strata::Dependency;

/// The rules that one may become by substituting relations that could be stored instead: if they are small, and if they
/// may not be. Planning a rule costs about as much as joining some thousand rows.
const OPTIONAL_ALTERNATIVES: (usize, usize) = (64, 1024);

/// One head and one conjunction, lowered.
#[derive(Clone)]
pub(crate) struct Clause<'a> {
    pub head: RelationId,
    pub lowered: OpenRule<'a>,
    pub aggregated: bool,
    pub subsumes: bool,
    /// Whether it needs no values from the atom that it takes the place of.
    pub is_closed: bool,
}

#[derive(Default)]
pub(crate) struct Inliner<'a> {
    /// The clauses of the inline relations, and the others that read one.
    definitions: BTreeMap<RelationId, Vec<Clause<'a>>>,
    readers: Vec<Clause<'a>>,
    /// For an inline relation, a variable that a body has and its head lacks.
    pub locals: HashMap<RelationId, Span>,
    /// The negated atoms of inline relations.
    pub negations: Vec<Dependency>,
    /// The first subsumption of each relation that has one, and so cannot be substituted.
    pub subsumed: HashMap<RelationId, Span>,
}

/// Substitutes the inline relations that are complete so far.
struct Substitution<'a, 'r> {
    done: HashMap<RelationId, InlineRelation<'a>>,
    relations: &'r [Relation],
    growth: &'r Growth<'r>,
}

/// An inline relation that reads no other.
struct InlineRelation<'a> {
    clauses: Vec<Clause<'a>>,
    /// The rules past which it is stored instead, if it can be.
    most_alternatives: Option<usize>,
}

impl<'a> Inliner<'a> {
    /// Keeps a clause until [`Self::finish`] if it has to do with an inline relation, and else gives it back.
    pub fn hold_back(&mut self, clause: Clause<'a>, schema: &Schema) -> Option<Clause<'a>> {
        if schema.is_inline(clause.head) && !clause.subsumes {
            self.definitions.entry(clause.head).or_default().push(clause);
        } else if read_by(&clause).any(|relation| schema.is_inline(relation)) {
            self.readers.push(clause);
        } else {
            return Some(clause);
        }
        None
    }

    /// The clauses that were held back, with substitutions made. Those that cannot be stored are gone.
    pub fn finish(mut self, relations: &[Relation], growth: &Growth, report: &mut Reporter) -> Vec<Clause<'a>> {
        for (negation, &local) in self.negations.iter().filter_map(|it| Some((it, self.locals.get(&it.read)?))) {
            let name = &relations[negation.read].name;
            let message =
                format!("`{name}` is `inline` and has a variable that is not in its head, so it cannot be negated");
            report.add(negation.span.error(message).with_label(local, "this variable").with_hint("remove `inline`"));
        }
        let ids: Vec<RelationId> = self.definitions.keys().copied().collect();
        let place = |read| ids.binary_search(&read).ok();
        let places = |clauses: &Vec<Clause>| clauses.iter().flat_map(read_by).filter_map(place).collect();
        let edges: Vec<Vec<usize>> = self.definitions.values().map(places).collect();
        let mut substitution = Substitution { done: HashMap::default(), relations, growth };
        let mut stored = Vec::new();
        for component in Components::of(&edges).members {
            let id = ids[component[0]];
            let Relation { name, traits, aggregate, facts, span, .. } = &relations[id];
            if component.len() > 1 || edges[component[0]].contains(&component[0]) {
                let error = span.error(format!("`{name}` depends on itself through `inline` relations alone"));
                report.add(error.with_hint("remove `inline` from one relation of the cycle"));
                continue;
            }
            let is_plain = !traits.has_own_semantics() && aggregate.is_none() && !self.subsumed.contains_key(&id);
            let mut clauses = substitution.apply(self.definitions.remove(&id).unwrap_or_default(), is_plain, report);
            let is_closed = clauses.iter().all(|clause| clause.is_closed);
            stored.extend(clauses.iter().filter(|_| is_closed).cloned());
            if is_plain {
                clauses.extend(facts.iter().map(|row| fact(id, row, *span)));
                let (small, large) = OPTIONAL_ALTERNATIVES;
                let most = if clauses.iter().all(Clause::is_small) { small } else { large };
                substitution.done.insert(id, InlineRelation { clauses, most_alternatives: is_closed.then_some(most) });
            }
        }
        stored.extend(substitution.apply(self.readers, false, report));
        stored
    }
}

impl Clause<'_> {
    /// If it `may_be_open`, the variables of the head count as grounded where nothing else grounds them.
    pub fn ground(&mut self, may_be_open: bool, growth: &Growth, report: &mut Reporter) -> Option<()> {
        let mut given = Vec::new();
        if may_be_open {
            let mut closed = self.lowered.clone();
            self.is_closed = closed.ground(&[], growth, &mut Reporter::default()).is_some();
            if self.is_closed {
                self.lowered = closed;
                return Some(());
            }
            let is_given = |it| !self.lowered.variables.is_generated(it) && !self.lowered.has_wildcard(it);
            given = variables_in(&self.lowered.terms, &[], &is_given);
        }
        self.lowered.ground(&given, growth, report)
    }

    /// Whether the clause cannot fail, and gives no more tuples than one of its atoms has.
    fn is_small(&self) -> bool {
        let OpenRule { terms, body, .. } = &self.lowered;
        let head = variables_in(terms, &[], &|_| true);
        let holds_head = |atom: &Atom| head.iter().all(|&it| atom.arguments.contains(&Argument::Variable(it)));
        let can_fail = terms.iter().any(Expr::can_fail) || body.iter().any(Literal::can_fail);
        !can_fail && (head.is_empty() || body.iter().filter_map(Literal::atom).any(holds_head))
    }
}

fn fact<'a>(head: RelationId, row: &[Constant], span: Span) -> Clause<'a> {
    let lowered = OpenRule { terms: row.iter().cloned().map(Expr::Constant).collect(), span, ..OpenRule::default() };
    Clause { head, lowered, aggregated: false, subsumes: false, is_closed: true }
}

fn atom_of(literal: &Literal) -> Option<&Atom> {
    if let Literal::Atom(atom) | Literal::Negated(atom) = literal { Some(atom) } else { None }
}

/// The relations that a clause reads outside its aggregates.
fn read_by(clause: &Clause) -> impl Iterator<Item = RelationId> {
    clause.lowered.body.iter().filter_map(atom_of).map(|atom| atom.relation)
}

impl<'a> Substitution<'a, '_> {
    /// The grounded clauses that some clauses stand for.
    fn apply(&self, clauses: Vec<Clause<'a>>, may_be_open: bool, report: &mut Reporter) -> Vec<Clause<'a>> {
        let mut expanded = Vec::new();
        for clause in clauses {
            let span = clause.lowered.span;
            for lowered in report.ok(self.alternatives(&clause)).unwrap_or_default() {
                let mut alternative = Clause { lowered, is_closed: true, ..clause };
                alternative.lowered.unify_records();
                let mut faults = Reporter::default();
                expanded.extend(alternative.ground(may_be_open, self.growth, &mut faults).map(|()| alternative));
                for fault in faults.finish() {
                    let is_here = (span.start..span.end).contains(&fault.span.start);
                    report.add(if is_here { fault } else { fault.with_label(span, "once it is inlined here") });
                }
            }
        }
        expanded
    }

    /// The alternatives that a clause stands for.
    fn alternatives(&self, clause: &Clause<'a>) -> Fallible<Vec<OpenRule<'a>>> {
        let span = clause.lowered.span;
        // Substitution would change the items that such a head folds.
        let fold = self.relations[clause.head].aggregate.filter(|_| clause.aggregated);
        let counts_items = fold.is_some_and(|fold| !fold.function.is_extreme());
        let mut rules = vec![OpenRule { body: Vec::new(), ..clause.lowered.clone() }];
        let open = read_by(clause).filter_map(|it| self.done.get(&it)).filter(|it| it.most_alternatives.is_none());
        let mut planned = open.fold(1_usize, |product, definition| product.saturating_mul(definition.clauses.len()));
        for literal in &clause.lowered.body {
            let is_negated = matches!(literal, Literal::Negated(_));
            let is_wanted = |definition: &&InlineRelation| {
                let Some(most) = definition.most_alternatives else { return true };
                let count = planned.saturating_mul(definition.clauses.len());
                let is_wanted = count <= most && (is_negated || !counts_items);
                planned = if is_wanted && !is_negated { count } else { planned };
                is_wanted
            };
            let definition = atom_of(literal).and_then(|atom| self.done.get(&atom.relation)).filter(is_wanted);
            let Some((atom, clauses)) = atom_of(literal).zip(definition.map(|it| &it.clauses)) else {
                rules.iter_mut().for_each(|lowered| lowered.body.push(literal.clone()));
                continue;
            };
            if counts_items && !is_negated && clauses.iter().any(|it| read_by(it).next().is_some()) {
                let message = "the head of this rule folds its bindings, so the `inline` relations that it reads must be finite, or have no atoms";
                return Err(span.error(message).with_hint("give the body a relation of its own"));
            }
            for lowered in std::mem::take(&mut rules) {
                let size = BodySize::of(&lowered.body);
                let alternatives = if is_negated {
                    substitute_negated(lowered, atom, clauses)
                } else {
                    self.growth.spend(size.bytes * clauses.len().saturating_sub(1), span)?;
                    self.growth.add_items(clauses.len().saturating_sub(1), span)?;
                    clauses.iter().filter_map(|other| substitute(lowered.clone(), atom, other)).collect()
                };
                for alternative in alternatives {
                    let grown = BodySize::of(&alternative.body);
                    self.growth.spend(grown.bytes - size.bytes + alternative.variables.origins.len(), span)?;
                    if grown.literals > limits::BODY_LITERALS {
                        return Err(too_many_literals(span));
                    }
                    rules.push(alternative);
                }
                if rules.len() > limits::ALTERNATIVES {
                    let most = limits::ALTERNATIVES;
                    let message = format!("with its `inline` relations, this clause stands for more than {most} rules");
                    return Err(span.error(message).with_hint("ground their variables, so that they can be stored"));
                }
            }
        }
        Ok(rules)
    }
}
