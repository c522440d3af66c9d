//! The dictionary in the file of a database: the pages of each shard as they are when it has spilled.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Result;

use super::index::SpilledIndex;
use super::store::StringStore;
use super::{SHARDS, Symbols};
use crate::Budget;
use crate::memory::FilePlace;
use crate::page_file::{Appender, PageFile, WordReader, WordWriter};

impl Symbols {
    /// Appends the pages that the file lacks, says where all are, and gives their size. Other threads may use it
    /// meanwhile.
    pub fn store(&self, appender: &mut Appender, out: &mut WordWriter) -> Result<u64> {
        let mut lists = Vec::new();
        let mut bytes = 0;
        self.is_shared.store(true, Relaxed);
        self.context.stock.clear();
        for (number, guarded) in self.shards() {
            let mut shard = guarded.lock.write();
            let place = self.change(guarded, &mut shard, |shard| {
                if let Some(place) =
                    appender.find(shard.file_place.as_ref().filter(|it| it.1 == shard.store.len()).map(|it| &it.0))
                {
                    return Ok(place);
                }
                self.spill(shard)?;
                let mut list = WordWriter::default();
                shard.store.describe(appender, &mut list)?;
                shard.index.describe(appender, &mut list)?;
                let place = appender.put(list.bytes())?;
                shard.file_place = Some((FilePlace { file: appender.page_file().clone(), place }, shard.store.len()));
                Ok(place)
            })?;
            bytes += place.bytes()
                + shard.index.lists().chain([shard.store.list()]).map(|it| it.bytes() as u64).sum::<u64>();
            lists.push((number, place));
        }
        out.word(self.longest_seen() as u64);
        out.list(lists, |out, (number, place)| {
            out.word(number as u64);
            out.place(place);
        });
        Ok(bytes)
    }

    /// The dictionary that was [stored](Self::store). It reads the list of each shard, and no string.
    pub fn described(budget: &Budget, page_file: &Arc<PageFile>, words: &mut WordReader) -> Result<Self> {
        let symbols = Self::new(budget);
        symbols.is_shared.store(true, Relaxed);
        symbols.longest_seen.store(words.word()? as usize, Relaxed);
        for (number, place) in words.list(|words| Ok((words.word()? as usize % SHARDS, words.place()?)))? {
            let guarded = symbols.shard_or_new(number)?;
            let list = page_file.read(place)?;
            symbols.change(guarded, &mut guarded.lock.write(), |shard| {
                let words = &mut WordReader::new(page_file, &list);
                shard.store = StringStore::described(&symbols.context, page_file, words)?;
                shard.index = SpilledIndex::described(&symbols.context, page_file, words)?;
                shard.file_place = Some((FilePlace { file: page_file.clone(), place }, shard.store.len()));
                symbols.spill(shard)
            })?;
        }
        Ok(symbols)
    }

    /// Reads all its pages from their file.
    pub fn verify(&self, budget: &Budget) -> Result<()> {
        for (_, guarded) in self.shards() {
            let shard = guarded.lock.read();
            let mut pages = shard.index.lists().chain([shard.store.list()]).flat_map(|list| list.in_memory());
            pages.try_for_each(|(_, page)| page.verify(budget))?;
        }
        Ok(())
    }
}
