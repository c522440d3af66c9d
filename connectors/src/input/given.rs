//! Loads the rows that the host gives. Its thread packs them, and the workers take turns to ask for a batch.

use std::sync::Arc;

use draupnir_formats::{HostBatch, Layout, ReadError};
use draupnir_ir::report::Error;
use draupnir_ir::{Format, Io};
use parking_lot::Mutex;

use super::files::Loading;
use super::loader::Loader;
use super::partitions::Partition;
use crate::feeds;

/// Why a batch was not loaded, with its number, and its layout if it has one.
type Failure = (u64, ReadError, Option<Arc<Layout>>);

impl Loading<'_> {
    pub(super) fn load_given(&self, io: &Io, feed: usize) -> Result<(), Error> {
        let layout = &Arc::new(self.layout(io, Format::Arrow));
        let batch_rows = self.batch_rows(layout);
        let failures = Mutex::new(Vec::<Failure>::new());
        let _host_batches = self.budget.reserve(self.workspace.workers() * HostBatch::bytes(layout, batch_rows))?;
        let fetch = || {
            let (number, host_batch) = feeds::fetch(self.caller, feed, layout, batch_rows)?;
            host_batch
                .map(|host_batch| (number, host_batch))
                .map_err(|error| failures.lock().push((number, error, None)))
                .ok()
        };
        let first = fetch();
        let tasks = if first.as_ref().is_none_or(|(_, host_batch)| host_batch.is_last) { 1 } else { usize::MAX };
        if let Some(warning) = first.as_ref().and_then(|(_, host_batch)| host_batch.layout.found.warning.as_ref()) {
            self.read_warnings.add(warning, format!("in the data for `{}`, {warning}", self.relation.name));
        }
        let first = Mutex::new(first);
        let partition = Partition::none(layout);
        self.share(tasks, || {
            let mut loader = Loader::new(self, layout, &partition, batch_rows)?;
            while failures.lock().is_empty() {
                self.budget.check_interrupt()?;
                let waiting = first.lock().take();
                let Some((number, HostBatch { layout, is_last, deliver })) = waiting.or_else(fetch) else { break };
                if let Err(error) = deliver(batch_rows, &mut loader)? {
                    failures.lock().push((number, error, Some(layout)));
                }
                if is_last {
                    break;
                }
            }
            loader.finish()
        })?;
        match failures.into_inner().into_iter().min_by_key(|failure| failure.0) {
            Some((_, error, found)) => Err(self.unread(error, io, Some(found.as_ref().unwrap_or(layout)))),
            None => Ok(self.budget.check_interrupt()?),
        }
    }
}
