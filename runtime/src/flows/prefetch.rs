//! Fetches the strings of a scan ahead of it, where it would otherwise read a dictionary on disk for each row.

use draupnir_cursors::{Access, Backing, Batch, Result, Version};
use draupnir_storage::{FetchedTexts, RequestSink, TextRequests};

use super::{BLOCK_BYTES, Flows, Shares};

/// Each part reads a chunk of each run of the fetched strings, so there are only enough to even out the work.
const PARTS_PER_WORKER: usize = 2;

/// Work in morsels, with the strings of each if those have been fetched.
pub(crate) struct Prefetched {
    pub shares: Shares,
    texts: Option<FetchedTexts>,
}

impl Prefetched {
    /// Work that reads its strings as it comes to them.
    pub fn nothing(shares: Shares) -> Self {
        Self { shares, texts: None }
    }

    /// The strings, if they have been fetched.
    pub fn texts(&self) -> Option<&FetchedTexts> {
        self.texts.as_ref()
    }

    /// Does the work of one morsel.
    #[inline]
    pub fn during(&self, flows: &Flows, morsel: usize, work: impl FnOnce() -> Result<()>) -> Result<()> {
        match &self.texts {
            Some(texts) => texts.during(&flows.environment.symbols, morsel, work),
            None => work(),
        }
    }
}

impl Flows<'_> {
    /// Whether reading strings for so many rows, in no order, would read the blocks of the dictionary again and again.
    pub fn would_thrash(&self, rows: f64) -> bool {
        self.symbols_on_disk().is_some_and(|bytes| rows * BLOCK_BYTES >= bytes as f64)
    }

    /// Fetches the strings that `request` asks for, for each of some morsels. It is given their division.
    pub fn prefetch(
        &self,
        shares: Shares,
        request: impl Fn(Shares, usize, &mut RequestSink) -> Result<()> + Sync,
    ) -> Result<Prefetched> {
        let shares = shares.at_most(PARTS_PER_WORKER * self.workspace.workers());
        let requests = TextRequests::new(self.workspace, shares.count());
        self.workspace.share(shares.count(), |mut tasks| {
            let mut sink = requests.sink()?;
            (&mut tasks).try_for_each(|task| request(shares, task, &mut sink))?;
            sink.finish()
        })?;
        Ok(Prefetched { shares, texts: Some(requests.fetch(&self.environment.symbols)?) })
    }

    /// Fetches the strings in some `columns` of a scan to a depth, if that pays.
    pub fn prefetch_scan(
        &self,
        (backing, version): (&dyn Backing, Version),
        depth: usize,
        columns: &[usize],
        shares: Shares,
    ) -> Result<Prefetched> {
        if columns.is_empty() || !self.would_thrash(backing.rows(version) as f64) {
            return Ok(Prefetched::nothing(shares));
        }
        self.prefetch(shares, |shares, part, sink| {
            let mut batches = self.environment.batches.take(&[depth])?;
            let mut first = 0;
            let mut request = |batch: &mut Batch| {
                for column in batch.pick(columns) {
                    (first..).zip(column).try_for_each(|(row, &id)| sink.push(part, row, id))?;
                }
                first += batch.len as u64;
                Ok(())
            };
            backing.cursor(version, Access::Paged)?.scan(shares.get(part), depth, &mut batches[0], &mut request)?;
            self.environment.batches.give_back(batches);
            Ok(())
        })
    }
}
