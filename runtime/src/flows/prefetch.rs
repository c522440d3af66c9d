//! Fetches the strings of some work ahead of it, where it would otherwise read a dictionary on disk for each row.

use draupnir_compute::Environment;
use draupnir_cursors::{Access, Backing, Batch, Result, Version};
use draupnir_storage::{FetchedTexts, RequestSink, Symbols, TextRequests, Workspace};

use super::Shares;

/// Each part reads a chunk of each run of the fetched strings, so there are only enough to even out the work.
const PARTS_PER_WORKER: usize = 2;

/// Work in morsels, with the strings of each if those have been fetched.
pub struct Prefetched {
    /// The morsels.
    pub shares: Shares,
    pub(crate) texts: Option<FetchedTexts>,
}

impl Prefetched {
    /// Work that reads its strings as it comes to them.
    pub(crate) fn nothing(shares: Shares) -> Self {
        Self { shares, texts: None }
    }

    /// Fetches the strings that `request` asks for, for each of some morsels. It is given their division.
    pub(crate) fn new(
        workspace: &Workspace,
        symbols: &Symbols,
        shares: Shares,
        request: impl Fn(Shares, usize, &mut RequestSink) -> Result<()> + Sync,
    ) -> Result<Self> {
        let shares = shares.at_most(PARTS_PER_WORKER * workspace.workers());
        let requests = TextRequests::new(workspace, shares.count());
        workspace.share(shares.count(), |mut tasks| {
            let mut sink = requests.sink()?;
            (&mut tasks).try_for_each(|task| request(shares, task, &mut sink))?;
            sink.finish()
        })?;
        Ok(Self { shares, texts: Some(requests.fetch(symbols)?) })
    }

    /// Fetches the strings in some `columns` of a scan to a depth.
    pub(crate) fn of_scan(
        (workspace, environment): (&Workspace, &Environment),
        (backing, version): (&dyn Backing, Version),
        depth: usize,
        columns: &[usize],
        shares: Shares,
    ) -> Result<Self> {
        if columns.is_empty() {
            return Ok(Self::nothing(shares));
        }
        Self::new(workspace, &environment.symbols, shares, |shares, part, sink| {
            let mut batches = environment.batches.take(&[depth])?;
            let mut first = 0;
            let mut request = |batch: &mut Batch| {
                for column in batch.pick(columns) {
                    (first..).zip(column).try_for_each(|(row, &id)| sink.push(part, row, id))?;
                }
                first += batch.len as u64;
                Ok(())
            };
            backing.cursor(version, Access::Paged)?.scan(shares.get(part), depth, &mut batches[0], &mut request)?;
            environment.batches.give_back(batches);
            Ok(())
        })
    }

    /// Does the work of one morsel.
    #[inline]
    pub(crate) fn during(&self, symbols: &Symbols, morsel: usize, work: impl FnOnce() -> Result<()>) -> Result<()> {
        match &self.texts {
            Some(texts) => texts.during(symbols, morsel, work),
            None => work(),
        }
    }
}
