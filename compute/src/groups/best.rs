//! Finds the least or the greatest symbol of each key in one pass, with no sort of texts. It holds one text and one batch.

use draupnir_cursors::{BATCH, Batch, Cursor, End, Morsel, Result, Sink, Word};
use draupnir_storage::Strings;

use crate::operator::Environment;

/// The compute operator that takes rows of a key and a symbol, which come key by key.
#[derive(Clone, Copy)]
pub struct BestSymbols<'a> {
    /// The run.
    pub environment: &'a Environment,
    /// The columns before the symbol.
    pub key_len: usize,
    /// Which symbol is the best, in the order of their bytes.
    pub end: End,
}

/// The best row of the key at hand, and the rows of the keys that have ended.
struct Contest {
    row: Option<Vec<Word>>,
    text: Vec<u8>,
    winners: Batch,
    strings: Strings,
}

impl BestSymbols<'_> {
    /// Pushes the best row of each key of a morsel but its first and its last, which may have further rows in other morsels.
    /// It gives the best rows of those two.
    pub fn push_inner(&self, cursor: &mut dyn Cursor, morsel: Morsel, sink: &mut dyn Sink) -> Result<Vec<Vec<Word>>> {
        let arity = self.key_len + 1;
        let _texts = self.environment.budget.reserve(2 * self.environment.symbols.longest_seen())?;
        let mut contest = Contest::new(arity);
        let mut outer: Vec<Vec<Word>> = Vec::new();
        let mut batches = self.environment.batches.take(&[arity])?;
        cursor.scan(morsel, arity, &mut batches[0], &mut |batch| {
            self.environment.budget.check_interrupt()?;
            self.environment.symbols.will_read_next(batch.len)?;
            self.compare(&batch.leading(arity), batch.len, &mut contest)?;
            let Contest { winners, .. } = &mut contest;
            let held_back = usize::from(outer.is_empty() && winners.len > 0);
            outer.extend((held_back > 0).then(|| winners.columns.iter().map(|column| column[0]).collect()));
            let columns: Vec<&[Word]> = winners.columns.iter().map(|it| &it[held_back..winners.len]).collect();
            sink.push(&columns, winners.len - held_back)
        })?;
        self.environment.batches.give_back(batches);
        outer.extend(contest.row);
        Ok(outer)
    }

    /// Pushes the best row of each key among those that [`Self::push_inner`] has given, in the order of the morsels.
    pub fn push_outer(&self, rows: &[Vec<Word>], sink: &mut dyn Sink) -> Result<()> {
        let arity = self.key_len + 1;
        let _texts = self.environment.budget.reserve(2 * self.environment.symbols.longest_seen())?;
        let mut contest = Contest::new(arity);
        for rows in rows.chunks(BATCH) {
            let columns: Vec<Vec<Word>> = (0..arity).map(|at| rows.iter().map(|row| row[at]).collect()).collect();
            self.compare(&Vec::from_iter(columns.iter().map(Vec::as_slice)), rows.len(), &mut contest)?;
            sink.push(&contest.winners.leading(arity), contest.winners.len)?;
        }
        contest.row.map_or(Ok(()), |row| sink.push(&Vec::from_iter(row.chunks(1)), 1))
    }

    /// Takes a batch of rows, and leaves among the winners those of the keys that end before one of them.
    fn compare(&self, columns: &[&[Word]], len: usize, contest: &mut Contest) -> Result<()> {
        let Contest { row: best, text: best_text, winners, strings } = contest;
        winners.len = 0;
        self.environment.symbols.visit(&columns[self.key_len][..len], strings, |at, text| {
            if let Some(row) = best {
                if (0..self.key_len).any(|column| row[column] != columns[column][at]) {
                    winners.columns.iter_mut().zip(row).for_each(|(column, word)| column[winners.len] = *word);
                    winners.len += 1;
                } else if (text < &best_text[..]) != (self.end == End::Least) {
                    return;
                }
            }
            let row = best.get_or_insert_default();
            row.clear();
            row.extend(columns.iter().map(|column| column[at]));
            best_text.clear();
            best_text.extend_from_slice(text);
        })
    }
}

impl Contest {
    fn new(arity: usize) -> Self {
        Self { row: None, text: Vec::new(), winners: Batch::new(arity), strings: Strings::new() }
    }
}
