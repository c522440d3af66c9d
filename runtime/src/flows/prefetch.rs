//! Fetches the strings of some work ahead of it, where it would otherwise read a dictionary on disk for each row.

use draupnir_compute::{Dictionary, Environment, RecordView, Workbench};
use draupnir_cursors::{Access, Backing, Batch, Error, Morsel, Result, Version, Word};
use draupnir_ir::{Shape, ShapeId};
use draupnir_storage::{FetchedTexts, FewIds, OPAQUE, RequestSink, Symbols, TextRequests, Workspace};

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
    /// The records that are needed with all that they hold.
    pub whole: Option<WholeRecords<'a>>,
}

/// The records of a scan whose fields are needed too.
#[derive(Clone, Copy)]
pub(crate) struct WholeRecords<'a> {
    pub shapes: &'a [Shape],
    /// The type of each column whose strings are needed, if it has records.
    pub types: &'a [Option<ShapeId>],
    /// A further column of records, which come in the order of the disk, and their type.
    pub lead: Option<(usize, ShapeId)>,
}

/// Asks for the string of an id for a row of a morsel. It takes the type of a record too.
pub(crate) type Ask<'a> = &'a mut dyn FnMut(u64, Word, Option<ShapeId>) -> Result<()>;

/// What a request says of the type of its string.
fn type_word(shape: Option<ShapeId>) -> Word {
    shape.map_or(OPAQUE, |shape| shape as Word + 1)
}

/// Appends the symbols and records among the fields of a record, each with its type.
fn append_fields(shape: &Shape, record: Option<RecordView>, fields: &mut Vec<(Word, Word)>) {
    let declared = |tag| (tag < shape.tags()).then(|| shape.fields(tag));
    let Some((record, declared)) = record.and_then(|record| Some((record, record.fit(declared)?))) else { return };
    let texts = declared.iter().enumerate().filter(|(_, it)| it.kind.is_interned());
    fields.extend(texts.map(|(at, field)| (record.field(at), type_word(field.shape))));
}

/// Gathers the distinct ids of some columns of a scan, until each has proved to have too many.
fn gather_ids(
    (workspace, environment): (&Workspace, &Environment),
    (backing, version): (&dyn Backing, Version),
    depth: usize,
    shares: Shares,
    columns: &[(usize, FewIds)],
) -> Result<()> {
    let gather = |batch: &mut Batch| {
        workspace.budget().check_interrupt()?;
        let add = |any, (column, ids): &(usize, FewIds)| Ok(ids.add(&batch.columns[*column][..batch.len])? || any);
        columns.iter().try_fold(false, add).and_then(|any_is_few| any_is_few.then_some(()).ok_or(Error::Stopped))
    };
    let outcome = workspace.share(if columns.is_empty() { 0 } else { shares.count() }, |mut tasks| {
        let mut cursor = backing.cursor(version, Access::Paged)?;
        let mut batches = environment.batches.take(&[depth])?;
        let outcome =
            (&mut tasks).try_for_each(|task| cursor.scan(shares.get(task), depth, &mut batches[0], &mut { gather }));
        environment.batches.give_back(batches);
        outcome
    });
    if matches!(outcome, Err(Error::Stopped)) { Ok(()) } else { outcome }
}

impl Prefetched {
    /// Work that reads its strings as it comes to them.
    pub(crate) fn nothing(shares: Shares) -> Self {
        Self { shares, texts: None }
    }

    /// Fetches the strings that `request` asks for, for each of some morsels, and all that the records among them hold.
    pub(crate) fn new(
        workspace: &Workspace,
        (symbols, shapes): (&Dictionary, &[Shape]),
        shares: Shares,
        request: impl Fn(Morsel, Ask) -> Result<()> + Sync,
    ) -> Result<Self> {
        let types: Vec<Word> = (0..shapes.len()).map(|at| type_word(shapes[at].holds_texts().then_some(at))).collect();
        Self::fetch((workspace, TextRequests::new(workspace)), (symbols, shapes), shares, |shares, part, sink| {
            let mut ask =
                |row, id, shape: Option<ShapeId>| sink.push(part, row, (id, shape.map_or(OPAQUE, |it| types[it])));
            request(shares.get(part), &mut ask)
        })
    }

    fn fetch(
        (workspace, requests): (&Workspace, TextRequests),
        (symbols, shapes): (&Dictionary, &[Shape]),
        shares: Shares,
        request: impl Fn(Shares, usize, &mut RequestSink) -> Result<()> + Sync,
    ) -> Result<Self> {
        let shares = shares.at_most(PARTS_PER_WORKER * workspace.workers());
        workspace.share(shares.count(), |mut tasks| {
            let mut sink = requests.sink(shares.count())?;
            (&mut tasks).try_for_each(|task| request(shares, task, &mut sink))?;
            sink.finish()
        })?;
        let fields_of = |of_type: Word, bytes: &[u8], fields: &mut Vec<_>| {
            append_fields(&shapes[of_type as usize - 1], symbols.view(bytes), fields);
        };
        Ok(Self { shares, texts: Some(requests.fetch(symbols, shares.count(), &fields_of)?) })
    }

    /// Fetches the strings that a scan needs.
    pub(crate) fn of_scan(
        (workspace, environment): (&Workspace, &Environment),
        (backing, version): (&dyn Backing, Version),
        ScannedTexts { depth, columns, whole }: ScannedTexts,
        shares: Shares,
    ) -> Result<Self> {
        let WholeRecords { shapes, types, lead } =
            whole.unwrap_or(WholeRecords { shapes: &[], types: &[], lead: None });
        if columns.is_empty() && lead.is_none() {
            return Ok(Self::nothing(shares));
        }
        let requests = TextRequests::new(workspace);
        let typed =
            columns.iter().enumerate().map(|(at, &column)| (column, type_word(types.get(at).copied().flatten())));
        let (plain, mut asked): (Vec<_>, Vec<_>) = typed.partition(|&(_, of_type)| of_type == OPAQUE);
        let few_ids =
            |&(column, _): &(usize, Word)| Ok((column, requests.few_ids(plain.len(), backing.rows(version))?));
        let distinct: Vec<_> = plain.iter().map(few_ids).collect::<Result<_>>()?;
        gather_ids((workspace, environment), (backing, version), depth, shares, &distinct)?;
        for (column, ids) in distinct {
            asked.extend((!requests.hold(&environment.symbols, ids)?).then_some((column, OPAQUE)));
        }
        if asked.is_empty() && lead.is_none() {
            let texts = requests.fetch(&environment.symbols, shares.count(), &|_, _, _| {})?;
            return Ok(Self { shares, texts: Some(texts) });
        }
        Self::fetch((workspace, requests), (&environment.symbols, shapes), shares, |shares, part, sink| {
            let mut batches = environment.batches.take(&[depth])?;
            let mut first = 0;
            let mut bench = Workbench::default();
            let mut request = |batch: &mut Batch| {
                for &(column, of_type) in &asked {
                    (first..)
                        .zip(&batch.columns[column][..batch.len])
                        .try_for_each(|(row, &id)| sink.push(part, row, (id, of_type)))?;
                }
                if let Some((column, shape)) = lead {
                    let (mut rows, mut fields) = (Vec::new(), Vec::new());
                    environment.symbols.unpack(&batch.columns[column][..batch.len], &mut bench, |row, record| {
                        append_fields(&shapes[shape], record, &mut fields);
                        rows.resize(fields.len(), first + row as u64);
                    })?;
                    rows.into_iter().zip(fields).try_for_each(|(row, field)| sink.push(part, row, field))?;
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
