//! A naive evaluator that says what programs mean. It shares nothing with the engine past the parser.
//!
//! Each round runs every rule of a stratum on whole relations, one binding at a time, until nothing changes. It trusts
//! that the program passes the static checks, and holds everything in memory.

mod alternatives;
mod clause;
mod convert;
mod fixpoint;
mod fold;
mod functor;
mod grounding;
mod kinds;
mod lower;
mod solve;

use std::collections::BTreeMap;
use std::sync::Arc;

use draupnir_datalog::ast::{self, DirectiveKind, TypeDefinition};
use draupnir_datalog::{Severity, Sources, parse};

use crate::outcome::{Files, Outcome, Results};
use crate::value::{Kind, Tuples, read_lines};

/// Why an evaluation gave no relations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// An operation failed for a binding that passes every literal which does not depend on it.
    Failed(String),
    /// The program or its data is wrong, or outside the language that the reference knows.
    Invalid(String),
    /// It took more steps than it was allowed.
    TooLong,
}

type Result<T> = std::result::Result<T, Stop>;

/// A declared relation.
#[derive(Clone, Debug)]
pub struct Relation {
    /// The declared name.
    pub name: String,
    /// The kind of each column.
    pub kinds: Vec<Kind>,
    /// The rows. A relation that no output depends on has none.
    pub tuples: Arc<Tuples>,
    /// Whether `.output` names it.
    pub output: bool,
    /// Whether `.printsize` names it.
    pub print_size: bool,
}

/// The relations of a program. Cloning it copies no rows.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// In the order of their declarations.
    pub relations: Vec<Relation>,
    /// For each declared type, one of the types that it is made from.
    bases: BTreeMap<String, String>,
}

/// Evaluates a program with no limit on its steps.
pub fn evaluate(text: &str, files: &Files) -> std::result::Result<Outcome, String> {
    match Database::default().extended(text, files, u64::MAX) {
        Ok(database) => Ok(Outcome::Finished(database.results())),
        Err(Stop::Failed(cause)) => Ok(Outcome::Failed(cause)),
        Err(stop) => Err(format!("the reference cannot evaluate the program: {stop:?}")),
    }
}

/// The relations that a program declares, with no rows.
pub fn declarations(text: &str) -> Result<Vec<Relation>> {
    let mut database = Database::default();
    database.declare(&syntax_tree(text)?)?;
    Ok(database.relations)
}

fn syntax_tree(text: &str) -> Result<ast::Program> {
    let mut sources = Sources::new();
    let file = sources.add("program", text);
    let (program, diagnostics) = parse(&sources, file);
    match diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error) {
        Some(error) => Err(Stop::Invalid(format!("{}: {}", sources.location(error.span), error.message))),
        None => Ok(program),
    }
}

impl Database {
    /// Evaluates a further piece of program, which may read these relations but adds rows only to its own.
    ///
    /// A step is one row looked at, so `steps` bounds both time and memory.
    pub fn extended(&self, text: &str, files: &Files, steps: u64) -> Result<Database> {
        let program = syntax_tree(text)?;
        let mut database = self.clone();
        database.declare(&program)?;
        let clauses = lower::clauses(&program, &database)?;
        let strata = fixpoint::strata(&database.relations, &clauses, self.relations.len());

        for directive in program.directives.iter().filter(|directive| directive.kind == DirectiveKind::Input) {
            for name in &directive.relations {
                let id = database.find(&name.text)?;
                if strata.iter().any(|stratum| stratum.contains(&id)) {
                    load(&mut database.relations[id], &directive.parameters, files)?;
                }
            }
        }
        fixpoint::run(&mut database.relations, &clauses, &strata, steps)?;
        Ok(database)
    }

    /// What the directives ask for.
    pub fn results(&self) -> Results {
        let mut results = Results::default();
        for relation in &self.relations {
            if relation.output {
                results.outputs.insert(relation.name.clone(), Tuples::clone(&relation.tuples));
            }
            if relation.print_size {
                results.sizes.insert(relation.name.clone(), relation.tuples.len());
            }
        }
        results
    }

    fn declare(&mut self, program: &ast::Program) -> Result<()> {
        for declaration in &program.types {
            let base = match &declaration.definition {
                TypeDefinition::Record(_) | TypeDefinition::Branches(_) => unreachable!("the parser refuses it"),
                TypeDefinition::Subtype(base) => base,
                TypeDefinition::Union(members) => &members[0],
            };
            self.bases.insert(declaration.name.text.clone(), base.text.clone());
        }
        for declaration in &program.declarations {
            let kinds = declaration.attributes.iter().map(|attribute| self.kind_of(&attribute.type_name.text));
            let kinds: Vec<Kind> = kinds.collect::<Result<_>>()?;
            self.relations.extend(declaration.names.iter().map(|name| Relation {
                name: name.text.clone(),
                kinds: kinds.clone(),
                tuples: Arc::default(),
                output: false,
                print_size: false,
            }));
        }
        for directive in &program.directives {
            for name in &directive.relations {
                let id = self.find(&name.text)?;
                self.relations[id].output |= directive.kind == DirectiveKind::Output;
                self.relations[id].print_size |= directive.kind == DirectiveKind::PrintSize;
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let id = self.relations.iter().position(|relation| relation.name == name);
        id.ok_or_else(|| Stop::Invalid(format!("{name} is not declared")))
    }

    fn kind_of(&self, type_name: &str) -> Result<Kind> {
        let chain = std::iter::successors(Some(type_name), |&name| self.bases.get(name).map(String::as_str));
        match chain.take(self.bases.len() + 1).last() {
            Some("number") => Ok(Kind::Number),
            Some("unsigned") => Ok(Kind::Unsigned),
            Some("float") => Ok(Kind::Float),
            Some("symbol") => Ok(Kind::Symbol),
            _ => Err(Stop::Invalid(format!("{type_name} is not a type"))),
        }
    }
}

fn load(relation: &mut Relation, parameters: &[ast::Parameter], files: &Files) -> Result<()> {
    let (mut file, mut delimiter) = (format!("{}.facts", relation.name), b'\t');
    for parameter in parameters {
        match (parameter.key.text.as_str(), &parameter.value[..]) {
            ("IO", b"file") => {}
            ("filename", name) => file = String::from_utf8_lossy(name).into_owned(),
            ("delimiter", &[byte]) => delimiter = byte,
            (key, _) => return Err(Stop::Invalid(format!("the reference does not know this `{key}` parameter"))),
        }
    }
    let text = files.get(&file).ok_or_else(|| Stop::Invalid(format!("{file} is missing")))?;
    let tuples = read_lines(text, &relation.kinds, delimiter).map_err(Stop::Invalid)?;
    Arc::make_mut(&mut relation.tuples).extend(tuples);
    Ok(())
}
