//! The fields of the record types, and the branches of the algebraic ones.

use std::collections::BTreeMap;

use draupnir_ir::{self as ir, Branch, Field, Kind, Shape, ShapeId, ShapeKind};

use super::{Attribute, Type, duplicate, unknown};
use crate::ast::{self, Name, TypeDefinition};
use crate::report::Reporter;

#[derive(Default)]
pub(crate) struct Composites {
    /// By [`ShapeId`].
    types: Vec<Composite>,
    branches: BTreeMap<String, (ShapeId, usize)>,
}

struct Composite {
    declared: Type,
    /// In the order of their names. A record has one, with no name.
    variants: Vec<DeclaredVariant>,
}

struct DeclaredVariant {
    name: Option<Name>,
    /// None if one has an error, which silences the uses.
    fields: Option<Vec<Attribute>>,
}

/// A record type, or one branch of an algebraic type.
#[derive(Clone, Copy)]
pub(crate) struct Constructor<'a> {
    pub of: &'a Type,
    /// The place of the branch among those of its type, or 0 for a record.
    pub tag: u32,
    pub fields: &'a [Attribute],
}

/// Gives the fields of a record or a branch their types, unless one has an error.
type FieldTyping<'f> = &'f dyn Fn(&[ast::Attribute], &mut Reporter) -> Option<Vec<Attribute>>;

impl Composites {
    pub(super) fn declare(types: Vec<(Type, &TypeDefinition)>, typed: FieldTyping, report: &mut Reporter) -> Self {
        let mut composites = Composites::default();
        for (shape, (declared, definition)) in types.into_iter().enumerate() {
            let mut written = match definition {
                TypeDefinition::Record(fields) => vec![(None, fields)],
                TypeDefinition::Branches(all) => all.iter().map(|(name, fields)| (Some(name), fields)).collect(),
                TypeDefinition::Subtype(_) | TypeDefinition::Union(_) => Vec::new(),
            };
            written.sort_by_key(|(name, _)| name.map(|name| &name.text));
            let variants =
                written.iter().map(|it| DeclaredVariant { name: it.0.cloned(), fields: typed(it.1, report) });
            composites.types.push(Composite { declared, variants: variants.collect() });
            for (tag, name) in written.iter().filter_map(|&(name, _)| name).enumerate() {
                let first = composites.branches.insert(name.text.clone(), (shape, tag));
                report.extend(first.and_then(|first| Some(duplicate("branch", name, composites.name(first)?.span))));
            }
        }
        composites
    }

    /// A record or a branch, unless its fields have an error.
    fn constructor(&self, (shape, tag): (ShapeId, usize)) -> Option<Constructor<'_>> {
        let Composite { declared, variants } = &self.types[shape];
        Some(Constructor { of: declared, tag: tag as u32, fields: variants[tag].fields.as_deref()? })
    }

    fn name(&self, (shape, tag): (ShapeId, usize)) -> Option<&Name> {
        self.types[shape].variants[tag].name.as_ref()
    }

    /// Whether a type is a record, and so holds `nil`.
    pub fn is_record(&self, declared: &Type) -> bool {
        declared.shape.is_some_and(|shape| self.name((shape, 0)).is_none())
    }

    /// The constructor of a record type, unless its fields have an error.
    pub fn record(&self, of: &Type) -> Option<Constructor<'_>> {
        self.constructor((of.shape?, 0)).filter(|_| self.is_record(of))
    }

    /// The types of the fields of a record type, as a function sees them.
    pub fn field_types(&self, shape: ShapeId) -> Vec<ir::Type> {
        let fields = self.types[shape].variants[0].fields.iter().flatten();
        fields.map(|it| ir::Type::of(it.declared.stored, it.declared.shape)).collect()
    }

    /// The names of the branches of a type.
    pub fn branches_of(&self, of: &Type) -> impl Iterator<Item = &str> {
        let variants = of.shape.into_iter().flat_map(|shape| &self.types[shape].variants);
        variants.filter_map(|it| Some(&*it.name.as_ref()?.text))
    }

    /// The types of the fields of a type, at any depth.
    fn parts(&self, shape: ShapeId) -> Vec<&Type> {
        let mut parts = Vec::new();
        let mut waiting = vec![shape];
        let mut seen = vec![false; self.types.len()];
        while let Some(shape) = waiting.pop() {
            let fields = self.types[shape].variants.iter().flat_map(|it| it.fields.iter().flatten());
            for Attribute { declared, .. } in fields {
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

    /// The branch of that name.
    pub fn find(&self, name: &str) -> Option<Constructor<'_>> {
        self.constructor(*self.branches.get(name)?)
    }

    /// The branch of that name. If there is none, the report says so.
    pub fn branch(&self, name: &Name, report: &mut Reporter) -> Option<Constructor<'_>> {
        if !self.branches.contains_key(&name.text) && !report.is_full() {
            let known = self.branches.values().filter_map(|&place| self.name(place));
            let hint = "a branch is declared in a type, as in `.type T = A {} | B {x: number}`";
            report.add(unknown("branch", name, known, hint));
        }
        self.find(&name.text)
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let field =
            |it: &Attribute| Field { name: it.name.text.clone(), kind: it.declared.stored, shape: it.declared.shape };
        let fields = |variant: &DeclaredVariant| variant.fields.iter().flatten().map(field).collect();
        let name = |variant: &DeclaredVariant| variant.name.iter().map(|name| name.text.as_str()).collect();
        let shape = |Composite { declared, variants }: &Composite| Shape {
            name: declared.name.to_string(),
            form: match declared.stored {
                Kind::Number => ShapeKind::Enum(variants.iter().map(name).collect()),
                _ if self.is_record(declared) => ShapeKind::Record(fields(&variants[0])),
                _ => ShapeKind::Branches(
                    variants.iter().map(|it| Branch { name: name(it), fields: fields(it) }).collect(),
                ),
            },
        };
        self.types.iter().map(shape).collect()
    }
}
