//! What a program declares: its types, its functors, its relations, and their inputs and outputs.

mod composites;
mod functors;
mod headers;
mod io;
mod traits;
mod type_table;
mod types;

use std::collections::HashMap;
use std::rc::Rc;

use draupnir_ir::{Column, Diagnostic, Relation, RelationId, WordSize, closest, counted};

use self::functors::Functors;
use crate::ast::{self, Name, Qualifiers};
use crate::builtins;
use crate::expansion::Expansion;
use crate::pragmas::{Pragmas, SOUFFLE_SCOPES};
use crate::report::Report;

pub(crate) use functors::Signature;
pub(crate) use types::Type;

pub(crate) use self::headers::{Header, Reach, Ty};
pub(crate) use self::type_table::TypeTable;

/// The names that clauses may use.
pub(crate) struct Schema<'t> {
    pub types: TypeTable,
    pub functors: Functors<'t>,
    pub word_size: WordSize,
    /// Whether a value that would change unseen is an error.
    pub is_checked: bool,
    /// Whether it is an error that a `_` merges the items of an aggregate.
    pub refuses_merging: bool,
    /// Whether an argument of a head may have any type of its column's kind.
    pub is_legacy: bool,
    ids: HashMap<String, RelationId>,
    names: Vec<Name>,
    entries: Vec<Entry<'t>>,
}

/// What is declared of a relation.
struct Entry<'t> {
    /// None where the declaration has an error, which silences its uses.
    attributes: Option<Rc<[Attribute]>>,
    declaration: &'t ast::Declaration,
    is_inline: bool,
}

/// A column or a field, with its declared type.
#[derive(Clone)]
pub(crate) struct Attribute {
    pub name: Name,
    pub declared: Type,
    /// For a lattice column, an index into [`Functors::lattices`].
    pub lattice: Option<usize>,
}

impl<'t> Schema<'t> {
    /// Checks the declarations and directives. The relations come with no facts and no aggregate yet.
    pub fn declare(
        tree: &'t ast::Program,
        word_size: WordSize,
        pragmas: &Pragmas,
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> (Self, Vec<Relation>) {
        let types = TypeTable::declare(&tree.types, expansion, report);
        let functors = Functors::declare(tree, &types, report);
        let (ids, names, entries) = Default::default();
        let is_checked = word_size == WordSize::Bits64 && pragmas.items("souffle").all(|it| it == SOUFFLE_SCOPES[0]);
        let refuses_merging = is_checked && !pragmas.has("souffle");
        let is_legacy = pragmas.has("legacy");
        let mut schema =
            Schema { types, functors, word_size, is_checked, refuses_merging, is_legacy, ids, names, entries };
        for declaration in &tree.declarations {
            let mut attributes = schema.check_attributes(declaration, report);
            let width: usize = declaration.attributes.iter().map(|attribute| attribute.name.text.len()).sum();
            if let Err(error) = expansion.spend(width * (declaration.names.len() - 1), declaration.names[0].span) {
                report.add(error);
                attributes = None;
            }
            let Qualifiers { inline, no_inline, .. } = declaration.qualifiers;
            for name in &declaration.names {
                let is_inline = inline.is_some() && no_inline.is_none() && !pragmas.lists("inline-exclude", &name.text);
                schema.enter(name, Entry { attributes: attributes.clone(), declaration, is_inline }, report);
            }
        }
        let observed: Vec<_> = (0..schema.names.len()).map(|id| schema.observe(id, expansion, report)).collect();
        let mut relations = Vec::with_capacity(observed.len());
        for (id, delta_of) in observed.into_iter().enumerate() {
            let mut relation = empty_relation(&schema.names[id], schema.attributes(id));
            relation.traits = schema.traits(id, delta_of, pragmas, report);
            relations.push(relation);
        }
        io::attach(&tree.directives, &schema, &mut relations, report);
        (schema, relations)
    }

    /// Whether a relation is `inline`, and nothing cancels that.
    pub fn is_inline(&self, id: RelationId) -> bool {
        self.entries[id].is_inline
    }

    pub fn qualifiers(&self, id: RelationId) -> &'t Qualifiers {
        &self.entries[id].declaration.qualifiers
    }

    pub fn attributes(&self, id: RelationId) -> &[Attribute] {
        self.entries[id].attributes.as_deref().unwrap_or_default()
    }

    /// The relation of that name. If there is none, the report says so.
    pub fn relation(&self, name: &Name, report: &mut Report) -> Option<RelationId> {
        let id = self.find(&name.text);
        if id.is_none() && !report.is_full() {
            let hint = match closest(&name.text, ["contains", "match"]) {
                _ if let Some(hint) = builtins::hint_for_test(&name.text) => hint,
                Some(meant) => format!("did you mean the constraint `{meant}`?"),
                None => "declare it with `.decl`".to_owned(),
            };
            report.add(unknown("relation", name, &self.names, &hint));
        }
        id
    }

    pub fn relation_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|name| name.text.as_str())
    }

    pub fn find(&self, name: &str) -> Option<RelationId> {
        self.ids.get(name).copied()
    }

    /// The relation of an atom and the attribute of each argument. If they do not fit, the report says why.
    pub fn atom(&self, atom: &ast::Atom, report: &mut Report) -> Option<(RelationId, &[Attribute])> {
        let id = self.relation(&atom.relation, report)?;
        let attributes = self.entries[id].attributes.as_deref()?;
        if attributes.len() != atom.arguments.len() {
            let (columns, arguments) = (counted(attributes.len(), "column"), counted(atom.arguments.len(), "argument"));
            let message = format!("`{}` has {columns}, but is given {arguments}", atom.relation.text);
            report.add(Diagnostic::error(atom.span, message).with_label(self.names[id].span, "declared here"));
            return None;
        }
        Some((id, attributes))
    }

    fn check_attributes(&self, declaration: &ast::Declaration, report: &mut Report) -> Option<Rc<[Attribute]>> {
        let mut attributes = typed("attribute", &declaration.attributes, &self.types, report)?;
        for (attribute, written) in attributes.iter_mut().zip(&declaration.attributes).filter(|it| it.1.is_lattice) {
            attribute.lattice = Some(self.functors.lattice(&written.type_name, report)?);
        }
        declaration.delta_of.is_none().then(|| attributes.into())
    }

    fn enter(&mut self, name: &Name, entry: Entry<'t>, report: &mut Report) {
        if let Some(first) = self.find(&name.text) {
            return report.add(duplicate("relation", name, &self.names[first]));
        }
        if let Some(other) = self.types.declaration(&name.text) {
            let error = Diagnostic::error(name.span, format!("`{}` names both a relation and a type", name.text));
            report.add(error.with_label(other.span, "the type is declared here").with_hint("rename one of them"));
        }
        self.ids.insert(name.text.clone(), self.names.len());
        self.names.push(name.clone());
        self.entries.push(entry);
    }
}

/// Attributes or fields with their types, unless one has none.
fn typed(what: &str, written: &[ast::Attribute], types: &TypeTable, report: &mut Report) -> Option<Vec<Attribute>> {
    let (mut seen, mut attributes) = (HashMap::new(), Vec::new());
    for ast::Attribute { name, type_name, .. } in written {
        if let Some(first) = seen.insert(&name.text, name) {
            report.add(duplicate(what, name, first));
        }
        attributes.extend(types.get(type_name, report).map(|declared| Attribute {
            name: name.clone(),
            declared,
            lattice: None,
        }));
    }
    (attributes.len() == written.len()).then_some(attributes)
}

fn empty_relation(name: &Name, attributes: &[Attribute]) -> Relation {
    let column = |attribute: &Attribute| Column { name: attribute.name.text.clone(), kind: attribute.declared.stored };
    Relation {
        name: name.text.clone(),
        columns: attributes.iter().map(column).collect(),
        shapes: attributes.iter().map(|attribute| attribute.declared.shape).collect(),
        traits: Default::default(),
        aggregate: None,
        facts: Vec::new(),
        inputs: Vec::new(),
        outputs: Vec::new(),
        print_size: false,
        span: name.span,
    }
}

fn duplicate(what: &str, name: &Name, first: &Name) -> Diagnostic {
    Diagnostic::error(name.span, format!("the {what} `{}` is declared twice", name.text))
        .with_label(first.span, "first declared here")
}

fn unknown<'n>(what: &str, name: &Name, known: impl IntoIterator<Item = &'n Name>, otherwise: &str) -> Diagnostic {
    let error = Diagnostic::error(name.span, format!("the {what} `{}` is not declared", name.text));
    let known: Vec<_> = known.into_iter().map(|known| known.text.as_str()).collect();
    // A name that an instance does not declare has not been given its prefix.
    let in_instances = known.iter().filter_map(|full| Some((full.rsplit_once('.')?.1, full)));
    let local = closest(&name.text, in_instances.clone().map(|(own, _)| own));
    let hint = match in_instances.into_iter().find(|&(own, _)| Some(own) == local) {
        Some((own, full)) => format!("did you mean `{full}`, which is `{own}` inside its component?"),
        None => otherwise.to_owned(),
    };
    error.with_hint(hint).suggesting(closest(&name.text, known))
}
