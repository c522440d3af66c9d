//! The memory that queries and plans take, known before they are made.
//!
//! The constants are a little above what a counting allocator measures on long and on wide rules.

use std::collections::HashSet;

use draupnir_ir::{Argument, Constant, Expr, Functor, Literal, Program, Rule};

use crate::inspect::{atoms, is_set, needs_reconciling, strata_by_relation};
use crate::lower::MOST_VERSIONS;
use crate::{Condition, Query};

/// What a query takes: for itself, for each literal, and for each term.
const QUERY_BYTES: [usize; 3] = [512, 192, 64];

/// What a plan takes for itself, each literal and each term once it is compiled, with the temporaries between its
/// stages.
const PLAN_BYTES: [usize; 3] = [1536, 1024, 192];

/// What the flows and queries of a reconciliation take, and those that an equivalence has besides.
const RECONCILIATION_BYTES: usize = 20 << 10;
const EQUIVALENCE_BYTES: usize = 28 << 10;

/// The copies of a rule that the jobs of a database make for each of its literals, as rules and as queries.
const MAINTENANCE_COPIES: usize = 6;

/// The partial plans that a search holds at once.
const STATES: usize = 200;

/// The bytes of the queries that lowering makes beyond one for each rule, with those of reconciliations.
///
/// A rule is copied for each version that reads a delta, and in part for each aggregate whose groups it asks for.
pub fn weight_of_copies(program: &Program) -> usize {
    let stratum_of = strata_by_relation(program);
    let copies = |rule: &Rule| {
        let size = BodySize::of(&rule.body);
        let stratum = stratum_of[rule.head];
        let recursive = atoms(&rule.body).map(|atom| atom.relation).filter(|&read| stratum_of[read] == stratum);
        let versions = match recursive.clone().count() {
            count if count > MOST_VERSIONS && is_plain(program, stratum) => recursive.collect::<HashSet<_>>().len(),
            count => count.max(1),
        };
        (versions * (2 + size.aggregates) / 2 - 1) * size.query_bytes(rule)
    };
    let reconciliations = program.relations.iter().filter(|relation| needs_reconciling(&relation.traits)).count();
    let rules = program.rules.iter().chain(&program.subsumptions).map(copies);
    let equivalences = program.relations.iter().filter(|relation| relation.traits.is_equivalence).count();
    rules.sum::<usize>()
        + EQUIVALENCE_BYTES * equivalences
        + RECONCILIATION_BYTES * (reconciliations + program.subsumptions.len())
}

/// The bytes of what maintains a rule in a database: for each literal that can change, a few rules and their queries.
pub(crate) fn weight_of_maintenance(rule: &Rule) -> usize {
    let size = BodySize::of(&rule.body);
    MAINTENANCE_COPIES * (size.literals + 1) * (1 + size.aggregates / 2) * size.query_bytes(rule)
}

/// Whether nothing but its rules decides what the rounds of a stratum add, and when they end.
fn is_plain(program: &Program, stratum: usize) -> bool {
    let members = &program.strata[stratum].relations;
    let is_member = |relation: &usize| members.binary_search(relation).is_ok();
    members.iter().all(|&member| is_set(program, member))
        && !program.rules.iter().any(|rule| is_member(&rule.head) && rule.calls(Functor::Round))
        && !program.relations.iter().any(|relation| relation.traits.delta_of.as_ref().is_some_and(is_member))
}

#[derive(Default)]
struct BodySize {
    literals: usize,
    terms: usize,
    aggregates: usize,
}

impl BodySize {
    fn of(body: &[Literal]) -> Self {
        let mut size = Self::default();
        body.iter().for_each(|literal| size.add(literal));
        size
    }

    /// The bytes of the query of a rule whose body has this size.
    fn query_bytes(&self, rule: &Rule) -> usize {
        let terms = self.terms + rule.terms.iter().map(terms_of).sum::<usize>();
        QUERY_BYTES[0] + QUERY_BYTES[1] * self.literals + QUERY_BYTES[2] * terms
    }

    fn add(&mut self, literal: &Literal) {
        let of_argument = |it: &Argument| if let Argument::Constant(constant) = it { of_constant(constant) } else { 1 };
        self.literals += 1;
        self.terms += match literal {
            Literal::Atom(atom) | Literal::Negated(atom) => atom.arguments.iter().map(of_argument).sum(),
            Literal::Record(record) => record.fields.iter().map(of_argument).sum(),
            Literal::Compare(_, left, right) => terms_of(left) + terms_of(right),
            Literal::Range(range) => range.terms.iter().map(terms_of).sum(),
            Literal::Aggregate(aggregate) => {
                self.aggregates += 1;
                aggregate.body.iter().for_each(|inner| self.add(inner));
                terms_of(&aggregate.target)
            }
        };
    }
}

/// The size of a term, where a call counts as two for its box.
fn terms_of(term: &Expr) -> usize {
    match term {
        Expr::Variable(_) => 1,
        Expr::Constant(constant) => of_constant(constant),
        Expr::Call(call) => 2 + call.arguments.iter().map(terms_of).sum::<usize>(),
    }
}

fn of_constant(constant: &Constant) -> usize {
    1 + match constant {
        Constant::Symbol(text) => text.len() / QUERY_BYTES[2],
        Constant::Record(_, fields) => fields.iter().map(of_constant).sum(),
        _ => 0,
    }
}

impl Query {
    /// The bytes of its compiled plan.
    pub fn plan_bytes(&self) -> usize {
        let of_condition = |condition: &Condition| match condition {
            Condition::Compare(_, left, right) => terms_of(left) + terms_of(right),
            Condition::Range(range) => range.terms.iter().map(terms_of).sum(),
            Condition::Record(record) => record.fields.len(),
            Condition::Fails(term) => terms_of(term),
            Condition::Member { .. } | Condition::Lookup { .. } | Condition::Split(_) => 0,
        };
        let matched = self.all_atoms().flat_map(|atom| &atom.terms).map(|(_, term)| term);
        let terms = matched.chain(&self.output).map(terms_of).chain(self.conditions.iter().map(of_condition));
        PLAN_BYTES[0] + PLAN_BYTES[1] * self.literals() + PLAN_BYTES[2] * terms.sum::<usize>()
    }

    /// The bytes that the search for its plan holds besides: partial plans, and the estimates at each cut.
    pub fn search_bytes(&self) -> usize {
        let estimates = size_of::<f64>() * self.variables.len();
        STATES * (48 * self.literals() + estimates) + self.atoms.len() * estimates
    }

    fn literals(&self) -> usize {
        self.atoms.len() + self.conditions.len()
    }
}
