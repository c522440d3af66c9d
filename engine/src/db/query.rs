//! Answers from a state: a relation, its outputs, or a conjunction, which becomes the one rule of a job.

use std::io::{self, Write};
use std::sync::Arc;

use draupnir_datalog::ast::Formula;
use draupnir_ir::{self as ir, Diagnostic, Functor, RelationId, Sources, Span};
use draupnir_planner::stored::{Asked, Job, Model, Role, Slot};

use super::work::Work;
use super::{Design, State, Store, text};
use crate::io::Staged;
use crate::kept::Kept;
use crate::scalar::encode;
use crate::{Error, ErrorKind, Program};

/// The relation whose rule a query is.
const HEAD: &str = "_query?";

/// A query that has passed the checks.
pub(crate) struct Question {
    /// The program of the database, with the query as a rule.
    pub program: Program,
    /// The relation of its one atom, if that is all it has.
    pub(super) atom: Option<RelationId>,
    job: Job,
    /// For each relation of the job's model, that of the database's.
    ids: Vec<Option<RelationId>>,
    asked: Vec<Asked>,
}

impl Question {
    pub fn new(design: &Design, text: &str) -> Result<Self, Error> {
        let text = text.trim().strip_prefix("?-").unwrap_or(text).trim();
        let text = text.strip_suffix('.').unwrap_or(text);
        let mut sources = Sources::clone(&design.program.sources);
        let start = sources.add("query", format!(".decl {HEAD}() {HEAD}() :- "));
        let body = sources.add("query", format!("{text}{}.", if text.contains("//") { "\n" } else { "" }));
        let parts = [sources.whole(start), sources.whole(body)];
        let alone = sources.join(&parts);
        let tree = text::parse(&sources, alone)?;
        let refuse = |message: &str, sources: &Sources| {
            let diagnostic = Diagnostic::error(Span { end: parts[1].end - 1, ..parts[1] }, message);
            Error::in_program(ErrorKind::BadProgram, &diagnostic, sources)
        };
        let Some(rule) = tree.rules.first().filter(|rule| rule.span.end == sources.whole(alone).end) else {
            return Err(refuse("a query is one atom or one conjunction, such as `edge(x, y), x < y`", &sources));
        };
        let mut program = design.followed_by(sources, &parts)?;
        let ir::Program { rules, relations, text: whole, .. } = &mut program.checked;
        // A message shows the query, and not the head that it has been given.
        let written = Span { start: whole.end - parts[1].end, ..*whole };
        rules.iter_mut().filter(|rule| relations[rule.head].name == HEAD).for_each(|rule| rule.span = written);
        let head = relations.iter().rposition(|relation| relation.name == HEAD).unwrap_or_default();
        let model = Model::new(&program.checked, &design.fed, Some(head));
        let id = |name: &str| model.program.relations.iter().rposition(|relation| relation.name == name);
        let is_numbered =
            |rule: &ir::Rule| [Functor::Ord, Functor::FromOrd, Functor::Counter].iter().any(|&it| rule.calls(it));
        if program.checked.rules.iter().any(|rule| rule.head == head && is_numbered(rule)) {
            return Err(refuse(
                "`ord` and `autoinc` have their values only in the rules of the program",
                &program.sources,
            ));
        }
        let atom = if let Formula::Atom(atom) = &rule.body { Some(atom.relation.text.as_str()) } else { None };
        let mut names = Vec::new();
        rule.body.variables().into_iter().for_each(|name| names.extend((!names.contains(&name)).then_some(name)));
        let (job, asked) = model.query(head, atom.and_then(id), &names).map_err(|name| {
            refuse(&format!("the type of `{name}` is not known, since it is in no column"), &program.sources)
        })?;
        let ids = model.program.relations.iter().map(|relation| design.id(&relation.name)).collect();
        Ok(Self { atom: atom.and_then(|name| design.id(name)), program, job, ids, asked })
    }

    /// The rows that answer the query. The state is replaced by one that has the keys of partial relations that it
    /// needs.
    pub fn answer(&self, work: &Work, store: &Store, state: &mut Arc<State>) -> Result<Kept, Error> {
        state.check_given(self.job.tables.iter().filter_map(|&(_, (relation, _))| self.ids[relation]))?;
        let (symbols, mut keys) = (work.dictionary(state), Vec::new());
        for (relation, key) in self.asked.iter().filter_map(|(relation, key)| Some((self.ids[*relation]?, key))) {
            keys.push((relation, key.iter().map(|constant| encode(constant, &symbols)).collect::<Result<_, _>>()?));
        }
        if let Some(next) = state.with_keys(work, &keys)? {
            *state = store.offer(work, next);
        }
        let mounts = |(relation, role): Slot| state.mount((self.ids[relation]?, role));
        Ok(work.run_with_stdout(&self.job, state, &mounts, &mut io::sink())?.kept.swap_remove(0))
    }
}

impl State {
    /// All rows of a declared relation.
    pub fn relation(&self, work: &Work, relation: RelationId) -> Result<Kept, Error> {
        self.check_given([relation])?;
        let job = self.design.model.export([((relation, Role::New), None)]);
        Ok(work.run_with_stdout(&job, self, &|slot| self.mount(slot), &mut io::sink())?.kept.swap_remove(0))
    }

    /// Carries out the `.output` and `.printsize` directives of `redirected`, but for those of partial relations. The
    /// caller puts the files in their places.
    pub fn stage_outputs(
        &self,
        work: &Work,
        redirected: &ir::Program,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Vec<Staged>, Error> {
        let (model, outputs) = (&self.design.model, redirected.relations.iter().enumerate());
        let (partial, whole): (Vec<_>, Vec<_>) =
            outputs.filter(|(_, it)| it.is_output()).partition(|(id, _)| model.partial.contains_key(id));
        for (_, relation) in partial {
            let message = format!("`{}` is `.partial`, so it is neither written nor counted", relation.name);
            work.warn(relation.span, message, "a query computes the rows that it asks for");
        }
        let job = model.export(whole.into_iter().map(|(id, relation)| ((id, Role::New), Some(relation))));
        Ok(work.run_with_stdout(&job, self, &|slot| self.mount(slot), stdout)?.staged)
    }
}
