//! Checks the `.type` declarations and gives each name its [`Type`]. Nothing recurses: a chain of types may be long.

use std::collections::HashMap;

use draupnir_ir::{Components, Diagnostic, Kind, Span};

use super::composites::Composites;
use super::types::{Interval, Type};
use super::{duplicate, unknown};
use crate::ast::{Name, TypeDeclaration, TypeDefinition};
use crate::expansion::Expansion;
use crate::report::Report;

/// They take the first indices of the table.
const PRIMITIVES: [Kind; 4] = [Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol];

/// The types by name.
pub(crate) struct TypeTable {
    indices: HashMap<String, usize>,
    names: Vec<Name>,
    /// None where the declaration has an error.
    types: Vec<Option<Type>>,
    pub composites: Composites,
}

/// What a sound declaration comes to, once synonyms are followed.
#[derive(Clone, Copy)]
enum Outline {
    /// The primitive, subtype, record or algebraic type that is declared at this index.
    Node(usize, Kind),
    Union(Kind),
}

impl Outline {
    fn kind(self) -> Kind {
        let (Outline::Node(_, kind) | Outline::Union(kind)) = self;
        kind
    }
}

impl TypeTable {
    pub fn declare(declarations: &[TypeDeclaration], expansion: &mut Expansion, report: &mut Report) -> Self {
        let (indices, names, types, composites) = Default::default();
        let mut table = TypeTable { indices, names, types, composites };
        let definitions = table.enter_names(declarations, report);
        let uses: Vec<Vec<usize>> = (definitions.iter())
            .map(|&definition| mentions(definition).iter().filter_map(|name| table.index(name, report)).collect())
            .collect();

        let mut outlines: Vec<Option<Outline>> = vec![None; uses.len()];
        let mut order = Vec::new();
        for component in Components::of(&uses).members {
            let index = component[0];
            if component.len() > 1 || uses[index].contains(&index) {
                for name in component.iter().map(|&member| &table.names[member]) {
                    report.add(Diagnostic::error(name.span, format!("the type `{}` is defined by itself", name.text)));
                }
                continue;
            }
            let parts: Vec<_> = uses[index].iter().filter_map(|&part| outlines[part]).collect();
            if parts.len() == mentions(definitions[index]).len() {
                outlines[index] = outline(index, definitions[index], &parts).map_err(|error| report.add(error)).ok();
                order.extend(outlines[index].map(|outline| (index, outline)));
            }
        }

        let intervals = number_forest(&order, &outlines, &uses);
        table.types = vec![None; uses.len()];
        let mut composites = Vec::new();
        for (index, outline) in order {
            let name = &table.names[index];
            table.types[index] = match (outline, definitions[index]) {
                (Outline::Node(node, Kind::Record), Some(definition)) if node == index => {
                    let plain = Type::union(&name.text, Kind::Record, vec![intervals[node]]);
                    let is_enum =
                        matches!(definition, TypeDefinition::Branches(all) if all.iter().all(|it| it.1.is_empty()));
                    let stored = if is_enum { Kind::Number } else { Kind::Record };
                    composites.push((Type { stored, shape: Some(composites.len()), ..plain }, definition));
                    composites.last().map(|(declared, _)| declared.clone())
                }
                (Outline::Node(node, Kind::Record), _) => table.types[node].clone(),
                (Outline::Node(node, kind), _) => Some(Type::union(&name.text, kind, vec![intervals[node]])),
                (Outline::Union(kind), _) => table.union(index, kind, &uses[index], expansion, report),
            };
        }
        table.composites = Composites::declare(composites, &table, report);
        table
    }

    /// The type of that name. If there is none, the report says why.
    pub fn get(&self, name: &Name, report: &mut Report) -> Option<Type> {
        self.types[self.index(name, report)?].clone()
    }

    /// The name in the `.type` that declares `name`.
    pub fn declaration(&self, name: &str) -> Option<&Name> {
        self.indices.get(name).filter(|&&index| index >= PRIMITIVES.len()).map(|&index| &self.names[index])
    }

    fn index(&self, name: &Name, report: &mut Report) -> Option<usize> {
        let index = self.indices.get(&name.text).copied();
        if index.is_none() && !report.is_full() {
            let hint = "the primitive types are `number`, `unsigned`, `float` and `symbol`; `.type` declares others";
            report.add(unknown("type", name, &self.names, hint));
        }
        index
    }

    /// Gives each name an index, and returns the definition at each. A primitive has none.
    fn enter_names<'a>(
        &mut self,
        declarations: &'a [TypeDeclaration],
        report: &mut Report,
    ) -> Vec<Option<&'a TypeDefinition>> {
        let primitives = PRIMITIVES.map(|kind| (Name { text: kind.to_string(), span: Span::default() }, None));
        let declared = declarations.iter().map(|declaration| (declaration.name.clone(), Some(&declaration.definition)));
        let mut definitions = Vec::new();
        for (name, definition) in primitives.into_iter().chain(declared) {
            match self.indices.get(&name.text) {
                Some(&first) if first >= PRIMITIVES.len() => report.add(duplicate("type", &name, &self.names[first])),
                Some(_) => report.add(Diagnostic::error(name.span, format!("`{}` is a primitive type", name.text))),
                None => {
                    self.indices.insert(name.text.clone(), self.names.len());
                    self.names.push(name);
                    definitions.push(definition);
                }
            }
        }
        definitions
    }

    fn union(
        &self,
        index: usize,
        kind: Kind,
        parts: &[usize],
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> Option<Type> {
        let name = &self.names[index];
        let mut members = Vec::new();
        for &part in parts {
            let part = self.types[part].as_ref()?;
            expansion.spend(part.members.len(), name.span).map_err(|error| report.add(error)).ok()?;
            members.extend_from_slice(&part.members);
        }
        Some(Type::union(&name.text, kind, members))
    }
}

/// The types that a definition is made from. Fields do not count, since they may be recursive.
fn mentions(definition: Option<&TypeDefinition>) -> &[Name] {
    match definition {
        None | Some(TypeDefinition::Record(_) | TypeDefinition::Branches(_)) => &[],
        Some(TypeDefinition::Subtype(base)) => std::slice::from_ref(base),
        Some(TypeDefinition::Union(members)) => members,
    }
}

/// The outline of a definition, given those of the types that it names.
fn outline(index: usize, definition: Option<&TypeDefinition>, parts: &[Outline]) -> Result<Outline, Diagnostic> {
    match (definition, parts) {
        (Some(TypeDefinition::Record(_) | TypeDefinition::Branches(_)), _) => Ok(Outline::Node(index, Kind::Record)),
        (None, _) => Ok(Outline::Node(index, PRIMITIVES[index])),
        (Some(TypeDefinition::Subtype(base)), [Outline::Node(_, Kind::Record)]) => {
            let error = Diagnostic::error(
                base.span,
                format!("`{}` is a record or algebraic, and cannot have a subtype", base.text),
            );
            Err(error.with_hint("`=` in the place of `<:` gives it another name"))
        }
        (Some(TypeDefinition::Subtype(_)), &[Outline::Node(_, kind)]) => Ok(Outline::Node(index, kind)),
        (Some(TypeDefinition::Subtype(base)), _) => {
            let error = Diagnostic::error(base.span, format!("the union `{}` cannot have a subtype", base.text));
            Err(error.with_hint("declare a subtype of one of its members"))
        }
        (Some(TypeDefinition::Union(_)), &[synonym]) => Ok(synonym),
        (Some(TypeDefinition::Union(members)), _) => {
            if let Some(at) = parts.iter().position(|part| part.kind() == Kind::Record) {
                let error = Diagnostic::error(members[at].span, "a union cannot hold a record or an algebraic type");
                return Err(error.with_hint("an algebraic type can: `.type T = A {a: ...} | B {b: ...}`"));
            }
            let kind = parts[0].kind();
            let Some(odd) = parts.iter().position(|part| part.kind() != kind) else { return Ok(Outline::Union(kind)) };
            Err(Diagnostic::error(members[odd].span, "the members of a union must have one primitive type")
                .with_label(members[0].span, format!("this is over `{kind}`"))
                .with_label(members[odd].span, format!("this is over `{}`", parts[odd].kind())))
        }
    }
}

/// The interval of each primitive and subtype. In `order` a base comes before its subtypes.
fn number_forest(order: &[(usize, Outline)], outlines: &[Option<Outline>], uses: &[Vec<usize>]) -> Vec<Interval> {
    let nodes = order.iter().filter(|&&(index, outline)| matches!(outline, Outline::Node(node, _) if node == index));
    // One more node stands above the primitives.
    let root = outlines.len();
    let parent = |node: usize| match uses[node].first().and_then(|&base| outlines[base]) {
        Some(Outline::Node(parent, _)) => parent,
        _ => root,
    };
    let mut sizes = vec![1; root + 1];
    for &(node, _) in nodes.clone().rev() {
        sizes[parent(node)] += sizes[node];
    }
    // While it is being filled, `last` is the last number that has been handed out.
    let mut intervals = vec![Interval { first: 0, last: 0 }; root + 1];
    for &(node, _) in nodes {
        let first = intervals[parent(node)].last + 1;
        intervals[parent(node)].last += sizes[node];
        intervals[node] = Interval { first, last: first };
    }
    intervals
}
