//! A state in the file: the page that lists its tables, and the page of its program. `docs/format.md` has their layout.
//!
//! Tables go by name, and the program as text. So a later release may model it otherwise, and computes what it then lacks.

use std::sync::Arc;
use std::time::Duration;

use draupnir_compute::DigestForm;
use draupnir_cursors as cursors;
use draupnir_ir::report::{Diagnostic, Error};
use draupnir_ir::{SavedFile, Sources, WordSize};
use draupnir_runtime::{Catalog, Dialect, Table, View, Views};
use draupnir_storage::page_file::{Appender, PageFile, Place, PreparedCommit, Root, WordReader, WordWriter};
use draupnir_storage::{Budget, Frozen, Symbols};

use crate::compiler::FrontEnd;
use crate::state::{Commit, State};
use crate::upgrade;

/// The last word of the manifest of a state that has had no update. No other manifest can end so, since it ends in a count.
const PRISTINE: [u8; 8] = *b"PRISTINE";

/// The word after the relations of a manifest, if its records have depths. It too is greater than any count.
const DEPTHS: [u8; 8] = *b"HASDEPTH";

/// The bytes that a commit reaches.
pub(crate) struct Sizes {
    pub all: u64,
    pub dictionary: u64,
}

impl State {
    /// Whether the state of a root has had no update. It does not need to understand the program.
    pub(crate) fn is_pristine_at(page_file: &PageFile, root: Root) -> cursors::Result<bool> {
        Ok(page_file.read(root.manifest)?.ends_with(&PRISTINE))
    }

    /// Appends what the file lacks. It is then the state of a commit that is yet to take effect.
    pub(crate) fn write<'a>(&mut self, mut appender: Appender<'a>) -> cursors::Result<(PreparedCommit<'a>, Sizes)> {
        let same_file = self.commit.as_ref().filter(|commit| Arc::ptr_eq(&commit.page_file, appender.page_file()));
        let program = match same_file.and_then(|commit| commit.program) {
            Some(place) => place,
            None => appender.put(describe_program(&self.views.catalog).bytes())?,
        };
        let mut out = WordWriter::default();
        out.place(program);
        let dictionary = self.views.symbols.store(&mut appender, &mut out)?;
        let swept = self.swept.unwrap_or((dictionary, self.interned_rows()));
        [swept.0, swept.1].into_iter().for_each(|word| out.word(word));
        out.word(self.views.entries.iter().filter(|entry| entry.table.is_some()).count() as u64);
        let named = self.views.catalog.model.program.relations.iter().zip(&mut self.views.entries);
        for (relation, entry) in named.filter(|(_, entry)| entry.table.is_some()) {
            out.text(&relation.name);
            [entry.clock, entry.cost.as_micros() as u64, entry.tables().count() as u64]
                .into_iter()
                .for_each(|it| out.word(it));
            entry
                .table
                .iter_mut()
                .chain(&mut entry.ranks)
                .try_for_each(|table| store_table(table, &mut appender, &mut out))?;
        }
        if self.views.digests == DigestForm::HashAndDepth {
            out.word(u64::from_le_bytes(DEPTHS));
        }
        if self.is_pristine {
            out.word(u64::from_le_bytes(PRISTINE));
        }
        let sealed = appender.seal(out.bytes())?;
        let (page_file, root) = sealed.target();
        self.swept = Some(swept);
        self.commit = Some(Commit { page_file, root, program: Some(program) });
        let all = self.table_bytes() + dictionary + program.bytes() + root.manifest.bytes();
        Ok((sealed, Sizes { all, dictionary }))
    }

    /// It reads no row. The program is checked again, unless it is that of an `earlier` state. What its user must be told
    /// goes to `notices`.
    pub(crate) fn read(
        (page_file, root): (Arc<PageFile>, Root),
        earlier: Option<&State>,
        front_end: &FrontEnd,
        budget: &Budget,
        notices: &mut Vec<Diagnostic>,
    ) -> Result<Self, Error> {
        let manifest = page_file.read(root.manifest)?;
        let words = &mut WordReader::new(&page_file, &manifest);
        let program = words.place()?;
        let is_same = |state: &&State| state.commit.as_ref().is_some_and(|commit| commit.program == Some(program));
        let catalog = match earlier.filter(is_same) {
            Some(state) => state.views.catalog.clone(),
            None => described_program(&page_file, program, front_end, budget, notices)?,
        };
        let symbols = Arc::new(Symbols::described(budget, &page_file, words)?);
        let swept = Some((words.word()?, words.word()?));
        let mut entries = vec![View::default(); catalog.model.program.relations.len()];
        for _ in 0..words.word()? {
            let name = words.string()?;
            let clock = words.word()?;
            let cost = Duration::from_micros(words.word()?);
            let mut tables = words.list(|words| described_table(&page_file, words))?.into_iter();
            if let Some(id) = catalog.id(&name).filter(|&id| catalog.model.is_stored(id)) {
                entries[id] = View { table: tables.next(), ranks: tables.next(), clock, cost };
            }
        }
        let has_depths = manifest.strip_suffix(&PRISTINE).unwrap_or(&manifest).ends_with(&DEPTHS);
        let digests = if has_depths { DigestForm::HashAndDepth } else { DigestForm::Hash };
        Ok(Self {
            is_outdated: page_file.version()? == 1 && !upgrade::is_unaffected(&catalog.program.checked),
            views: Views { catalog, symbols, digests, entries, is_blank: false },
            swept,
            is_pristine: manifest.ends_with(&PRISTINE),
            commit: Some(Commit { page_file: page_file.clone(), root, program: Some(program) }),
        })
    }
}

fn describe_program(Catalog { program, fed, .. }: &Catalog) -> WordWriter {
    let mut out = WordWriter::default();
    let settings = &program.dialect;
    let flags = [
        program.checked.text.file,
        settings.word_size.bits(),
        settings.no_preprocessor.into(),
        settings.is_sandboxed.into(),
    ];
    flags.into_iter().for_each(|word| out.word(word.into()));
    out.list(&settings.pragmas, |out, (key, value)| [key, value].into_iter().for_each(|text| out.text(text)));
    out.list(fed, WordWriter::text);
    out.list(program.sources.save(), |out, file| {
        out.text(&file.name);
        out.text(&file.text);
        out.list(file.pieces, |out, piece| piece.into_iter().for_each(|word| out.word(word.into())));
        out.list(file.line_marks, |out, (line, number, name)| {
            [line, number].into_iter().for_each(|word| out.word(word as u64));
            out.text(name);
        });
    });
    out
}

fn described_program(
    page_file: &PageFile,
    place: Place,
    front_end: &FrontEnd,
    budget: &Budget,
    notices: &mut Vec<Diagnostic>,
) -> Result<Arc<Catalog>, Error> {
    let page = page_file.read(place)?;
    let words = &mut WordReader::new(page_file, &page);
    let file = words.word()?;
    let bits = words.word()?;
    let no_preprocessor = words.word()? == 1;
    let is_sandboxed = words.word()? == 1;
    let pragmas = words.list(|words| Ok((words.string()?, words.string()?)))?;
    let fed = words.list(WordReader::string)?;
    let piece = |words: &mut WordReader| {
        let mut piece = [0; 7];
        piece.iter_mut().try_for_each(|part| words.word().map(|word| *part = word as u32)).map(|()| piece)
    };
    let files = words.list(|words| {
        Ok(SavedFile {
            name: words.string()?,
            text: words.text()?.to_vec(),
            pieces: words.list(piece)?,
            line_marks: words.list(|words| Ok((words.word()? as usize, words.word()? as usize, words.string()?)))?,
        })
    })?;
    let word_size = if bits == 32 { WordSize::Bits32 } else { WordSize::Bits64 };
    let dialect = &Dialect { word_size, pragmas, no_preprocessor, is_sandboxed };
    let sources = Sources::restore(files);
    let (program, notice) = match page_file.version()? {
        1 => upgrade::older_program(front_end, sources, file as u32, dialect)?,
        _ => (front_end.compile(sources, file as u32, dialect)?, None),
    };
    notices.extend(notice);
    Ok(Catalog::new(program, fed, budget))
}

/// Moves what a table lacks to the appender's file, and describes it.
fn store_table(table: &mut Table, appender: &mut Appender, out: &mut WordWriter) -> cursors::Result<()> {
    table.rows = table.rows.stored(appender)?;
    table.rows.describe(out);
    out.word(table.indexes.len() as u64);
    for (order, rows) in &mut table.indexes {
        *rows = rows.stored(appender)?;
        out.list(&*order, |out, &column| out.word(column as u64));
        rows.describe(out);
    }
    let sample = table.sample.as_mut().map(|(page, changes)| appender.adopt(page).map(|place| (place, *changes)));
    out.list(sample.transpose()?, |out, (place, changes)| {
        out.place(place);
        out.word(changes);
    });
    Ok(())
}

fn described_table(page_file: &Arc<PageFile>, words: &mut WordReader) -> cursors::Result<Table> {
    let order = |words: &mut WordReader| words.list(|words| Ok(words.word()? as usize));
    Ok(Table {
        rows: Frozen::described(page_file, words)?,
        indexes: words.list(|words| Ok((order(words)?, Frozen::described(page_file, words)?)))?,
        sample: words.list(|words| Ok((page_file.page(words.place()?)?, words.word()?)))?.pop(),
    })
}
