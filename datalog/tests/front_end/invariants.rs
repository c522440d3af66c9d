//! What the planner relies on in a checked program, verified naively and with none of the front end's own passes.

use std::collections::BTreeSet;

use draupnir_ir::{Argument, Atom, CallPart, Comparison, Expr, Kind, Literal, Program, Rule, VariableId};

type Set = BTreeSet<VariableId>;

/// The first variables ground the second.
type Step = (Set, VariableId);

pub fn assert_valid(program: &Program) {
    let mut members: Vec<_> = program.strata.iter().flat_map(|stratum| stratum.relations.clone()).collect();
    members.sort_unstable();
    assert!(members.into_iter().eq(0..program.relations.len()), "each relation is in one stratum");
    for clause in &program.subsumptions {
        let is_compared = |literal: &Literal| matches!(literal, Literal::Atom(atom) if atom.relation == clause.head && !atom.arguments.contains(&Argument::Wildcard));
        assert!(clause.body[..2].iter().all(is_compared), "a subsumption starts with its two atoms");
    }
    for (rule, subsumes) in
        program.rules.iter().map(|it| (it, false)).chain(program.subsumptions.iter().map(|it| (it, true)))
    {
        let kinds = rule.terms.iter().map(|term| term.kind(&rule.variables));
        assert!(kinds.eq(program.relations[rule.head].columns.iter().map(|column| column.kind)), "the head is typed");
        Check { program, rule, subsumes, owned: Set::new() }.scope(&rule.terms, &rule.body, &Set::new(), false);
    }
}

struct Check<'a> {
    program: &'a Program,
    rule: &'a Rule,
    subsumes: bool,
    /// The variables of the scopes that have been checked.
    owned: Set,
}

impl Check<'_> {
    fn scope(&mut self, terms: &[Expr], body: &[Literal], injected: &Set, aggregated: bool) {
        let grounded = grounded(body, injected);
        assert!(grounded.difference(injected).all(|&own| self.owned.insert(own)), "scopes share no locals");
        assert!(variables(terms).is_subset(&grounded), "the head or target is grounded");
        for literal in body {
            let mut used = Set::new();
            literal.for_each_variable(&mut |variable| used.extend([variable]));
            match literal {
                Literal::Record(record) => {
                    assert_eq!(self.rule.variables[record.variable].kind, Kind::Record);
                    assert!(!record.fields.contains(&Argument::Variable(record.variable)), "no record holds itself");
                }
                Literal::Atom(atom) => self.atom(atom, aggregated),
                Literal::Negated(atom) => self.atom(atom, true),
                Literal::Compare(comparison, left, right) => {
                    let kind = left.kind(&self.rule.variables);
                    assert_eq!(kind, right.kind(&self.rule.variables));
                    assert!(*comparison != Comparison::Equal || kind == Kind::Float);
                }
                Literal::Range(_) => {}
                Literal::Aggregate(aggregate) => {
                    assert!(aggregate.injected.is_sorted());
                    let kind = match &aggregate.user {
                        Some(user) if matches!(user.part, CallPart::Step | CallPart::Call { .. }) => {
                            self.program.functors[user.functor].result
                        }
                        _ => aggregate.target.kind(&self.rule.variables),
                    };
                    assert_eq!(kind, self.rule.variables[aggregate.result].kind);
                    used = aggregate.injected.iter().copied().collect();
                    let terms = aggregate.user.iter().flat_map(|user| &user.terms).chain([&aggregate.target]);
                    self.scope(&Vec::from_iter(terms.cloned()), &aggregate.body, &used, true);
                    used.insert(aggregate.result);
                }
            }
            assert!(used.is_subset(&grounded), "{literal:?} is grounded");
        }
    }

    fn atom(&self, atom: &Atom, must_be_complete: bool) {
        let columns = &self.program.relations[atom.relation].columns;
        assert_eq!(atom.arguments.len(), columns.len());
        for (argument, column) in atom.arguments.iter().zip(columns) {
            match argument {
                Argument::Variable(variable) => assert_eq!(self.rule.variables[*variable].kind, column.kind),
                Argument::Constant(constant) => assert_eq!(constant.kind(), column.kind),
                Argument::Wildcard => {}
            }
        }
        let stratum = |id| self.program.strata.iter().position(|stratum| stratum.relations.contains(&id));
        let read = stratum(atom.relation);
        let head = stratum(self.rule.head);
        let is_recursive = head.is_some_and(|head| self.program.strata[head].recursive) || self.subsumes;
        assert!(read < head || read == head && is_recursive && !must_be_complete, "the rule is stratified");
    }
}

fn variables<'a>(terms: impl IntoIterator<Item = &'a Expr>) -> Set {
    let mut found = Set::new();
    terms.into_iter().for_each(|term| term.for_each_variable(&mut |variable| found.extend([variable])));
    found
}

fn grounded(body: &[Literal], injected: &Set) -> Set {
    let steps = steps(body);
    let mut grounded = injected.clone();
    while let Some(step) = steps.iter().find(|(needs, gives)| !grounded.contains(gives) && needs.is_subset(&grounded)) {
        grounded.insert(step.1);
    }
    grounded
}

fn steps(body: &[Literal]) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut generators = Vec::new();
    for literal in body {
        match literal {
            Literal::Atom(_) => literal.for_each_variable(&mut |variable| steps.push((Set::new(), variable))),
            Literal::Compare(Comparison::Same, left, right) => {
                for (side, other) in [(left, right), (right, left)] {
                    if let Expr::Variable(variable) = side {
                        steps.push((variables([other]), *variable));
                    }
                }
            }
            Literal::Record(record) => {
                let fields: Set = record.fields.iter().filter_map(Argument::variable).collect();
                steps.extend(fields.iter().map(|&field| (Set::from([record.variable]), field)));
                steps.extend((!record.fields.contains(&Argument::Wildcard)).then_some((fields, record.variable)));
            }
            Literal::Range(range) => {
                generators.push((variables(&range.terms), range.variable));
            }
            Literal::Aggregate(it) => generators.push((it.injected.iter().copied().collect(), it.result)),
            _ => {}
        }
    }
    steps.retain(|(_, gives)| generators.iter().all(|(_, generated)| generated != gives));
    [steps, generators].concat()
}
