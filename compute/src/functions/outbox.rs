//! The symbols and records that calls have made, on their way into a column. They get their ids a batch at a time, and
//! provisional ones while the dictionary [defers](draupnir_storage::Symbols::deferring).

use draupnir_cursors::{Result, Word};

use crate::dictionary::Dictionary;
use crate::foreign::Returned;

/// What waits at most, which the slack of each worker covers.
const HELD_BYTES: usize = 32 << 10;

/// Takes the values that leave a call.
pub(crate) type Receiver<'r> = &'r mut dyn FnMut(Returned) -> Result<()>;

pub(crate) struct Outbox<'a> {
    symbols: &'a Dictionary,
    bytes: Vec<u8>,
    /// The row of each value, and where it is among the bytes.
    waiting: Vec<(usize, std::ops::Range<usize>)>,
    ids: Vec<Word>,
}

impl<'a> Outbox<'a> {
    pub fn new(symbols: &'a Dictionary) -> Self {
        Self { symbols, bytes: Vec::new(), waiting: Vec::new(), ids: Vec::new() }
    }

    /// Has a row of a column hold a value, by the next [`Self::deliver`] at the latest.
    #[inline]
    pub fn put(&mut self, value: Returned, column: &mut [Word], row: usize) -> Result<()> {
        match value {
            Returned::Word(word) => column[row] = word,
            Returned::Bytes(bytes) if bytes.len() > HELD_BYTES => {
                self.symbols.intern(&[bytes], &mut self.ids)?;
                column[row] = self.ids[0];
            }
            Returned::Bytes(bytes) => {
                if self.bytes.len() + bytes.len() > HELD_BYTES {
                    self.deliver(column)?;
                }
                self.waiting.push((row, self.bytes.len()..self.bytes.len() + bytes.len()));
                self.bytes.extend_from_slice(bytes);
            }
        }
        Ok(())
    }

    pub fn deliver(&mut self, column: &mut [Word]) -> Result<()> {
        let values: Vec<&[u8]> = self.waiting.iter().map(|(_, range)| &self.bytes[range.clone()]).collect();
        self.symbols.intern(&values, &mut self.ids)?;
        self.waiting.drain(..).zip(&self.ids).for_each(|((row, _), &id)| column[row] = id);
        self.bytes.clear();
        Ok(())
    }
}
