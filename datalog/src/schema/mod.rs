//! What a program declares: its types, its relations, and their inputs and outputs.

mod io;
mod type_table;
mod types;

use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use types::Type;

use self::type_table::TypeTable;
use crate::Diagnostic;
use crate::ast::{self, Name};
use crate::diagnostic::{Report, closest, counted};
use crate::expansion::Expansion;
use crate::program::{Column, Relation, RelationId};

/// The names that clauses may use.
pub(crate) struct Schema {
    pub types: TypeTable,
    ids: HashMap<String, RelationId>,
    names: Vec<Name>,
    /// For each relation. None where its declaration has an error, which silences its uses.
    attributes: Vec<Option<Rc<[Attribute]>>>,
}

/// A column with its declared type.
pub(crate) struct Attribute {
    pub name: Name,
    pub declared: Type,
}

impl Schema {
    /// Checks the declarations and directives. The relations come with no facts and no aggregate yet.
    pub fn declare(tree: &ast::Program, expansion: &mut Expansion, report: &mut Report) -> (Schema, Vec<Relation>) {
        let types = TypeTable::declare(&tree.types, expansion, report);
        let mut schema = Schema { types, ids: HashMap::new(), names: Vec::new(), attributes: Vec::new() };
        let mut relations = Vec::new();
        for declaration in &tree.declarations {
            let mut attributes = schema.check_attributes(declaration, report);
            let width: usize = declaration.attributes.iter().map(|attribute| attribute.name.text.len()).sum();
            if let Err(error) = expansion.spend(width * (declaration.names.len() - 1), declaration.names[0].span) {
                report.add(error);
                attributes = None;
            }
            for name in &declaration.names {
                if schema.enter(name, attributes.clone(), report) {
                    relations.push(empty_relation(name, attributes.as_deref().unwrap_or_default()));
                }
            }
        }
        io::attach(&tree.directives, &schema, &mut relations, report);
        (schema, relations)
    }

    /// The relation of that name. If there is none, the report says so.
    pub fn relation(&self, name: &Name, report: &mut Report) -> Option<RelationId> {
        let id = self.find(&name.text);
        if id.is_none() && !report.is_full() {
            report.add(unknown("relation", name, &self.names, "declare it with `.decl`"));
        }
        id
    }

    pub fn find(&self, name: &str) -> Option<RelationId> {
        self.ids.get(name).copied()
    }

    /// The relation of an atom and the attribute of each argument. If they do not fit, the report says why.
    pub fn atom(&self, atom: &ast::Atom, report: &mut Report) -> Option<(RelationId, &[Attribute])> {
        let id = self.relation(&atom.relation, report)?;
        let attributes = self.attributes[id].as_deref()?;
        if attributes.len() != atom.arguments.len() {
            let (columns, arguments) = (counted(attributes.len(), "column"), counted(atom.arguments.len(), "argument"));
            let message = format!("`{}` has {columns}, but is given {arguments}", atom.relation.text);
            report.add(Diagnostic::error(atom.span, message).with_label(self.names[id].span, "declared here"));
            return None;
        }
        Some((id, attributes))
    }

    fn check_attributes(&self, declaration: &ast::Declaration, report: &mut Report) -> Option<Rc<[Attribute]>> {
        let mut seen = HashMap::new();
        let mut attributes = Vec::new();
        for ast::Attribute { name, type_name, .. } in &declaration.attributes {
            if let Some(first) = seen.insert(&name.text, name) {
                report.add(duplicate("attribute", name, first));
            }
            attributes
                .extend(self.types.get(type_name, report).map(|declared| Attribute { name: name.clone(), declared }));
        }
        (attributes.len() == declaration.attributes.len()).then(|| attributes.into())
    }

    /// Whether the name is new.
    fn enter(&mut self, name: &Name, attributes: Option<Rc<[Attribute]>>, report: &mut Report) -> bool {
        if let Some(first) = self.find(&name.text) {
            report.add(duplicate("relation", name, &self.names[first]));
            return false;
        }
        if let Some(other) = self.types.declaration(&name.text) {
            let error = Diagnostic::error(name.span, format!("`{}` names both a relation and a type", name.text));
            report.add(error.with_label(other.span, "the type is declared here").with_hint("rename one of them"));
        }
        self.ids.insert(name.text.clone(), self.names.len());
        self.names.push(name.clone());
        self.attributes.push(attributes);
        true
    }
}

fn empty_relation(name: &Name, attributes: &[Attribute]) -> Relation {
    let column = |attribute: &Attribute| Column { name: attribute.name.text.clone(), kind: attribute.declared.kind };
    Relation {
        name: name.text.clone(),
        columns: attributes.iter().map(column).collect(),
        shapes: vec![None; attributes.len()],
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

fn unknown(what: &str, name: &Name, known: &[Name], otherwise: &str) -> Diagnostic {
    let error = Diagnostic::error(name.span, format!("the {what} `{}` is not declared", name.text));
    match closest(&name.text, known.iter().map(|known| known.text.as_str())) {
        Some(meant) => error.with_hint(format!("did you mean `{meant}`?")),
        None => error.with_hint(otherwise),
    }
}
