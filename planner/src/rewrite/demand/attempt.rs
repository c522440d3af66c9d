//! One walk from the outputs down, which copies what is demanded and marks what is read in full.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use draupnir_ir::{Argument, Atom, Expr, Literal, Relation, RelationId, Rule, Traits, Variable};

use super::passing::Passing;
use super::{Openness, Source, is_numbered};

/// The copies of one relation for one stratum, and the strata that may have copies of it. More would repeat more work
/// than they save, and grow the program without bound.
const MOST_COPIES: usize = 4;

pub(super) struct Attempt<'a> {
    pub source: &'a Source<'a>,
    openness: Vec<Openness>,
    /// What is added to the program, and the rules that now read copies, by their places.
    pub relations: Vec<Relation>,
    pub rules: Vec<Rule>,
    pub callers: Vec<(usize, Rule)>,
    /// For a stratum, the relations that were made for it.
    pub contexts: BTreeMap<usize, Range<RelationId>>,
    /// For each stratum, whether it is evaluated as it is, and how many others have copies of it.
    pub is_full: Vec<bool>,
    pub copied: Vec<usize>,
    /// The strata whose copies were not asked for, and do not plainly pay.
    doubtful: BTreeSet<usize>,
    context: Context,
}

/// The copies for the stratum at hand.
#[derive(Default)]
struct Context {
    /// The relation of each.
    copies: BTreeMap<Key, RelationId>,
    waiting: Vec<(Key, RelationId)>,
    is_doubtful: bool,
}

/// A relation, whether `magic` asked for it, and the columns that are given.
type Key = (RelationId, bool, Vec<usize>);

impl<'a> Attempt<'a> {
    pub fn run(source: &'a Source<'a>, openness: &[Openness]) -> Self {
        let program = source.program;
        let is_output = |members: &[RelationId]| members.iter().any(|&id| program.relations[id].is_output());
        let is_full = program.strata.iter().map(|stratum| is_output(&stratum.relations)).collect();
        let (relations, rules, callers, contexts, doubtful, context) = Default::default();
        let (openness, copied) = (openness.to_vec(), vec![0; program.strata.len()]);
        let mut attempt =
            Attempt { source, openness, relations, rules, callers, contexts, is_full, copied, doubtful, context };
        let mut subsumptions: BTreeMap<usize, Vec<&Rule>> = BTreeMap::new();
        program.subsumptions.iter().for_each(|it| subsumptions.entry(source.stratum_of[it.head]).or_default().push(it));
        for index in (0..program.strata.len()).rev() {
            if attempt.is_full[index] {
                subsumptions.remove(&index).into_iter().flatten().for_each(|clause| attempt.read_in_full(&clause.body));
                attempt.stratum(index);
            }
        }
        attempt
    }

    /// Closes the strata that should not have been copied, and says whether there were any.
    pub fn learn(&self, openness: &mut [Openness]) -> bool {
        let wasted: Vec<usize> =
            (0..openness.len()).filter(|&index| self.is_full[index] && self.copied[index] > 0).collect();
        self.doubtful.iter().for_each(|&index| openness[index] = Openness::IfAsked);
        wasted.iter().for_each(|&index| openness[index] = Openness::Never);
        !(wasted.is_empty() && self.doubtful.is_empty())
    }

    pub fn read_in_full(&mut self, literals: &[Literal]) {
        for literal in literals {
            literal.for_each_atom(&mut |atom| {
                self.source.stratum_of.get(atom.relation).inspect(|&&index| self.is_full[index] = true);
            });
        }
    }

    fn next_id(&self) -> RelationId {
        self.source.program.relations.len() + self.relations.len()
    }

    fn stratum(&mut self, index: usize) {
        let (source, first) = (self.source, self.next_id());
        for &member in &source.program.strata[index].relations {
            let traits = &source.program.relations[member].traits;
            traits.delta_of.inspect(|&observed| self.is_full[source.stratum_of[observed]] = true);
            for (place, rule) in source.rules(member) {
                let mut is_worth_a_look = false;
                for literal in &rule.body {
                    literal.for_each_atom(&mut |atom| {
                        is_worth_a_look |= self.mode(atom.relation, traits.magic == Some(true)).is_some()
                    });
                }
                if is_worth_a_look && !is_numbered(rule) {
                    let caller = Passing::in_caller(self, rule, index);
                    self.read_in_full(&caller.body);
                    self.callers.push((place, caller));
                } else {
                    self.read_in_full(&rule.body);
                }
            }
        }
        while let Some((key, copy)) = self.context.waiting.pop() {
            self.fill(key, copy);
        }
        let Context { copies, is_doubtful, .. } = std::mem::take(&mut self.context);
        let strata = |is_wanted: fn(&Key) -> bool| {
            copies.keys().filter(|key| is_wanted(key)).map(|key| source.stratum_of[key.0]).collect::<BTreeSet<_>>()
        };
        strata(|_| true).into_iter().for_each(|copied| self.copied[copied] += 1);
        self.doubtful.extend(strata(|&(_, is_asked, _)| !is_asked).into_iter().filter(|_| is_doubtful));
        self.contexts.extend((!copies.is_empty()).then(|| (index, first..self.next_id())));
    }

    /// Whether a relation may be copied for a rule that `is_asked` or not, and if so whether that counts as asked.
    pub fn mode(&self, relation: RelationId, is_asked: bool) -> Option<bool> {
        let index = *self.source.stratum_of.get(relation)?;
        let is_asked = is_asked || self.source.program.relations[relation].traits.magic == Some(true);
        let least = if is_asked { Openness::IfAsked } else { Openness::Always };
        (self.openness[index] >= least && !self.is_full[index] && self.copied[index] < MOST_COPIES).then_some(is_asked)
    }

    /// The copy for a key, unless its relation has too many.
    pub fn copy(&mut self, key: Key) -> Option<RelationId> {
        if let Some(&copy) = self.context.copies.get(&key) {
            return Some(copy);
        }
        let (id, is_asked, given) = &key;
        let others = self.context.copies.range((*id, false, Vec::new())..(id + 1, false, Vec::new())).count();
        self.context.is_doubtful |= others > 0 && !is_asked;
        if others == MOST_COPIES {
            return None;
        }
        let (original, copy) = (&self.source.program.relations[*id], self.next_id());
        let by = given.iter().map(|&column| original.columns[column].name.as_str()).collect::<Vec<_>>().join(",");
        for (role, columns) in [("by", (0..original.columns.len()).collect()), ("demanded", given.clone())] {
            self.relations.push(Relation {
                name: format!("{}:{role}({by})", original.name),
                columns: columns.iter().map(|&column| original.columns[column].clone()).collect(),
                shapes: columns.iter().map(|&column| original.shapes[column]).collect(),
                traits: Traits::default(),
                aggregate: None,
                facts: Vec::new(),
                inputs: Vec::new(),
                outputs: Vec::new(),
                print_size: false,
                span: original.span,
            });
        }
        self.context.waiting.push((key.clone(), copy));
        self.context.copies.insert(key, copy);
        Some(copy)
    }

    /// Adds a rule for the demanded keys of a copy.
    pub fn demand(&mut self, rule: Rule, is_asked: bool) {
        let is_copy = |literal: &Literal| matches!(literal, Literal::Atom(atom) if self.context.copies.values().any(|&copy| copy == atom.relation));
        self.context.is_doubtful |= !is_asked && rule.body.iter().any(is_copy);
        self.rules.push(rule);
    }

    /// Adds the rules of a copy.
    fn fill(&mut self, (id, is_asked, given): Key, copy: RelationId) {
        let (source, original) = (self.source, &self.source.program.relations[id]);
        for (_, rule) in source.rules(id) {
            let guarded = Passing::in_copy(self, rule, guard(rule, &given, copy), is_asked);
            self.read_in_full(&guarded.body);
            self.rules.push(Rule { head: copy, ..guarded });
        }
        if !(original.facts.is_empty() && original.inputs.is_empty()) {
            let variables: Vec<_> =
                original.columns.iter().map(|it| Variable { name: it.name.clone(), kind: it.kind }).collect();
            let loaded = Atom { relation: id, arguments: (0..variables.len()).map(Argument::Variable).collect() };
            let terms = (0..variables.len()).map(Expr::Variable).collect();
            let mut rule = Rule {
                head: copy,
                terms,
                aggregated: false,
                body: vec![Literal::Atom(loaded)],
                variables,
                span: original.span,
            };
            rule.body.push(Literal::Atom(guard(&rule, &given, copy)));
            self.rules.push(rule);
        }
    }
}

/// The relation of the keys that are demanded of a copy. [`Attempt::copy`] makes the two together.
pub(super) fn demanded(copy: RelationId) -> RelationId {
    copy + 1
}

/// The atom that says that the head of a rule is demanded. It leaves open what only the body can compute.
fn guard(rule: &Rule, given: &[usize], copy: RelationId) -> Atom {
    let is_generated = |variable| {
        rule.body.iter().any(|literal| match literal {
            Literal::Range(range) => range.variable == variable,
            Literal::Aggregate(aggregate) => aggregate.result == variable,
            _ => false,
        })
    };
    let argument = |&column: &usize| match &rule.terms[column] {
        &Expr::Variable(variable) if !is_generated(variable) => Argument::Variable(variable),
        Expr::Constant(constant) => Argument::Constant(constant.clone()),
        _ => Argument::Wildcard,
    };
    Atom { relation: demanded(copy), arguments: given.iter().map(argument).collect() }
}
