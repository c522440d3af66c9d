//! Puts the clauses of each `inline` relation in the place of the atoms that read it.
//!
//! It works on rules that are typed and lowered, so nothing changes its meaning on the way. A relation whose clauses are
//! all *closed*, with every variable grounded, can also be stored as any other. That is done where substitution would
//! only multiply the rules.

mod substitute;

use std::collections::{BTreeMap, HashMap};

use draupnir_ir::{Argument, Components, Diagnostic, Expr, Literal, Relation, RelationId, Span, VariableId};

use self::substitute::{substitute, substitute_negated};
use crate::expansion::Expansion;
use crate::grounding::{Draft, Size, Variables, too_many_literals};
use crate::limits;
use crate::report::Report;
use crate::schema::Schema;
use crate::strata::Dependency;

/// The rules that one may become by substituting relations that could be stored instead: if they are small, and if they
/// may not be. Planning a rule costs about as much as joining some thousand rows.
const OPTIONAL_ALTERNATIVES: (usize, usize) = (64, 1024);

/// One head and one conjunction, lowered.
#[derive(Clone)]
pub(crate) struct Clause<'a> {
    pub head: RelationId,
    pub draft: Draft<'a>,
    pub aggregated: bool,
    pub subsumes: bool,
    /// Whether it needs no values from the atom that it takes the place of.
    pub is_closed: bool,
    pub span: Span,
}

pub(crate) struct Inliner<'a> {
    schema: &'a Schema<'a>,
    /// The clauses of the inline relations, and the others that read one.
    definitions: BTreeMap<RelationId, Vec<Clause<'a>>>,
    readers: Vec<Clause<'a>>,
    /// For an inline relation, a variable that a body has and its head lacks.
    locals: HashMap<RelationId, Span>,
    negations: Vec<Dependency>,
}

/// An inline relation that reads no other.
struct Definition<'a> {
    clauses: Vec<Clause<'a>>,
    /// The rules past which it is stored instead, if it can be.
    most_alternatives: Option<usize>,
}

impl<'a> Inliner<'a> {
    pub fn new(schema: &'a Schema<'a>) -> Self {
        let (definitions, readers, locals, negations) = Default::default();
        Inliner { schema, definitions, readers, locals, negations }
    }

    /// Grounds a clause as it is written, with its negated atoms of inline relations.
    pub fn ground(
        &mut self,
        clause: &mut Clause<'a>,
        is_fact: bool,
        local_variable: impl FnOnce() -> Option<Span>,
        negations: impl Iterator<Item = Dependency>,
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> Option<()> {
        self.negations.extend(negations);
        let is_inline = self.schema.is_inline(clause.head) && !clause.subsumes;
        self.locals.extend(is_inline.then(local_variable).flatten().map(|span| (clause.head, span)));
        clause.ground(is_inline && !is_fact, expansion, report)
    }

    /// Keeps a clause until [`Self::finish`] if it has to do with an inline relation, and else gives it back.
    pub fn hold_back(&mut self, clause: Clause<'a>) -> Option<Clause<'a>> {
        if self.schema.is_inline(clause.head) && !clause.subsumes {
            self.definitions.entry(clause.head).or_default().push(clause);
        } else if read_by(&clause).any(|relation| self.schema.is_inline(relation)) {
            self.readers.push(clause);
        } else {
            return Some(clause);
        }
        None
    }

    /// The clauses that were held back, with substitutions made. Those that cannot be stored are gone.
    pub fn finish(
        mut self,
        relations: &[Relation],
        is_subsumed: impl Fn(RelationId) -> bool,
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> Vec<Clause<'a>> {
        for (negation, &local) in self.negations.iter().filter_map(|it| Some((it, self.locals.get(&it.read)?))) {
            let message = format!(
                "`{}` is `inline` and has a variable that is not in its head, so it cannot be negated",
                relations[negation.read].name
            );
            report.add(
                Diagnostic::error(negation.span, message)
                    .with_label(local, "this variable")
                    .with_hint("remove `inline`"),
            );
        }
        let ids: Vec<RelationId> = self.definitions.keys().copied().collect();
        let places = |clauses: &Vec<Clause>| {
            clauses.iter().flat_map(read_by).filter_map(|it| ids.binary_search(&it).ok()).collect()
        };
        let edges: Vec<Vec<usize>> = self.definitions.values().map(places).collect();
        let (mut done, mut stored) = (BTreeMap::new(), Vec::new());
        for component in Components::of(&edges).members {
            let (id, relation) = (ids[component[0]], &relations[ids[component[0]]]);
            if component.len() > 1 || edges[component[0]].contains(&component[0]) {
                let error = Diagnostic::error(
                    relation.span,
                    format!("`{}` depends on itself through `inline` relations alone", relation.name),
                );
                report.add(error.with_hint("remove `inline` from one relation of the cycle"));
                continue;
            }
            let traits = &relation.traits;
            let is_plain = !(traits.is_equivalence || relation.aggregate.is_some() || is_subsumed(id))
                && traits.choice_keys.is_empty()
                && traits.lattice_joins.is_empty();
            let written = self.definitions.remove(&id).unwrap_or_default();
            let mut clauses = expand_all(written, &done, relations, is_plain, expansion, report);
            let is_closed = clauses.iter().all(|clause| clause.is_closed);
            stored.extend(clauses.iter().filter(|_| is_closed).cloned());
            if is_plain {
                clauses.extend(
                    relation
                        .facts
                        .iter()
                        .map(|row| fact(id, row.iter().cloned().map(Expr::Constant).collect(), relation.span)),
                );
                let (small, large) = OPTIONAL_ALTERNATIVES;
                let most_alternatives =
                    is_closed.then(|| if clauses.iter().all(Clause::is_small) { small } else { large });
                done.insert(id, Definition { clauses, most_alternatives });
            }
        }
        stored.extend(expand_all(self.readers, &done, relations, false, expansion, report));
        stored
    }
}

impl Clause<'_> {
    /// If it `may_be_open`, the variables of the head count as grounded where nothing else grounds them.
    fn ground(&mut self, may_be_open: bool, expansion: &mut Expansion, report: &mut Report) -> Option<()> {
        let mut given: Vec<VariableId> = Vec::new();
        if may_be_open {
            let mut closed = self.draft.clone();
            self.is_closed = closed.ground(&[], self.span, expansion, &mut Report::default()).is_some();
            if self.is_closed {
                self.draft = closed;
                return Some(());
            }
            self.draft.terms.iter().for_each(|term| term.for_each_variable(&mut |variable| given.push(variable)));
            given
                .retain(|&variable| !self.draft.variables.is_generated(variable) && !self.draft.has_wildcard(variable));
        }
        self.draft.ground(&given, self.span, expansion, report)
    }

    /// Whether it cannot fail, and gives no more tuples than one of its atoms has.
    fn is_small(&self) -> bool {
        let mut head = Vec::new();
        self.draft
            .terms
            .iter()
            .for_each(|term| term.for_each_variable(&mut |variable| head.push(Argument::Variable(variable))));
        let holds_head = |literal: &Literal| matches!(literal, Literal::Atom(atom) if head.iter().all(|it| atom.arguments.contains(it)));
        let can_fail = self.draft.terms.iter().any(Expr::can_fail) || self.draft.body.iter().any(Literal::can_fail);
        !can_fail && (head.is_empty() || self.draft.body.iter().any(holds_head))
    }
}

fn fact<'a>(head: RelationId, terms: Vec<Expr>, span: Span) -> Clause<'a> {
    let draft = Draft { terms, body: Vec::new(), variables: Variables::new(Vec::new(), Vec::new()) };
    Clause { head, draft, aggregated: false, subsumes: false, is_closed: true, span }
}

fn relation_of(literal: &Literal) -> Option<RelationId> {
    if let Literal::Atom(atom) | Literal::Negated(atom) = literal { Some(atom.relation) } else { None }
}

/// The relations that a clause reads outside its aggregates.
fn read_by(clause: &Clause) -> impl Iterator<Item = RelationId> {
    clause.draft.body.iter().filter_map(relation_of)
}

type Definitions<'a> = BTreeMap<RelationId, Definition<'a>>;

fn expand_all<'a>(
    clauses: Vec<Clause<'a>>,
    done: &Definitions<'a>,
    relations: &[Relation],
    may_be_open: bool,
    expansion: &mut Expansion,
    report: &mut Report,
) -> Vec<Clause<'a>> {
    let mut expanded = Vec::new();
    for clause in clauses {
        let counts_items =
            clause.aggregated && relations[clause.head].aggregate.is_some_and(|it| !it.function.is_extreme());
        for draft in
            expand(&clause, counts_items, done, expansion).map_err(|error| report.add(error)).unwrap_or_default()
        {
            let mut alternative = Clause { draft, head: clause.head, is_closed: true, ..clause };
            alternative.draft.unify_records();
            let mut faults = Report::default();
            expanded.extend(alternative.ground(may_be_open, expansion, &mut faults).map(|()| alternative));
            for fault in faults.finish() {
                let is_here = (clause.span.start..clause.span.end).contains(&fault.span.start);
                report.add(if is_here { fault } else { fault.with_label(clause.span, "once it is inlined here") });
            }
        }
    }
    expanded
}

/// The alternatives that a clause stands for. If it `counts_items`, substitution would change what those are.
fn expand<'a>(
    clause: &Clause<'a>,
    counts_items: bool,
    done: &Definitions<'a>,
    expansion: &mut Expansion,
) -> Result<Vec<Draft<'a>>, Diagnostic> {
    let mut drafts = vec![Draft { body: Vec::new(), ..clause.draft.clone() }];
    let open = read_by(clause).filter_map(|relation| done.get(&relation)).filter(|it| it.most_alternatives.is_none());
    let mut planned = open.fold(1_usize, |product, definition| product.saturating_mul(definition.clauses.len()));
    for literal in &clause.draft.body {
        let is_negated = matches!(literal, Literal::Negated(_));
        let is_wanted = |definition: &&Definition| {
            let Some(most) = definition.most_alternatives else { return true };
            let count = planned.saturating_mul(definition.clauses.len());
            let is_wanted = count <= most && (is_negated || !counts_items);
            planned = if is_wanted && !is_negated { count } else { planned };
            is_wanted
        };
        let (Some(definition), Literal::Atom(atom) | Literal::Negated(atom)) =
            (relation_of(literal).and_then(|relation| done.get(&relation)).filter(is_wanted), literal)
        else {
            drafts.iter_mut().for_each(|draft| draft.body.push(literal.clone()));
            continue;
        };
        if counts_items && !is_negated && definition.clauses.iter().any(|it| read_by(it).next().is_some()) {
            let message = "the head of this rule folds its bindings, so the `inline` relations that it reads must be finite, or have no atoms";
            return Err(Diagnostic::error(clause.span, message).with_hint("give the body a relation of its own"));
        }
        let mut next = Vec::new();
        for draft in drafts {
            let size = Size::of(&draft.body);
            let alternatives = if is_negated {
                substitute_negated(draft, atom, &definition.clauses, clause.span)
            } else {
                expansion.spend(size.bytes * definition.clauses.len().saturating_sub(1), clause.span)?;
                expansion.add_items(definition.clauses.len().saturating_sub(1), clause.span)?;
                definition.clauses.iter().filter_map(|other| substitute(draft.clone(), atom, other)).collect()
            };
            for alternative in alternatives {
                let grown = Size::of(&alternative.body);
                expansion.spend(grown.bytes - size.bytes + alternative.variables.origins.len(), clause.span)?;
                if grown.literals > limits::BODY_LITERALS {
                    return Err(too_many_literals(clause.span));
                }
                next.push(alternative);
            }
            if next.len() > limits::ALTERNATIVES {
                let message = format!(
                    "with its `inline` relations, this clause stands for more than {} rules",
                    limits::ALTERNATIVES
                );
                return Err(Diagnostic::error(clause.span, message)
                    .with_hint("ground their variables, so that they can be stored"));
            }
        }
        drafts = next;
    }
    Ok(drafts)
}
