//! The fields of the record types, and the branches of the algebraic ones.

use std::collections::BTreeMap;

use draupnir_ir::{self as ir, Branch, Field, Form, Kind, Shape, ShapeId};

use super::type_table::TypeTable;
use super::{Attribute, Type, duplicate, typed, unknown};
use crate::ast::{Name, TypeDefinition};
use crate::report::Report;

#[derive(Default)]
pub(crate) struct Composites {
    /// By [`ShapeId`].
    types: Vec<Composite>,
    branches: BTreeMap<String, (ShapeId, usize)>,
}

struct Composite {
    declared: Type,
    /// In the order of their names. A record has one, with no name.
    variants: Vec<Variant>,
}

struct Variant {
    name: Option<Name>,
    /// None if one has an error, which silences the uses.
    fields: Option<Vec<Attribute>>,
}

impl Composites {
    pub(super) fn declare(types: Vec<(Type, &TypeDefinition)>, table: &TypeTable, report: &mut Report) -> Self {
        let mut composites = Composites::default();
        for (shape, (declared, definition)) in types.into_iter().enumerate() {
            let mut written = match definition {
                TypeDefinition::Record(fields) => vec![(None, fields)],
                TypeDefinition::Branches(branches) => {
                    branches.iter().map(|(name, fields)| (Some(name), fields)).collect()
                }
                TypeDefinition::Subtype(_) | TypeDefinition::Union(_) => Vec::new(),
            };
            written.sort_by_key(|(name, _)| name.map(|name| &name.text));
            let variant = |&(name, fields): &(Option<&Name>, &Vec<_>)| Variant {
                name: name.cloned(),
                fields: typed("field", fields, table, report),
            };
            composites.types.push(Composite { declared, variants: written.iter().map(variant).collect() });
            for (tag, name) in written.iter().filter_map(|&(name, _)| name).enumerate() {
                if let Some(first) = composites.branches.insert(name.text.clone(), (shape, tag)) {
                    composites.name(first).inspect(|first| report.add(duplicate("branch", name, first)));
                }
            }
        }
        composites
    }

    fn name(&self, (shape, tag): (ShapeId, usize)) -> Option<&Name> {
        self.types[shape].variants[tag].name.as_ref()
    }

    /// Whether a type is a record, and so holds `nil`.
    pub fn is_record(&self, declared: &Type) -> bool {
        declared.shape.is_some_and(|shape| self.name((shape, 0)).is_none())
    }

    /// The fields of a record type, unless they have an error.
    pub fn fields(&self, record: &Type) -> Option<&[Attribute]> {
        self.types[record.shape?].variants[0].fields.as_deref().filter(|_| self.is_record(record))
    }

    /// The types of the fields of a record type, as a function sees them.
    pub fn field_types(&self, shape: ShapeId) -> Vec<ir::Type> {
        let fields = self.types[shape].variants[0].fields.iter().flatten();
        fields.map(|it| ir::Type::of(it.declared.stored, it.declared.shape)).collect()
    }

    /// The names of the branches of a type.
    pub fn branches_of(&self, of: &Type) -> impl Iterator<Item = &str> {
        of.shape
            .into_iter()
            .flat_map(|shape| &self.types[shape].variants)
            .filter_map(|it| Some(&*it.name.as_ref()?.text))
    }

    /// The types of the fields of a type, at any depth.
    fn parts(&self, shape: ShapeId) -> Vec<&Type> {
        let (mut parts, mut waiting, mut seen) = (Vec::new(), vec![shape], vec![false; self.types.len()]);
        while let Some(shape) = waiting.pop() {
            for Attribute { declared, .. } in
                self.types[shape].variants.iter().flat_map(|it| it.fields.iter().flatten())
            {
                waiting.extend(declared.shape.filter(|&inner| !std::mem::replace(&mut seen[inner], true)));
                parts.push(declared);
            }
        }
        parts
    }

    /// Whether a value of a type can hold another.
    pub fn is_recursive(&self, shape: ShapeId) -> bool {
        self.parts(shape).iter().any(|part| part.shape == Some(shape))
    }

    /// Whether the values of a type have a greatest size.
    pub fn is_bounded(&self, of: &ir::Type) -> bool {
        let grows = |part: &&Type| part.kind == Kind::Symbol || part.shape.is_some_and(|it| self.is_recursive(it));
        if let ir::Type::Record(shape) = of { !self.parts(*shape).iter().any(grows) } else { !of.kind().is_interned() }
    }

    /// The type, the tag and the fields of a branch.
    pub fn find(&self, name: &str) -> Option<(&Type, u32, &[Attribute])> {
        let &(shape, tag) = self.branches.get(name)?;
        Some((&self.types[shape].declared, tag as u32, self.types[shape].variants[tag].fields.as_deref()?))
    }

    /// The type, the tag and the fields of a branch. If there is no such branch, the report says so.
    pub fn branch(&self, name: &Name, report: &mut Report) -> Option<(&Type, u32, &[Attribute])> {
        if !self.branches.contains_key(&name.text) && !report.is_full() {
            let known = self.branches.values().filter_map(|&place| self.name(place));
            report.add(unknown(
                "branch",
                name,
                known,
                "a branch is declared in a type, as in `.type T = A {} | B {x: number}`",
            ));
        }
        self.find(&name.text)
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let field =
            |it: &Attribute| Field { name: it.name.text.clone(), kind: it.declared.stored, shape: it.declared.shape };
        let fields = |variant: &Variant| variant.fields.iter().flatten().map(field).collect();
        let name = |variant: &Variant| variant.name.iter().map(|name| name.text.as_str()).collect();
        let shape = |Composite { declared, variants }: &Composite| Shape {
            name: declared.name.to_string(),
            form: match declared.stored {
                Kind::Number => Form::Enum(variants.iter().map(name).collect()),
                _ if self.is_record(declared) => Form::Record(fields(&variants[0])),
                _ => Form::Branches(variants.iter().map(|it| Branch { name: name(it), fields: fields(it) }).collect()),
            },
        };
        self.types.iter().map(shape).collect()
    }
}
