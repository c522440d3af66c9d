//! Checks more text against the program of a database, by checking the two together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use draupnir_connectors::RelationInput;
use draupnir_database::{FrontEnd, Question, State, Store, surplus};
use draupnir_datalog as datalog;
use draupnir_datalog::ast::Formula;
use draupnir_ir::{RelationId, Sources, Span};
use draupnir_runtime::{Catalog, Definition};

use crate::{Diagnostic, Error, ErrorKind};

/// The relation whose rule a query is.
const HEAD: &str = "_query?";

/// Checks texts that follow the program of a state.
pub(super) struct Extender<'a> {
    front_end: &'a FrontEnd,
    catalog: &'a Catalog,
    program: &'a Definition,
}

impl<'a> Extender<'a> {
    pub fn new(store: &'a Store, state: &'a State) -> Self {
        Self { front_end: &store.front_end, catalog: &state.views.catalog, program: state.program() }
    }

    /// `sources` extends the program's own, so the program's spans still hold.
    fn compile(&self, sources: Sources, file: u32) -> Result<Definition, Error> {
        self.front_end.compile(sources, file, &self.program.dialect).map_err(Error::without_warnings)
    }

    /// Makes a query the one rule of a new relation.
    pub fn question(&self, text: &str) -> Result<Question, Error> {
        let text = text.trim().strip_prefix("?-").unwrap_or(text).trim();
        let text = text.strip_suffix('.').unwrap_or(text);
        let mut sources = Sources::clone(&self.program.sources);
        let start = sources.add("query", format!(".decl {HEAD}() {HEAD}() :- "));
        let body = sources.add("query", format!("{text}{}.", if text.contains("//") { "\n" } else { "" }));
        let [start, body] = [start, body].map(|file| sources.whole(file));
        let span = Span { end: body.end - 1, ..body };
        let alone = sources.join(&[start, body]);
        let tree = parse(&sources, alone)?;
        let Some(rule) = tree.rules.first().filter(|rule| rule.span.end == sources.whole(alone).end) else {
            let message = "a query is one atom or one conjunction, such as `edge(x, y), x < y`";
            return Err(Error::in_program(
                ErrorKind::BadProgram,
                &draupnir_ir::Diagnostic::error(span, message),
                &sources,
            ));
        };
        let gap = sources.add("", "\n");
        let file = sources.join(&[self.program.checked.text, sources.whole(gap), start, body]);
        let mut program = self.compile(sources, file)?;
        let checked = &mut program.checked;
        let head = checked.relations.iter().rposition(|relation| relation.name == HEAD).unwrap_or_default();
        // A message shows the query, and not the head that it has been given.
        let written = Span { start: checked.text.end - body.end, ..checked.text };
        checked.rules.iter_mut().filter(|rule| rule.head == head).for_each(|rule| rule.span = written);
        let atom = if let Formula::Atom(atom) = &rule.body { Some(atom.relation.text.as_str()) } else { None };
        let mut names = Vec::new();
        rule.body.variables().into_iter().for_each(|name| names.extend((!names.contains(&name)).then_some(name)));
        Question::new(self.catalog, program, head, span, atom, &names)
    }

    /// The database's program with a text after it that messages call `name`. The result keeps no second copy of the
    /// original's text.
    pub fn with_text(&self, name: &str, text: &[u8]) -> Result<Definition, Error> {
        let mut sources = Sources::clone(&self.program.sources);
        let more = [sources.add("", "\n"), sources.add(name, text)].map(|file| sources.whole(file));
        let end = self.program.checked.text;
        let file = sources.splice(Span { start: end.end, ..end }, &more);
        self.compile(sources, file)
    }

    /// The database's program with other rules, or with none, in the place of the one at `span`. Messages call them `name`.
    /// It also gives the place of those rules.
    pub fn with_rules(&self, span: Span, name: &str, text: &str) -> Result<(Definition, Span), Error> {
        let mut sources = Sources::clone(&self.program.sources);
        let file = sources.add(name, format!("{text}\n"));
        let new = sources.whole(file);
        let tree = parse(&sources, file)?;
        if !has_only_rules(&tree) {
            let diagnostic =
                draupnir_ir::Diagnostic::error(Span { end: new.end - 1, ..new }, "this text has more than rules")
                    .with_hint("only rules can take the place of a rule; add facts and declarations by themselves");
            return Err(Error::in_program(ErrorKind::BadProgram, &diagnostic, &sources));
        }
        let file = sources.splice(span, &[new]);
        Ok((self.compile(sources, file)?, Span { file, start: span.start, end: span.start + new.end }))
    }

    /// The database's program, in which some relations have one `.input`, with some parameters.
    pub fn with_parameters<'n>(
        &self,
        names: impl Iterator<Item = &'n str>,
        parameters: &str,
    ) -> Result<Definition, Error> {
        let named: BTreeMap<RelationId, &str> =
            names.map(|name| Ok((self.catalog.declared(name)?, name))).collect::<Result<_, Error>>()?;
        let text: String = named.values().map(|name| format!(".input {name}({parameters})\n")).collect();
        let mut program = self.with_text("parameters", text.as_bytes())?;
        // A misspelt one would be passed over.
        if let Some(warning) =
            program.warnings.iter().find(|it| it.location().is_some_and(|it| it.file() == "parameters"))
        {
            return Err(Error::with_hint(
                ErrorKind::BadOption,
                warning.message().into(),
                warning.hint().map(String::from),
            ));
        }
        for &id in named.keys() {
            program.checked.relations[id].inputs.retain(|io| io.span.start >= self.program.checked.text.end);
        }
        Ok(program)
    }

    /// The rows of a text that has nothing but facts.
    pub fn facts(&self, text: &str) -> Result<Vec<(RelationId, RelationInput<'static>)>, Error> {
        let mut alone = Sources::new();
        let file = alone.add("facts", text);
        let tree = parse(&alone, file)?;
        let known = &self.program.checked;
        let program = self.with_text("facts", text.as_bytes())?.checked;
        let relations = known.relations.iter().zip(&program.relations).enumerate();
        let facts = relations.map(|(id, (old, new))| (id, surplus(&new.facts, &old.facts)));
        let facts: Vec<_> = facts.filter(|(_, facts)| !facts.is_empty()).collect();
        let has_more =
            !tree.rules.is_empty() || !tree.directives.is_empty() || program.relations.len() > known.relations.len();
        if has_more || facts.iter().map(|(_, facts)| facts.len()).sum::<usize>() != tree.facts.len() {
            let hint = "a fact has only literals, as in `edge(1, 2).`".to_owned();
            return Err(Error::with_hint(ErrorKind::BadProgram, "this text has more than plain facts".into(), hint));
        }
        facts.iter().try_for_each(|&(id, _)| self.catalog.declared(&known.relations[id].name).map(drop))?;
        Ok(facts
            .into_iter()
            .map(|(id, facts)| (id, RelationInput { inputs: Cow::default(), facts: facts.into() }))
            .collect())
    }
}

/// The tree of a text by itself.
fn parse(sources: &Sources, file: u32) -> Result<datalog::ast::Program, Error> {
    let (tree, found) = datalog::parse(sources, file);
    let errors: Vec<_> =
        found.iter().filter(|it| it.is_error()).map(|it| Diagnostic::in_program(it, sources)).collect();
    if errors.is_empty() { Ok(tree) } else { Err(Error::from_diagnostics(ErrorKind::BadProgram, errors)) }
}

fn has_only_rules(tree: &datalog::ast::Program) -> bool {
    let datalog::ast::Program {
        rules: _,
        types,
        declarations,
        directives,
        facts,
        functors,
        functions,
        lattices,
        components,
        instances,
        overrides,
        pragmas,
    } = tree;
    let declared =
        types.len() + declarations.len() + functors.len() + functions.len() + lattices.len() + components.len();
    declared + directives.len() + facts.len() + instances.len() + overrides.len() + pragmas.len() == 0
}
