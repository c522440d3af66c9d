//! What a program declares: its types, its functors, its relations, and their inputs and outputs.

mod composites;
mod functors;
mod headers;
mod io;
mod traits;
mod type_table;
mod types;

use std::fmt::Arguments;
use std::rc::Rc;

use draupnir_ir::{Column, Diagnostic, Relation, RelationId, Span, WordSize, closest, counted};
use foldhash::HashMap;

pub(crate) use self::composites::Constructor;
use self::functors::Functors;
pub(crate) use self::functors::Signature;
pub(crate) use self::headers::{CallFacts, Prototype, Ty};
use self::type_table::TypeTable;
pub(crate) use self::types::Type;
use crate::ast::{self, Name, Qualifiers};
use crate::growth::Growth;
use crate::pragmas::{Pragmas, SOUFFLE_SCOPES};
use crate::report::Reporter;
use crate::{Settings, builtins};

/// The names that clauses may use.
pub(crate) struct Schema<'t> {
    pub types: TypeTable,
    pub functors: Functors<'t>,
    pub settings: &'t Settings,
    pub growth: &'t Growth<'t>,
    /// Whether a value that would change unseen is an error.
    pub is_checked: bool,
    /// Whether it is an error that a `_` merges the items of an aggregate.
    pub refuses_merging: bool,
    /// Whether an argument of a head may have any type of its column's kind.
    pub is_legacy: bool,
    ids: HashMap<&'t str, RelationId>,
    entries: Vec<DeclaredRelation<'t>>,
}

/// What is declared of a relation.
struct DeclaredRelation<'t> {
    name: &'t Name,
    /// None where the declaration has an error, which silences its uses.
    attributes: Option<Rc<[Attribute]>>,
    declaration: &'t ast::Declaration,
    is_inline: bool,
    /// The relation of which this one is the `debug_delta`.
    observed: Option<RelationId>,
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
        settings: &'t Settings,
        pragmas: &Pragmas,
        growth: &'t Growth,
        report: &mut Reporter,
    ) -> (Self, Vec<Relation>) {
        let types = TypeTable::declare(&tree.types, growth, report);
        let is_checked =
            settings.word_size == WordSize::Bits64 && pragmas.items("souffle").all(|it| it == SOUFFLE_SCOPES[0]);
        let mut schema = Schema {
            functors: Functors::declare(tree, &types, report),
            types,
            settings,
            growth,
            is_checked,
            refuses_merging: is_checked && !pragmas.has("souffle"),
            is_legacy: pragmas.has("legacy"),
            ids: HashMap::default(),
            entries: Vec::new(),
        };
        for declaration @ ast::Declaration { names, qualifiers, .. } in &tree.declarations {
            let attributes = schema.check_attributes(declaration, report);
            let width: usize = declaration.attributes.iter().map(|attribute| attribute.name.text.len()).sum();
            let attributes = report.ok(growth.spend(width * (names.len() - 1), names[0].span)).and(attributes);
            let says_inline = qualifiers.inline.is_some() && qualifiers.no_inline.is_none();
            for name in names {
                let is_inline = says_inline && !pragmas.lists("inline-exclude", &name.text);
                let attributes = attributes.clone();
                schema.enter(DeclaredRelation { name, attributes, declaration, is_inline, observed: None }, report);
            }
        }
        let ids = 0..schema.entries.len();
        ids.clone().for_each(|id| schema.entries[id].observed = schema.observe(id, report));
        let mut relations = Vec::from_iter(ids.map(|id| schema.empty_relation(id, schema.traits(id, pragmas, report))));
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
    pub fn relation(&self, name: &Name, report: &mut Reporter) -> Option<RelationId> {
        let id = self.find(&name.text);
        if id.is_none() && !report.is_full() {
            let hint = match closest(&name.text, ["contains", "match"]) {
                _ if let Some(hint) = builtins::hint_for_test(&name.text) => hint,
                Some(meant) => format!("did you mean the constraint `{meant}`?"),
                None => "declare it with `.decl`".to_owned(),
            };
            report.add(unknown("relation", name, self.entries.iter().map(|entry| entry.name), &hint));
        }
        id
    }

    pub fn relation_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.text.as_str())
    }

    pub fn find(&self, name: &str) -> Option<RelationId> {
        self.ids.get(name).copied()
    }

    /// The relation of an atom and the attribute of each argument. If they do not fit, the report says why.
    pub fn atom(&self, atom: &ast::Atom, report: &mut Reporter) -> Option<(RelationId, &[Attribute])> {
        let id = self.relation(&atom.relation, report)?;
        let attributes = self.entries[id].attributes.as_deref()?;
        let name = &atom.relation;
        let error = miscount(atom.span, format_args!("`{name}`"), "column", attributes.len(), atom.arguments.len());
        report.check(error.map(|error| error.with_label(self.entries[id].name.span, "declared here")))?;
        Some((id, attributes))
    }

    fn check_attributes(&self, declaration: &ast::Declaration, report: &mut Reporter) -> Option<Rc<[Attribute]>> {
        let mut attributes = self.types.attributes("attribute", &declaration.attributes, report)?;
        for (attribute, written) in attributes.iter_mut().zip(&declaration.attributes).filter(|it| it.1.is_lattice) {
            attribute.lattice = Some(self.functors.lattice(&written.type_name, report)?);
        }
        declaration.delta_of.is_none().then(|| attributes.into())
    }

    fn enter(&mut self, entry: DeclaredRelation<'t>, report: &mut Reporter) {
        let name = entry.name;
        if let Some(first) = self.find(&name.text) {
            return report.add(duplicate("relation", name, self.entries[first].name.span));
        }
        if let Some(other) = self.types.declaration(&name.text) {
            let error = name.span.error(format!("`{name}` names both a relation and a type"));
            report.add(error.with_label(other.span, "the type is declared here").with_hint("rename one of them"));
        }
        self.ids.insert(&name.text, self.entries.len());
        self.entries.push(entry);
    }

    fn empty_relation(&self, id: RelationId, traits: draupnir_ir::Traits) -> Relation {
        let Name { text, span } = self.entries[id].name.clone();
        let attributes = self.attributes(id).iter();
        let shapes = attributes.clone().map(|attribute| attribute.declared.shape).collect();
        let columns = attributes.map(|it| Column { name: it.name.text.clone(), kind: it.declared.stored }).collect();
        Relation { name: text, columns, shapes, traits, span, ..Relation::default() }
    }
}

/// The error for a name that is declared again.
pub(crate) fn duplicate(what: &str, name: &Name, first: Span) -> Diagnostic {
    name.span.error(format!("the {what} `{name}` is declared twice")).with_label(first, "first declared here")
}

/// The error if a `subject` that has `wanted` of some `noun` is `given` another number of arguments.
pub(crate) fn miscount(span: Span, subject: Arguments, noun: &str, wanted: usize, given: usize) -> Option<Diagnostic> {
    let message = || format!("{subject} has {}, but is given {}", counted(wanted, noun), counted(given, "argument"));
    (wanted != given).then(|| span.error(message()))
}

fn unknown<'n>(what: &str, name: &Name, known: impl IntoIterator<Item = &'n Name>, otherwise: &str) -> Diagnostic {
    let error = name.span.error(format!("the {what} `{name}` is not declared"));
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
