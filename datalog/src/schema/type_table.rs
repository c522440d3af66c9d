//! Checks the `.type` declarations and gives each name its [`Type`]. Nothing recurses: a chain of types may be long.

use std::collections::HashMap;

use super::types::{Interval, Type};
use super::{duplicate, unknown};
use crate::ast::{Name, TypeDeclaration, TypeDefinition};
use crate::diagnostic::Report;
use crate::expansion::Expansion;
use crate::program::Kind;
use crate::strata::Components;
use crate::{Diagnostic, Span};

/// They take the first indices of the table.
const PRIMITIVES: [Kind; 4] = [Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol];

/// The types by name.
pub(crate) struct TypeTable {
    indices: HashMap<String, usize>,
    names: Vec<Name>,
    /// None where the declaration has an error.
    types: Vec<Option<Type>>,
}

/// What a sound declaration comes to, once synonyms are followed.
#[derive(Clone, Copy)]
enum Shape {
    /// The primitive or subtype that is declared at this index.
    Node(usize, Kind),
    Union(Kind),
}

impl Shape {
    fn kind(self) -> Kind {
        let (Shape::Node(_, kind) | Shape::Union(kind)) = self;
        kind
    }
}

impl TypeTable {
    pub fn declare(declarations: &[TypeDeclaration], expansion: &mut Expansion, report: &mut Report) -> Self {
        let mut table = TypeTable { indices: HashMap::new(), names: Vec::new(), types: Vec::new() };
        let definitions = table.enter_names(declarations, report);
        let uses: Vec<Vec<usize>> = (definitions.iter())
            .map(|&definition| mentions(definition).iter().filter_map(|name| table.index(name, report)).collect())
            .collect();

        let mut shapes: Vec<Option<Shape>> = vec![None; uses.len()];
        let mut order = Vec::new();
        for component in Components::of(&uses).members {
            let index = component[0];
            if component.len() > 1 || uses[index].contains(&index) {
                for name in component.iter().map(|&member| &table.names[member]) {
                    report.add(Diagnostic::error(name.span, format!("the type `{}` is defined by itself", name.text)));
                }
                continue;
            }
            let parts: Vec<_> = uses[index].iter().filter_map(|&part| shapes[part]).collect();
            if parts.len() == mentions(definitions[index]).len() {
                shapes[index] = shape(index, definitions[index], &parts).map_err(|error| report.add(error)).ok();
                order.extend(shapes[index].map(|shape| (index, shape)));
            }
        }

        let intervals = number_forest(&order, &shapes, &uses);
        table.types = vec![None; uses.len()];
        for (index, shape) in order {
            table.types[index] = match shape {
                Shape::Node(node, kind) => Some(Type::union(&table.names[index].text, kind, vec![intervals[node]])),
                Shape::Union(kind) => table.union(index, kind, &uses[index], expansion, report),
            };
        }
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

/// The types that a definition names.
fn mentions(definition: Option<&TypeDefinition>) -> &[Name] {
    match definition {
        None | Some(TypeDefinition::Record(_) | TypeDefinition::Branches(_)) => &[],
        Some(TypeDefinition::Subtype(base)) => std::slice::from_ref(base),
        Some(TypeDefinition::Union(members)) => members,
    }
}

/// The shape of a definition, given those of the types that it names.
fn shape(index: usize, definition: Option<&TypeDefinition>, parts: &[Shape]) -> Result<Shape, Diagnostic> {
    match (definition, parts) {
        (Some(TypeDefinition::Record(_) | TypeDefinition::Branches(_)), _) => unreachable!("the parser refuses it"),
        (None, _) => Ok(Shape::Node(index, PRIMITIVES[index])),
        (Some(TypeDefinition::Subtype(_)), &[Shape::Node(_, kind)]) => Ok(Shape::Node(index, kind)),
        (Some(TypeDefinition::Subtype(base)), _) => {
            let error = Diagnostic::error(base.span, format!("the union `{}` cannot have a subtype", base.text));
            Err(error.with_hint("declare a subtype of one of its members"))
        }
        (Some(TypeDefinition::Union(_)), &[synonym]) => Ok(synonym),
        (Some(TypeDefinition::Union(members)), _) => {
            let kind = parts[0].kind();
            let Some(odd) = parts.iter().position(|part| part.kind() != kind) else { return Ok(Shape::Union(kind)) };
            Err(Diagnostic::error(members[odd].span, "the members of a union must have one primitive type")
                .with_label(members[0].span, format!("this is over `{kind}`"))
                .with_label(members[odd].span, format!("this is over `{}`", parts[odd].kind())))
        }
    }
}

/// The interval of each primitive and subtype. In `order` a base comes before its subtypes.
fn number_forest(order: &[(usize, Shape)], shapes: &[Option<Shape>], uses: &[Vec<usize>]) -> Vec<Interval> {
    let nodes = order.iter().filter(|&&(index, shape)| matches!(shape, Shape::Node(node, _) if node == index));
    // One more node stands above the primitives.
    let root = shapes.len();
    let parent = |node: usize| match uses[node].first().and_then(|&base| shapes[base]) {
        Some(Shape::Node(parent, _)) => parent,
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
