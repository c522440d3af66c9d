//! The dataflow of a program, with its two verbs: `push` and `advance`.

use draupnir_ir::Program;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_planner::Graph;
use draupnir_planner::stored::Job;

use crate::endpoints::{Outputs, Sign, Source};
use crate::execution::Execution;
use crate::scheduler::Scheduler;
use crate::table::Tables;
use crate::views::{Edits, Views};

/// A compiled program. Signed rows are [pushed](Self::push) into its inputs, and each [advance](Self::advance) is an *epoch*,
/// which gives the changes of its outputs.
///
/// | Made by | Has | Serves |
/// |---|---|---|
/// | [`Self::batch`] | one epoch | `eval` |
/// | [`Self::over`] | one epoch, over a snapshot of another dataflow | `query`, `why` |
/// | [`Self::resident`] | any number of epochs | `eval --db`, `update`, `watch` |
///
/// One [`Scheduler`] runs all of them. A dataflow that knows its epoch to be the last frees each flow after its last reader.
/// A resident one keeps its relations as [`Views`], which a host can store, read as a snapshot, or go on from. Its compiled
/// pipelines are part of those, and its threads stay with its budget.
pub struct Dataflow<'a>(Epochs<'a>);

enum Epochs<'a> {
    /// None once the epoch is over.
    Last(Option<Box<Scheduler<'a>>>),
    Many {
        views: Views,
        pushed: Edits,
    },
}

impl<'a> Dataflow<'a> {
    /// The dataflow of a whole program for one epoch, which runs in `execution`.
    pub fn batch(execution: Execution<'a>, program: &'a Program, graph: &'a Graph) -> Result<Self, Error> {
        Ok(Self(Epochs::Last(Some(Box::new(Scheduler::new(execution, program, graph)?)))))
    }

    /// The dataflow of a job for one epoch, which runs in `execution`. Its cursors read `tables`, with the dictionary of `views`.
    pub fn over(execution: Execution<'a>, views: &Views, job: &'a Job, tables: Tables) -> Result<Self, Error> {
        Ok(Self(Epochs::Last(Some(Box::new(views.schedule(execution, job, tables)?)))))
    }

    /// The dataflow that goes on from some views. If they are blank, its first epoch computes them and has no changes to give.
    pub fn resident(views: Views) -> Self {
        Self(Epochs::Many { views, pushed: Edits::default() })
    }

    /// Reads the rows of a source now, for the next epoch. Of several pushes of one row the last counts.
    ///
    /// After an error, a resident dataflow is as it was.
    pub fn push(&mut self, execution: Execution, sign: Sign, source: &dyn Source) -> Result<(), Error> {
        match &mut self.0 {
            Epochs::Many { views, pushed } => pushed.add(execution, views, sign, source),
            Epochs::Last(Some(scheduler)) if sign == Sign::Insert => scheduler.load(source, &|id| id).map(drop),
            Epochs::Last(_) => Err(has_one_epoch()),
        }
    }

    /// Runs the next epoch, and hands the changes of the outputs to `outputs`.
    ///
    /// A resident dataflow gives a snapshot of its views, if the epoch has changed them. After an error its views are as they
    /// were, and the rows that were pushed are dropped.
    pub fn advance(&mut self, execution: Execution, outputs: &mut dyn Outputs) -> Result<Option<Views>, Error> {
        match &mut self.0 {
            Epochs::Last(scheduler) => scheduler.take().ok_or_else(has_one_epoch)?.run_last(outputs).map(|()| None),
            Epochs::Many { views, pushed } if views.is_blank => {
                *views = std::mem::take(pushed).fill(execution, views.clone())?;
                Ok(Some(views.clone()))
            }
            Epochs::Many { views, pushed } => {
                let next = std::mem::take(pushed).apply(execution, views, outputs)?;
                Ok(next.inspect(|next| views.clone_from(next)))
            }
        }
    }
}

fn has_one_epoch() -> Error {
    Error::new(ErrorKind::Evaluation, "internal error: only a resident dataflow takes deletions or a second epoch")
}
