//! How the calls of one database share its memory.

use draupnir_connectors::{RunOptions, Session};
use draupnir_formats::Feed;
use draupnir_ir::report::Error;
use draupnir_ir::{Program, Room};
use draupnir_runtime::{Definition, MINIMUM_MEMORY, PendingCall, SharedBudget, program_room, weight_of};
use draupnir_storage::Budget;

/// The code that a database keeps resident beyond that of a run. An update was measured to add 1.7 MiB.
const CODE_BYTES: usize = 2 << 20;

/// The fraction of the working memory that is left for the gaps between small leaves in `malloc`'s arenas, as measured.
const SLACK_SHARE: usize = 8;

/// The options of a database's calls, and the budget that all of them share.
#[derive(Clone)]
pub struct Calls {
    /// The options of each call.
    pub options: RunOptions,
    budget: SharedBudget,
    /// Pays for what outlasts the calls.
    pub lasting: Budget,
}

/// Who may run beside a call.
#[derive(Clone, Copy)]
pub enum Concurrency {
    /// A writer and other readers.
    Reader,
    /// Readers.
    Writer,
    /// Nobody, since there is no state to read yet.
    Alone,
}

impl Calls {
    pub(crate) fn new(options: RunOptions) -> Result<Self, Error> {
        let resources = &options.resources;
        let uncounted = |working: usize| CODE_BYTES + working / SLACK_SHARE;
        let budget = resources.budget.clone().map_or_else(|| SharedBudget::new(resources, uncounted), Ok)?;
        let lasting = budget.share(budget.data_limit(budget.resources().memory_limit()));
        Ok(Self { options, budget, lasting })
    }

    fn whole(&self) -> usize {
        self.budget.resources().memory_limit()
    }

    fn room_in(&self, part: usize) -> Room {
        program_room(&self.options.resources.with_part(&self.budget, part))
    }

    /// What a program may take of the whole budget.
    pub(crate) fn room(&self) -> Room {
        self.room_in(self.whole())
    }

    /// The memory that a call counts on. A reader and a writer fit at once if each can have the minimum.
    ///
    /// A program that would crowd the reader's part gets the whole budget for each, and they take turns.
    fn part(&self, concurrency: Concurrency, program: &Program) -> usize {
        let reader = self.budget.default_part();
        let fit_together =
            || self.whole() - reader >= MINIMUM_MEMORY && 2 * weight_of(program) <= self.room_in(reader).bytes;
        match concurrency {
            _ if self.options.resources.budget.is_some() => self.options.resources.memory_limit(),
            Concurrency::Reader if fit_together() => reader,
            Concurrency::Writer if fit_together() => self.whole() - reader,
            _ => self.whole(),
        }
    }

    /// Does some work for a program on the threads of the budget, while the calling thread runs the `feeds`.
    pub fn run<T: Send>(
        &self,
        concurrency: Concurrency,
        definition: &Definition,
        feeds: &mut [Box<dyn Feed + '_>],
        work: impl FnOnce(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let resources = self.options.resources.with_part(&self.budget, self.part(concurrency, &definition.checked));
        self.options.resources.watched(&definition.sources, false, |recorder| {
            let options = &RunOptions { resources, ..self.options.clone() }.resolve(definition)?;
            let call =
                PendingCall { definition, program: &definition.checked, resources: &options.resources, recorder };
            Session::run(call, options, self.budget.threads(), feeds, work)
        })
    }
}
