//! One call of the host, with all that its inputs and outputs need.

use crossbeam_channel::Sender;
use draupnir_formats::Feed;
use draupnir_ir::report::Error;
use draupnir_runtime::{Definition, Execution, PendingCall, Threads};

use crate::feeds;
use crate::feeds::BatchRequest;
use crate::options::RunOptions;

/// An execution, with the options of its files and a way to the host's iterators.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    /// What its dataflows run in.
    pub execution: Execution<'a>,
    /// Its options, with the defaults and the pragmas settled.
    pub options: &'a RunOptions,
    pub(crate) caller: &'a Sender<BatchRequest>,
}

impl<'a> Session<'a> {
    /// Does some work on a pool of `threads`, while the calling thread runs the `feeds`.
    pub fn run<T: Send>(
        call: PendingCall,
        options: &RunOptions,
        threads: &Threads,
        feeds: &mut [Box<dyn Feed + '_>],
        work: impl FnOnce(Session) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        call.execute(threads, &mut feeds::server(feeds), |execution, caller| {
            work(Session { execution, options, caller })
        })
    }

    /// This session, turned to a program whose sources extend those of its own.
    pub fn about(self, definition: &'a Definition) -> Self {
        Self { execution: self.execution.about(definition), ..self }
    }
}
