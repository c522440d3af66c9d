//! What one operation on a database runs in: a part of its budget, threads, and a place for warnings.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use draupnir_formats::Feed;
use draupnir_ir::Span;
use draupnir_planner::stored::{Job, Slot};
use draupnir_storage::{Frozen, Workspace};
use parking_lot::Mutex;

use super::{State, Store};
use crate::dictionary::Dictionary;
use crate::options::{program_room, weight_of};
use crate::schedule::{Outcome, Site, in_workspace};
use crate::table::Table;
use crate::{Diagnostic, Error, MINIMUM_MEMORY, Program, Report};

/// The tables of a job, by slot. None stands for one with no rows.
pub(super) type Mounts<'a> = &'a dyn Fn(Slot) -> Option<Table>;

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub(super) site: Site<'a>,
    report: &'a Mutex<Report>,
}

impl Store {
    /// The memory that a reader counts on, and that a writer does. Both fit at once if each can have the minimum.
    ///
    /// A program that would crowd the reader's part gets the whole budget for each, and they take turns.
    fn parts(&self, program: &Program) -> (usize, usize) {
        let whole = self.budget.options().memory_limit();
        let is_roomy = |part| {
            2 * weight_of(&program.checked)
                <= program_room(&self.options.clone().budget(self.budget.clone()).memory(part)).bytes
        };
        match self.budget.default_part() {
            _ if self.options.budget.is_some() => (self.options.memory_limit(), self.options.memory_limit()),
            reader if whole - reader >= MINIMUM_MEMORY && is_roomy(reader) => (reader, whole - reader),
            _ => (whole, whole),
        }
    }

    pub fn reading<T: Send>(
        &self,
        program: &Program,
        work: impl FnOnce(&Work) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.working(self.parts(program).0, program, &mut [], work)
    }

    pub fn writing<T: Send>(
        &self,
        program: &Program,
        feeds: &mut [Box<dyn Feed + '_>],
        work: impl FnOnce(&Work) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        self.working(self.parts(program).1, program, feeds, work)
    }

    /// For work that no reader can come beside.
    pub fn alone<T: Send>(
        &self,
        program: &Program,
        feeds: &mut [Box<dyn Feed + '_>],
        work: impl FnOnce(&Work) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let whole = if self.options.budget.is_some() { &self.options } else { self.budget.options() };
        self.working(whole.memory_limit(), program, feeds, work)
    }

    fn working<T: Send>(
        &self,
        part: usize,
        program: &Program,
        feeds: &mut [Box<dyn Feed + '_>],
        work: impl FnOnce(&Work) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let options = &self.options.clone().budget(self.budget.clone()).memory(part);
        program.watched(options, false, |recorder| {
            let (options, sources, closures) =
                (&program.resolve(options)?, &*program.sources, &program.settings.closures);
            in_workspace(&program.checked, options, recorder, feeds, |workspace, caller| {
                let site = Site { sources, options, closures, recorder, workspace, caller };
                work(&Work { site, report: &Mutex::default() })
            })
        })
    }
}

impl Work<'_> {
    pub fn workspace(&self) -> &Workspace {
        self.site.workspace
    }

    /// What its jobs have had to say so far.
    pub fn report(&self) -> Report {
        std::mem::take(&mut self.report.lock())
    }

    pub(super) fn warn(&self, span: Span, message: String, hint: &str) {
        let warning =
            Diagnostic::in_program(&draupnir_ir::Diagnostic::warning(span, message).with_hint(hint), self.site.sources);
        self.report.lock().absorb(Report::default().after(vec![warning]));
    }

    /// Records have digests, since a rule that puts them in order may be added later.
    pub(super) fn dictionary(&self, state: &State) -> Dictionary {
        Dictionary::new(state.symbols.clone(), true, self.workspace().budget())
    }

    pub(super) fn tables(job: &Job, mounts: Mounts) -> Vec<Option<Table>> {
        job.tables.iter().map(|&(_, slot)| mounts(slot)).collect()
    }

    /// Runs a job with the dictionary of a state.
    pub(super) fn run_with_stdout(
        &self,
        job: &Job,
        state: &State,
        mounts: Mounts,
        stdout: &mut (dyn Write + Send),
    ) -> Result<Outcome, Error> {
        self.workspace().budget().check_interrupt()?;
        let mut outcome = self.site.run(job, &Self::tables(job, mounts), self.dictionary(state), stdout)?;
        self.report.lock().absorb(std::mem::take(&mut outcome.report));
        Ok(outcome)
    }

    pub(super) fn run(&self, job: &Job, state: &State, mounts: Mounts) -> Result<HashMap<Slot, Frozen>, Error> {
        self.run_with_stdout(job, state, mounts, &mut io::sink()).map(|outcome| outcome.results)
    }

    /// The work with the same report, at another site.
    pub(super) fn at<'s>(&'s self, site: Site<'s>) -> Work<'s> {
        Work { site, ..*self }
    }

    /// This work, moved to a program that has more sources.
    pub fn about<'s>(&'s self, program: &'s Program) -> Work<'s> {
        self.site.recorder.note(|record| record.quote_from(&program.sources));
        self.at(Site { sources: &program.sources, closures: &program.settings.closures, ..self.site })
    }

    /// Does some work that is interrupted after a time.
    pub(super) fn attempt<T>(&self, time: Duration, work: impl FnOnce(&Work) -> T) -> T {
        let workspace = &self.workspace().under(self.workspace().budget().attempt(Instant::now() + time));
        let outcome = work(&self.at(Site { workspace, ..self.site }));
        workspace.budget().ignore_stops();
        outcome
    }
}
