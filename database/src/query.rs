//! Answers from a state: a relation, its outputs, or a conjunction. Each is a small dataflow over the state's tables.

use std::io::{self, Write};
use std::sync::Arc;

use draupnir_compute::encode;
use draupnir_connectors::{Kept, Layouts, OutputWriter, Session, Staged, Written};
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Diagnostic, Functor, Program, RelationId, Rule, Span};
use draupnir_planner::stored::{Asked, Job, Model, Role, Slot};
use draupnir_runtime::{Catalog, Dataflow, Definition, Tables, Views};

use crate::partial::with_keys;
use crate::state::State;
use crate::store::Store;

/// A query that has passed the checks.
pub struct Question {
    /// The program of the database, with the query as the rule of one more relation.
    pub program: Definition,
    /// The relation of its one atom, if that is all it has.
    pub(crate) atom: Option<RelationId>,
    /// The relation whose rule the query is.
    head: RelationId,
    job: Job,
    /// For each relation of the job's model, that of the database's.
    ids: Vec<Option<RelationId>>,
    asked: Vec<Asked>,
}

impl Question {
    /// The rule of `head` is the query, which is written at `span`.
    ///
    /// Its answer has the columns of the relation named `atom`, if that is all it asks. Otherwise it has the variables `names`.
    pub fn new(
        catalog: &Catalog,
        program: Definition,
        head: RelationId,
        span: Span,
        atom: Option<&str>,
        names: &[&str],
    ) -> Result<Self, Error> {
        let refuse = |message: String| {
            Error::in_program(ErrorKind::BadProgram, &Diagnostic::error(span, message), &program.sources)
        };
        let is_numbered =
            |rule: &Rule| [Functor::Ord, Functor::FromOrd, Functor::Counter].iter().any(|&it| rule.calls(it));
        if program.checked.rules.iter().any(|rule| rule.head == head && is_numbered(rule)) {
            return Err(refuse("`ord` and `autoinc` have their values only in the rules of the program".into()));
        }
        let model = Model::new(&program.checked, &catalog.fed, Some(head));
        let id = |name: &str| model.program.relations.iter().rposition(|relation| relation.name == name);
        let untyped = |name| refuse(format!("the type of `{name}` is not known, since it is in no column"));
        let (job, asked) = model.query(head, atom.and_then(id), names).map_err(untyped)?;
        let ids = model.program.relations.iter().map(|relation| catalog.id(&relation.name)).collect();
        Ok(Self { atom: atom.and_then(|name| catalog.id(name)), program, head, job, ids, asked })
    }

    /// The query as a rule, or its first alternative.
    pub(crate) fn rule(&self) -> Option<&Rule> {
        self.program.checked.rules.iter().find(|rule| rule.head == self.head)
    }

    /// The rows that answer the query. The state is replaced by one that has the keys of partial relations that it needs.
    pub fn answer(&self, session: Session, store: &Store, state: &mut Arc<State>) -> Result<Kept, Error> {
        state.check_given(self.job.tables.iter().filter_map(|&(_, (relation, _))| self.ids[relation]))?;
        let symbols = state.views.dictionary(session.execution);
        let mut keys = Vec::new();
        for (relation, key) in self.asked.iter().filter_map(|(relation, key)| Some((self.ids[*relation]?, key))) {
            keys.push((relation, key.iter().map(|constant| encode(constant, &symbols)).collect::<Result<_, _>>()?));
        }
        if let Some(views) = with_keys(session.execution, &state.views, &keys)? {
            *state = store.offer(session, state.with_views(views));
        }
        let tables = |(relation, role): Slot| state.views.slot((self.ids[relation]?, role));
        Ok(write(session, &state.views, &self.job, &tables, &mut io::sink())?.inserted.swap_remove(0))
    }
}

/// Carries out the output directives of a job.
fn write(
    session: Session,
    views: &Views,
    job: &Job,
    tables: Tables,
    stdout: &mut (dyn Write + Send),
) -> Result<Written, Error> {
    let layouts = Layouts::new(&job.program, session.options);
    let mut outputs = OutputWriter::new(session, &layouts, stdout);
    Dataflow::over(session.execution, views, job, tables)?.advance(session.execution, &mut outputs)?;
    Ok(outputs.finish())
}

impl State {
    /// All rows of a declared relation.
    pub fn relation(&self, session: Session, relation: RelationId) -> Result<Kept, Error> {
        self.check_given([relation])?;
        let job = self.views.catalog.model.export([((relation, Role::New), None)]);
        Ok(write(session, &self.views, &job, &|slot| self.views.slot(slot), &mut io::sink())?.inserted.swap_remove(0))
    }

    /// Carries out the `.output` and `.printsize` directives of `redirected`, but for those of partial relations. The
    /// caller puts the files in their places.
    pub fn stage_outputs(
        &self,
        session: Session,
        redirected: &Program,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Vec<Staged>, Error> {
        let model = &self.views.catalog.model;
        let outputs = redirected.relations.iter().enumerate();
        let (partial, whole): (Vec<_>, Vec<_>) =
            outputs.filter(|(_, it)| it.is_output()).partition(|(id, _)| model.partial.contains_key(id));
        for (_, relation) in partial {
            let message = format!("`{}` is `.partial`, so it is neither written nor counted", relation.name);
            session.execution.warn(relation.span, message, "a query computes the rows that it asks for");
        }
        let job = model.export(whole.into_iter().map(|(id, relation)| ((id, Role::New), Some(relation))));
        Ok(write(session, &self.views, &job, &|slot| self.views.slot(slot), stdout)?.staged)
    }
}
