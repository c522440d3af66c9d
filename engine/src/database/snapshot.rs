//! One committed state of a database, and the questions that it answers.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use draupnir_connectors::{Session, Staged, redirect, sandbox};
use draupnir_database::{Concurrency, Fact, Question, State, Store};
use parking_lot::Mutex;

use super::goal::GoalForm;
use super::text::Extender;
use crate::{Error, ErrorKind, Goal, Proof, Relation, Report, Rule};

/// One committed state of a [`Database`](crate::Database). It holds no lock, and keeps its part of the file readable.
pub struct Snapshot {
    store: Arc<Store>,
    /// A question may replace it by one that has the same rows, and caches more of them.
    state: Mutex<Arc<State>>,
}

impl Snapshot {
    pub(super) fn new(store: Arc<Store>, state: Arc<State>) -> Self {
        Self { store, state: Mutex::new(state) }
    }

    fn state(&self) -> Arc<State> {
        self.state.lock().clone()
    }

    /// The name of each relation that has rows, with those of its columns, in the order of their declarations.
    pub fn declarations(&self) -> Vec<(String, Vec<String>)> {
        let state = self.state();
        let relations = state.program().checked.relations.iter().filter(|relation| !relation.traits.is_inline);
        relations.map(|it| (it.name.clone(), it.columns.iter().map(|column| column.name.clone()).collect())).collect()
    }

    /// The rules of the program, in the order of its text.
    ///
    /// # Errors
    ///
    /// The errors of a run, since the text is read again.
    pub fn rules(&self) -> Result<Vec<Rule>, Error> {
        let state = self.state();
        self.read(&state, |_| Ok(Rule::all(state.program())))
    }

    /// All rows of a declared relation. Those of a `.partial` one are computed for this call.
    ///
    /// # Errors
    ///
    /// [`BadOption`](ErrorKind::BadOption) if there is no such relation, or those of a run.
    pub fn relation(&self, name: &str) -> Result<Relation, Error> {
        let state = self.state();
        let id = state.views.catalog.declared(name)?;
        self.read(&state, |session| state.relation(session, id)).map(Relation::new)
    }

    /// The rows that match an atom, such as `path(1, y)`, with all its columns. For any other body of a rule, such as
    /// `path(x, y), !edge(x, y)`, the values of its variables in the order in which they first occur.
    ///
    /// # Errors
    ///
    /// [`BadProgram`](ErrorKind::BadProgram) for a query that would be no valid body, or those of a run.
    pub fn query(&self, text: &str) -> Result<Relation, Error> {
        self.ask(text, |question, session, state| question.answer(session, &self.store, state)).map(Relation::new)
    }

    /// A proof of a fact, such as `path(1, 9)`, down to the rows that were given.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if it does not hold, for which [`Self::why_with`] gives the causes, or those
    /// of [`Self::query`].
    pub fn why(&self, fact: &str) -> Result<Proof, Error> {
        self.ask(fact, |question, session, state| {
            let found = Fact::of_question(session, &self.store, state, question, fact)?;
            if !found.holds {
                return Err(Error::new(ErrorKind::NotFound, format!("`{}` does not hold", fact.trim())));
            }
            found.why(session, state, usize::MAX)
        })
    }

    /// A proof of a goal, or if that does not [hold](Proof::holds), where each rule fails to give it.
    ///
    /// # Errors
    ///
    /// [`BadData`](ErrorKind::BadData) for a row that does not suit its relation, [`NotFound`](ErrorKind::NotFound) for a
    /// pattern such as `path(x, x)` that no row matches, or those of [`Self::query`] and [`Self::relation`].
    pub fn why_with(&self, goal: &Goal) -> Result<Proof, Error> {
        match &goal.form {
            GoalForm::Fact(text) => self.ask(text, |question, session, state| {
                Fact::of_question(session, &self.store, state, question, text)?.why(session, state, goal.depth)
            }),
            GoalForm::Row(name, line) => {
                let state = &self.state();
                self.read(state, |session| Fact::of_row(session, state, name, line)?.why(session, state, goal.depth))
            }
        }
    }

    fn ask<T: Send>(
        &self,
        text: &str,
        answer: impl FnOnce(&Question, Session, &mut Arc<State>) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let asked = self.state();
        let mut state = asked.clone();
        let outcome = self.read(&asked, |session| {
            let question = Extender::new(&self.store, &asked).question(text)?;
            answer(&question, session.about(&question.program), &mut state)
        });
        *self.state.lock() = state;
        outcome
    }

    /// Carries out the `.output` and `.printsize` directives as [`Program::run_with_stdout`](crate::Program::run_with_stdout)
    /// does. It passes over `.partial` relations, with a warning.
    ///
    /// # Errors
    ///
    /// The errors of a run.
    pub fn write_outputs(&self, stdout: &mut (dyn Write + Send)) -> Result<Report, Error> {
        let state = self.state();
        let program = state.program();
        let options = &self.store.calls.options.resolve(program)?;
        let mut redirected = redirect(&program.checked, options, &[])?.into_owned();
        redirected.relations.iter_mut().for_each(|relation| relation.inputs.clear());
        sandbox::confine(program, &redirected, options)?;
        // A sandbox that has no folder of facts refuses the inputs, which are not read here.
        let with_inputs = sandbox::redirected(program, options, &[]);
        self.store.check_outputs(with_inputs.as_deref().unwrap_or(&redirected), &program.sources, options)?;
        self.read(&state, |session| {
            Staged::publish(state.stage_outputs(session, &redirected, stdout)?, options.quota.as_deref())?;
            Ok(session.execution.report())
        })
    }

    fn read<T: Send>(&self, state: &State, work: impl FnOnce(Session) -> Result<T, Error> + Send) -> Result<T, Error> {
        self.store.calls.run(Concurrency::Reader, state.program(), &mut [], work)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Snapshot").field("folder", &self.store.folder()).finish_non_exhaustive()
    }
}
