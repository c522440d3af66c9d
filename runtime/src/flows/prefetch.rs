//! Fetches the strings of some work ahead of it, where it would otherwise read a dictionary on disk for each row.

use draupnir_compute::{Environment, RecordView, Workbench};
use draupnir_cursors::{Access, Backing, Batch, Result, Version};
use draupnir_ir::Shape;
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

/// The strings that a scan needs.
#[derive(Clone, Copy)]
pub(crate) struct ScannedTexts<'a> {
    /// The number of columns that are scanned.
    pub depth: usize,
    /// The columns whose strings are needed.
    pub columns: &'a [usize],
    /// A column of records that come in the order of the disk, and their type. The strings of their fields are needed.
    pub nested: Option<(usize, &'a Shape)>,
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

    /// Fetches the strings that a scan needs.
    pub(crate) fn of_scan(
        (workspace, environment): (&Workspace, &Environment),
        (backing, version): (&dyn Backing, Version),
        ScannedTexts { depth, columns, nested }: ScannedTexts,
        shares: Shares,
    ) -> Result<Self> {
        if columns.is_empty() && nested.is_none() {
            return Ok(Self::nothing(shares));
        }
        Self::new(workspace, &environment.symbols, shares, |shares, part, sink| {
            let mut batches = environment.batches.take(&[depth])?;
            let mut first = 0;
            let mut bench = Workbench::default();
            let mut request = |batch: &mut Batch| {
                for column in batch.pick(columns) {
                    (first..).zip(column).try_for_each(|(row, &id)| sink.push(part, row, id))?;
                }
                if let Some((column, shape)) = nested {
                    let mut fields = Vec::new();
                    environment.symbols.unpack(&batch.columns[column][..batch.len], &mut bench, |row, record| {
                        // A cast can give a record the type of another.
                        let fits = |it: &RecordView| it.tag < shape.tags() && it.arity() == shape.fields(it.tag).len();
                        let Some(record) = record.filter(fits) else { return };
                        let texts = shape.fields(record.tag).iter().enumerate().filter(|(_, it)| it.kind.is_interned());
                        fields.extend(texts.map(|(at, _)| (first + row as u64, record.field(at))));
                    })?;
                    fields.into_iter().try_for_each(|(row, id)| sink.push(part, row, id))?;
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
