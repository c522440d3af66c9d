//! Checks the `.type` declarations and gives each name its [`Type`]. Nothing recurses: a chain of types may be long.

use draupnir_ir::{Components, Kind, Span};
use foldhash::HashMap;

use super::composites::Composites;
use super::types::{Interval, Type};
use super::{Attribute, duplicate, unknown};
use crate::ast::{self, Name, TypeDeclaration, TypeDefinition};
use crate::growth::Growth;
use crate::report::{Fallible, Reporter};

/// The primitive types, which take the first indices of the table.
const PRIMITIVES: [Kind; 4] = [Kind::Number, Kind::Unsigned, Kind::Float, Kind::Symbol];

/// The types by name.
#[derive(Default)]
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
    pub fn declare(declarations: &[TypeDeclaration], growth: &Growth, report: &mut Reporter) -> Self {
        let mut table = TypeTable::default();
        let definitions = table.enter_all(declarations, report);
        let used = |&definition| mentions(definition).iter().filter_map(|name| table.index(name, report)).collect();
        let uses: Vec<Vec<usize>> = definitions.iter().map(used).collect();

        let mut outlines: Vec<Option<Outline>> = vec![None; uses.len()];
        let mut order = Vec::new();
        for component in Components::of(&uses).members {
            let index = component[0];
            if component.len() > 1 || uses[index].contains(&index) {
                let names = component.iter().map(|&member| &table.names[member]);
                report.extend(names.map(|name| name.span.error(format!("the type `{name}` is defined by itself"))));
                continue;
            }
            let parts: Vec<_> = uses[index].iter().filter_map(|&part| outlines[part]).collect();
            if parts.len() == mentions(definitions[index]).len() {
                outlines[index] = report.ok(outline(index, definitions[index], &parts));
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
                (Outline::Union(kind), _) => table.union(name, kind, &uses[index], growth, report),
            };
        }
        table.composites = Composites::declare(composites, &|it, report| table.attributes("field", it, report), report);
        table
    }

    /// Attributes or fields with their types, unless one has none.
    pub fn attributes(&self, what: &str, of: &[ast::Attribute], report: &mut Reporter) -> Option<Vec<Attribute>> {
        let mut seen = HashMap::default();
        let typed = of.iter().filter_map(|ast::Attribute { name, type_name, .. }| {
            report.extend(seen.insert(&name.text, name.span).map(|first| duplicate(what, name, first)));
            Some(Attribute { name: name.clone(), declared: self.get(type_name, report)?, lattice: None })
        });
        Some(typed.collect::<Vec<_>>()).filter(|all| all.len() == of.len())
    }

    /// The primitive type of a kind.
    pub(super) fn primitive(&self, kind: Kind) -> Option<Type> {
        self.types[PRIMITIVES.iter().position(|&primitive| primitive == kind)?].clone()
    }

    /// The type of that name. If there is none, the report says why.
    pub fn get(&self, name: &Name, report: &mut Reporter) -> Option<Type> {
        self.types[self.index(name, report)?].clone()
    }

    /// The name in the `.type` that declares `name`.
    pub fn declaration(&self, name: &str) -> Option<&Name> {
        self.indices.get(name).filter(|&&index| index >= PRIMITIVES.len()).map(|&index| &self.names[index])
    }

    fn index(&self, name: &Name, report: &mut Reporter) -> Option<usize> {
        let index = self.indices.get(&name.text).copied();
        if index.is_none() && !report.is_full() {
            let hint = "the primitive types are `number`, `unsigned`, `float` and `symbol`; `.type` declares others";
            report.add(unknown("type", name, &self.names, hint));
        }
        index
    }

    /// Gives each name an index, and returns the definition at each. A primitive has none.
    fn enter_all<'a>(&mut self, all: &'a [TypeDeclaration], report: &mut Reporter) -> Vec<Option<&'a TypeDefinition>> {
        let primitives = PRIMITIVES.map(|kind| (Name { text: kind.to_string(), span: Span::default() }, None));
        let declared = all.iter().map(|declaration| (declaration.name.clone(), Some(&declaration.definition)));
        let mut definitions = Vec::new();
        for (name, definition) in primitives.into_iter().chain(declared) {
            match self.indices.get(&name.text) {
                Some(&at) if at >= PRIMITIVES.len() => report.add(duplicate("type", &name, self.names[at].span)),
                Some(_) => report.add(name.span.error(format!("`{name}` is a primitive type"))),
                None => {
                    self.indices.insert(name.text.clone(), self.names.len());
                    self.names.push(name);
                    definitions.push(definition);
                }
            }
        }
        definitions
    }

    fn union(&self, name: &Name, kind: Kind, of: &[usize], growth: &Growth, report: &mut Reporter) -> Option<Type> {
        let mut members = Vec::new();
        for &part in of {
            let part = self.types[part].as_ref()?;
            report.ok(growth.spend(part.members.len(), name.span))?;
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
fn outline(index: usize, definition: Option<&TypeDefinition>, parts: &[Outline]) -> Fallible<Outline> {
    match (definition, parts) {
        (Some(TypeDefinition::Record(_) | TypeDefinition::Branches(_)), _) => Ok(Outline::Node(index, Kind::Record)),
        (None, _) => Ok(Outline::Node(index, PRIMITIVES[index])),
        (Some(TypeDefinition::Subtype(base)), [Outline::Node(_, Kind::Record)]) => {
            let error = base.span.error(format!("`{base}` is a record or algebraic, and cannot have a subtype"));
            Err(error.with_hint("`=` in the place of `<:` gives it another name"))
        }
        (Some(TypeDefinition::Subtype(_)), &[Outline::Node(_, kind)]) => Ok(Outline::Node(index, kind)),
        (Some(TypeDefinition::Subtype(base)), _) => {
            let error = base.span.error(format!("the union `{base}` cannot have a subtype"));
            Err(error.with_hint("declare a subtype of one of its members"))
        }
        (Some(TypeDefinition::Union(_)), &[synonym]) => Ok(synonym),
        (Some(TypeDefinition::Union(members)), _) => {
            if let Some(at) = parts.iter().position(|part| part.kind() == Kind::Record) {
                let error = members[at].span.error("a union cannot hold a record or an algebraic type");
                return Err(error.with_hint("an algebraic type can: `.type T = A {a: ...} | B {b: ...}`"));
            }
            let kind = parts[0].kind();
            let Some(odd) = parts.iter().position(|part| part.kind() != kind) else { return Ok(Outline::Union(kind)) };
            let labels = [0, odd].map(|at| (members[at].span, format!("this is over `{}`", parts[at].kind())));
            Err(members[odd].span.error("the members of a union must have one primitive type").with_labels(labels))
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
