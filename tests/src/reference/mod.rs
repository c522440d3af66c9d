//! A naive evaluator that says what programs mean. It shares nothing with the engine past the parser.
//!
//! Each round runs every rule of a stratum on whole relations, one binding at a time, until nothing changes. It trusts
//! that the program passes the static checks, and holds everything in memory.

mod alternatives;
mod barrier;
mod checked;
mod clause;
mod convert;
mod fixpoint;
mod fold;
mod functions;
mod functor;
mod grounding;
mod inline;
mod kinds;
mod lattice;
mod lower;
mod macros;
mod solve;

use std::sync::Arc;

use draupnir_datalog::ast::{self, DirectiveKind};
use draupnir_datalog::parse;
use draupnir_ir::{Severity, Sources};

use self::functions::Functions;
use self::lattice::Lattice;
use self::solve::Work;
use crate::outcome::{Files, Outcome, Results};
use crate::types::{Types, word_size};
use crate::value::{Kind, Tuple, Tuples, WordSize};

pub use self::checked::is_overflow;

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
#[derive(Clone, Debug, Default)]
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
    /// The type of each column.
    columns: Vec<String>,
    types: Arc<Types>,
    is_equivalence: bool,
    choice_keys: Vec<Vec<usize>>,
    /// The lattices of its last columns.
    lattices: Vec<Lattice>,
    size_limit: Option<usize>,
    /// The relation of which it is the `debug_delta`.
    delta_of: Option<usize>,
}

impl Relation {
    /// Reads each line of a text as a tuple, keeping duplicates.
    pub fn read_lines(&self, text: &[u8], delimiter: u8) -> std::result::Result<Vec<Tuple>, String> {
        self.types.read_lines(text, &self.columns, delimiter)
    }
}

/// The relations of a program. Cloning it copies no rows.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// In the order of their declarations.
    pub relations: Vec<Relation>,
    types: Arc<Types>,
    functions: Functions,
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
    Database::declared(text).map(|database| database.relations)
}

/// The tree of a text that has no errors.
pub fn syntax_tree(text: &str) -> Result<ast::Program> {
    let mut sources = Sources::new();
    let file = sources.add("program", macros::expand(text));
    let (program, diagnostics) = parse(&sources, file);
    match diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error) {
        Some(error) => Err(Stop::Invalid(format!("{}: {}", sources.location(error.span), error.message))),
        None => Ok(program),
    }
}

impl Database {
    /// The state of a program, with no rows.
    pub fn declared(text: &str) -> Result<Database> {
        let mut database = Database::default();
        database.declare(&syntax_tree(text)?, word_size(text)).map(|()| database)
    }

    /// Evaluates a further piece of program, which may read these relations but adds rows only to its own.
    ///
    /// A step is one row looked at, so `steps` bounds both time and memory.
    pub fn extended(&self, text: &str, files: &Files, steps: u64) -> Result<Database> {
        let mut program = syntax_tree(text)?;
        inline::substitute(&mut program);
        let mut database = self.clone();
        database.declare(&program, word_size(text))?;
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
        let work = Work::new(steps, &database);
        fixpoint::run(&mut database.relations, &clauses, &strata, &work)?;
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

    fn declare(&mut self, program: &ast::Program, word_size: WordSize) -> Result<()> {
        let types = Arc::make_mut(&mut self.types);
        if word_size == WordSize::Bits32 {
            types.word_size = word_size;
        }
        types.wraps |= word_size == WordSize::Bits32 || program.pragmas.iter().any(|(key, _)| key.text == "souffle");
        program.types.iter().for_each(|declaration| types.declare(declaration));
        for ast::Declaration { names, attributes, qualifiers, delta_of } in &program.declarations {
            let delta_of = delta_of.as_ref().map(|name| self.find(&name.text)).transpose()?;
            let columns: Vec<String> = match delta_of {
                Some(observed) => [&self.relations[observed].columns[..], &["unsigned".into()]].concat(),
                None => attributes.iter().map(|attribute| attribute.type_name.text.clone()).collect(),
            };
            let column = |name: &ast::Name| attributes.iter().position(|attribute| attribute.name.text == name.text);
            let lattice = |column: &ast::Attribute| Lattice::of(&column.type_name.text, program, &self.types);
            let relation = Relation {
                kinds: columns.iter().map(|name| self.kind_of(name)).collect::<Result<_>>()?,
                columns,
                types: self.types.clone(),
                is_equivalence: qualifiers.eqrel.is_some(),
                choice_keys: qualifiers
                    .choice_domain
                    .iter()
                    .map(|key| key.iter().filter_map(column).collect())
                    .collect(),
                lattices: attributes.iter().filter(|it| it.is_lattice).map(lattice).collect::<Result<_>>()?,
                delta_of,
                ..Relation::default()
            };
            self.relations.extend(names.iter().map(|name| Relation { name: name.text.clone(), ..relation.clone() }));
        }
        self.functions = self.functions.extended(&program.functions, self);
        for directive in &program.directives {
            for name in &directive.relations {
                let id = self.find(&name.text)?;
                self.relations[id].output |= directive.kind == DirectiveKind::Output;
                self.relations[id].print_size |= directive.kind == DirectiveKind::PrintSize;
                if let (DirectiveKind::LimitSize, [limit]) = (directive.kind, &directive.parameters[..]) {
                    self.relations[id].size_limit = String::from_utf8_lossy(&limit.value).parse().ok();
                }
            }
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        let id = self.relations.iter().position(|relation| relation.name == name);
        id.ok_or_else(|| Stop::Invalid(format!("{name} is not declared")))
    }

    fn kind_of(&self, type_name: &str) -> Result<Kind> {
        self.types.kind(type_name).ok_or_else(|| Stop::Invalid(format!("{type_name} is not a type")))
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
    let tuples = relation.read_lines(text, delimiter).map_err(Stop::Invalid)?;
    Arc::make_mut(&mut relation.tuples).extend(tuples);
    Ok(())
}
