//! Checks more text against the program of a database, by checking the two together.

use std::collections::{BTreeMap, HashMap};

use draupnir_datalog as datalog;
use draupnir_ir::{Constant, RelationId, Sources, Span};

use super::Design;
use super::build::Source;
use crate::{Diagnostic, Error, ErrorKind, Program};

impl Design {
    /// The database's program with some spans of `sources` after it. `sources` extends the program's own, so the
    /// program's spans still hold.
    pub(super) fn followed_by(&self, mut sources: Sources, more: &[Span]) -> Result<Program, Error> {
        let gap = sources.add("", "\n");
        let file = sources.join(&[&[self.program.checked.text, sources.whole(gap)], more].concat());
        Program::assembled(sources, file, &self.program.settings).map_err(Error::without_warnings)
    }

    /// The database's program with a text after it that messages call `name`. The result keeps no second copy of the
    /// original's text.
    pub fn with_text(&self, name: &str, text: &[u8]) -> Result<Program, Error> {
        let mut sources = Sources::clone(&self.program.sources);
        let more = [sources.add("", "\n"), sources.add(name, text)].map(|file| sources.whole(file));
        let file = sources.continue_file(self.program.checked.text.file, &more);
        Program::assembled(sources, file, &self.program.settings).map_err(Error::without_warnings)
    }

    /// The database's program, in which some relations have one `.input`, with some parameters.
    pub fn with_parameters<'n>(
        &self,
        names: impl Iterator<Item = &'n str>,
        parameters: &str,
    ) -> Result<Program, Error> {
        let named: BTreeMap<RelationId, &str> =
            names.map(|name| Ok((self.declared(name)?, name))).collect::<Result<_, Error>>()?;
        let text: String = named.values().map(|name| format!(".input {name}({parameters})\n")).collect();
        let mut program = self.with_text("parameters", text.as_bytes())?;
        // A misspelt one would be passed over.
        if let Some(warning) =
            program.warnings().iter().find(|it| it.location().is_some_and(|it| it.file() == "parameters"))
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
    pub fn facts(&self, text: &str) -> Result<Vec<Source>, Error> {
        let mut alone = Sources::new();
        let file = alone.add("facts", text);
        let tree = parse(&alone, file)?;
        let (known, program) = (&self.program.checked, self.with_text("facts", text.as_bytes())?.checked);
        let relations = known.relations.iter().zip(&program.relations).enumerate();
        let sources: Vec<Source> =
            relations.map(|(id, (old, new))| (id, Vec::new(), surplus(&new.facts, &old.facts))).collect();
        let has_more =
            !tree.rules.is_empty() || !tree.directives.is_empty() || program.relations.len() > known.relations.len();
        if has_more || sources.iter().map(|(_, _, facts)| facts.len()).sum::<usize>() != tree.facts.len() {
            let hint = "a fact has only literals, as in `edge(1, 2).`".to_owned();
            return Err(Error::with_hint(ErrorKind::BadProgram, "this text has more than plain facts".into(), hint));
        }
        Ok(sources)
    }
}

/// The tree of a text by itself.
pub(super) fn parse(sources: &Sources, file: u32) -> Result<datalog::ast::Program, Error> {
    let (tree, found) = datalog::parse(sources, file);
    let errors: Vec<_> =
        found.iter().filter(|it| it.is_error()).map(|it| Diagnostic::in_program(it, sources)).collect();
    if errors.is_empty() { Ok(tree) } else { Err(Error::from_diagnostics(ErrorKind::BadProgram, errors)) }
}

/// The facts that a list has more often than another.
pub(super) fn surplus(facts: &[Vec<Constant>], known: &[Vec<Constant>]) -> Vec<Vec<Constant>> {
    if facts.len() == known.len() {
        return Vec::new();
    }
    let mut counts = HashMap::<&[Constant], usize>::new();
    known.iter().for_each(|fact| *counts.entry(&fact[..]).or_insert(0) += 1);
    let is_new = |fact: &&Vec<Constant>| {
        counts.get_mut(&fact[..]).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    };
    facts.iter().filter(is_new).cloned().collect()
}
