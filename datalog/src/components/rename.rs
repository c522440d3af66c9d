//! Copies the items of a component into an instance. A name gets the prefix of the innermost instance that declares it.

use std::cell::Cell;

use foldhash::HashSet;

use super::Instantiation;
use crate::ast::{Atom, Attribute, Formula, Name, Program, Term, TermKind, TypeDefinition};

/// The full names that instances declare.
#[derive(Default)]
pub(super) struct Declared {
    relations: HashSet<String>,
    types: HashSet<String>,
    branches: HashSet<String>,
}

impl Declared {
    pub fn by(copies: &[Instantiation]) -> Self {
        let mut declared = Declared::default();
        for Instantiation { prefix, scope, .. } in copies {
            let body = &scope.component.body;
            let full = |name: &Name| [&prefix[..], &name.text].concat();
            declared.relations.extend(body.declarations.iter().flat_map(|it| &it.names).map(full));
            for declaration in &body.types {
                declared.types.insert(full(scope.argument_name(&declaration.name.text).unwrap_or(&declaration.name)));
                if let TypeDefinition::Branches(branches) = &declaration.definition {
                    declared.branches.extend(branches.iter().map(|(name, _)| full(name)));
                }
            }
        }
        declared
    }
}

pub(super) struct Renaming<'a> {
    pub copy: &'a Instantiation<'a>,
    pub declared: &'a Declared,
    /// How much longer the names have become.
    pub added_bytes: Cell<usize>,
}

impl Renaming<'_> {
    pub fn copy_into(&self, out: &mut Program) {
        let body = &self.copy.scope.component.body;
        let is_kept = |head: &Atom| !self.copy.overridden.contains(head.relation.text.as_str());
        for mut declaration in body.types.iter().cloned() {
            self.type_name(&mut declaration.name);
            match &mut declaration.definition {
                TypeDefinition::Subtype(base) => self.type_name(base),
                TypeDefinition::Union(members) => members.iter_mut().for_each(|member| self.type_name(member)),
                TypeDefinition::Record(fields) => self.attributes(fields),
                TypeDefinition::Branches(branches) => branches.iter_mut().for_each(|(name, fields)| {
                    self.name(name, &self.declared.branches);
                    self.attributes(fields);
                }),
            }
            out.types.push(declaration);
        }
        for mut declaration in body.declarations.iter().cloned() {
            declaration.names.iter_mut().chain(&mut declaration.delta_of).for_each(|name| self.relation(name));
            self.attributes(&mut declaration.attributes);
            out.declarations.push(declaration);
        }
        for mut directive in body.directives.iter().cloned() {
            directive.relations.iter_mut().for_each(|name| self.relation(name));
            out.directives.push(directive);
        }
        for mut lattice in body.lattices.iter().cloned() {
            self.type_name(&mut lattice.name);
            lattice.operators.iter_mut().flat_map(|operator| &mut operator.arguments).for_each(|term| self.term(term));
            out.lattices.push(lattice);
        }
        for mut fact in body.facts.iter().filter(|fact| is_kept(fact)).cloned() {
            self.atom(&mut fact);
            out.facts.push(fact);
        }
        for mut rule in body.rules.iter().filter(|rule| rule.heads.iter().any(is_kept)).cloned() {
            rule.heads.retain(is_kept);
            rule.heads.iter_mut().chain(&mut rule.dominating).for_each(|head| self.atom(head));
            self.formula(&mut rule.body);
            out.rules.push(rule);
        }
    }

    fn name(&self, name: &mut Name, declared: &HashSet<String>) {
        let prefix = &self.copy.prefix;
        let mut candidates = prefix.rmatch_indices('.').map(|(dot, _)| [&prefix[..=dot], &name.text].concat());
        if let Some(full) = candidates.find(|full| declared.contains(full)) {
            self.added_bytes.update(|bytes| bytes + full.len() - name.text.len());
            name.text = full;
        }
    }

    fn relation(&self, name: &mut Name) {
        self.name(name, &self.declared.relations);
    }

    fn type_name(&self, name: &mut Name) {
        self.copy.scope.argument_name(&name.text).inspect(|argument| name.clone_from(argument));
        self.name(name, &self.declared.types);
    }

    fn attributes(&self, attributes: &mut [Attribute]) {
        attributes.iter_mut().for_each(|attribute| self.type_name(&mut attribute.type_name));
    }

    fn atom(&self, atom: &mut Atom) {
        self.relation(&mut atom.relation);
        self.terms(&mut atom.arguments);
    }

    fn terms(&self, terms: &mut [Term]) {
        terms.iter_mut().for_each(|term| self.term(term));
    }

    fn formula(&self, formula: &mut Formula) {
        match formula {
            Formula::Atom(atom) => self.atom(atom),
            Formula::Constraint(it) => [&mut it.left, &mut it.right].into_iter().for_each(|side| self.term(side)),
            Formula::Truth(_) => {}
            Formula::Not(inner) => self.formula(inner),
            Formula::All(parts) | Formula::Any(parts) => parts.iter_mut().for_each(|part| self.formula(part)),
        }
    }

    fn term(&self, term: &mut Term) {
        match &mut term.kind {
            TermKind::Call(_, parts) | TermKind::Record(parts) | TermKind::User(_, parts) => self.terms(parts),
            TermKind::Branch(name, fields) => {
                self.name(name, &self.declared.branches);
                self.terms(fields);
            }
            TermKind::Cast(operand, type_name) => {
                self.term(operand);
                self.type_name(type_name);
            }
            TermKind::Aggregate(aggregate) => {
                aggregate.user.iter_mut().for_each(|(_, initial)| self.term(initial));
                self.terms(aggregate.target.as_mut_slice());
                if let Some(call) = &mut aggregate.streaming {
                    self.terms(&mut call.arguments);
                    call.order.iter_mut().for_each(|(key, _)| self.term(key));
                }
                self.formula(&mut aggregate.body);
            }
            TermKind::HeadAggregate(_, Some(operand)) => self.term(operand),
            _ => {}
        }
    }
}
