//! Sorts rows and folds those with equal keys.
//!
//! The columns are packed at the widths that this set of rows needs. Up to 64 bits they take one radix sort. Wider rows are
//! sorted by as many leading bits as fit a word beside their indexes, and then the ties by the next bits.

use std::ops::Range;

use draupnir_cursors::{Merge, Result, Word};
use smallvec::SmallVec;

use crate::Budget;
use crate::kernels::{self, vectorised};
use crate::words::{RowBuffer, Words};

/// The counters of one digit of this width fit the first-level cache beside the lines being written.
const DIGIT_BITS: u32 = 11;

/// Below this, clearing the counters costs more than comparing.
const LEAST_RADIX_ROWS: usize = 512;

/// Two digits tell most rows of one sort apart. Past this many it is cheaper to sort by those two, and then the ties,
/// since that costs two passes and a scan, which is about what three passes do.
const MOST_PASSES: u32 = 3;

/// So few wide rows are sooner compared than packed.
const MOST_COMPARED_ROWS: usize = 6;

/// Where a column sits in a packed row.
#[derive(Clone, Copy)]
struct PackedField {
    base: Word,
    bits: u32,
    shift: u32,
}

impl PackedField {
    fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits).unwrap_or(0)
    }
}

/// The scratch memory of a sort: two words a row.
pub struct Sorter {
    keys: Words,
    spare: Words,
}

impl Sorter {
    pub fn new(budget: &Budget) -> Self {
        Self { keys: Words::new(budget), spare: Words::new(budget) }
    }

    /// Leaves one row for each key, ascending.
    pub fn sort(&mut self, rows: &mut RowBuffer, merge: Merge) -> Result<()> {
        let key_len = merge.key_len(rows.arity());
        if rows.len() < 2 || key_len > 0 && kernels::is_ascending(&rows.all()[..key_len]) {
            return Ok(());
        }
        let mut fields: SmallVec<[PackedField; 6]> = SmallVec::new();
        let mut bits = 0;
        for column in rows.columns.iter().rev() {
            let (base, greatest) = kernels::bounds(column);
            let width = u64::BITS - (greatest - base).leading_zeros();
            fields.push(PackedField { base, bits: width, shift: if width == 0 { 0 } else { bits } });
            bits += width;
        }
        fields.reverse();
        let folded_bits = if merge == Merge::Distinct { 0 } else { fields[fields.len() - 1].bits };
        if bits <= u64::BITS {
            self.sort_narrow(rows, &fields, folded_bits..bits, merge == Merge::Distinct)?;
        } else {
            self.sort_wide(rows, &fields, folded_bits..bits)?;
        }
        if merge != Merge::Distinct || bits > 64 {
            fold(rows, merge);
        }
        Ok(())
    }

    fn sort_narrow(
        &mut self,
        rows: &mut RowBuffer,
        fields: &[PackedField],
        bits: Range<u32>,
        distinct: bool,
    ) -> Result<()> {
        self.keys.resize(rows.len())?;
        self.keys.fill(0);
        for (column, field) in rows.columns.iter().zip(fields) {
            pack(&mut self.keys, column, field.base, field.shift);
        }
        if !self.keys.is_sorted() {
            if rows.len() < LEAST_RADIX_ROWS {
                self.keys.sort_unstable();
            } else {
                self.spare.resize(rows.len())?;
                if radix_sort(&mut self.keys, &mut self.spare, bits) {
                    std::mem::swap(&mut self.keys, &mut self.spare);
                }
            }
        }
        if distinct {
            let keys = &mut self.keys[..];
            let mut kept = 1;
            let mut previous = keys[0];
            for index in 1..keys.len() {
                let key = keys[index];
                keys[kept] = key;
                kept += usize::from(key != previous);
                previous = key;
            }
            rows.truncate(kept);
        }
        for (column, field) in rows.columns.iter_mut().zip(fields) {
            unpack(column, &self.keys, field.base, field.shift, field.mask());
        }
        Ok(())
    }

    fn sort_wide(&mut self, rows: &mut RowBuffer, fields: &[PackedField], bits: Range<u32>) -> Result<()> {
        self.keys.resize(rows.len())?;
        self.spare.resize(rows.len())?;
        self.keys.iter_mut().zip(0..).for_each(|(key, index)| *key = index);
        let index_bits = rows.len().next_power_of_two().ilog2();
        WideRows { columns: &rows.all(), fields, index_bits }.sort(&mut self.keys, &mut self.spare, bits);
        let index_mask = (1 << index_bits) - 1;
        for column in &mut rows.columns {
            self.spare
                .iter_mut()
                .zip(self.keys.iter())
                .for_each(|(word, &key)| *word = column[(key & index_mask) as usize]);
            column.copy_from_slice(&self.spare);
        }
        Ok(())
    }
}

/// Rows that are too wide for a word. A *key* has the index of one in its low bits, and some of its packed bits above.
struct WideRows<'a> {
    columns: &'a [&'a [Word]],
    fields: &'a [PackedField],
    index_bits: u32,
}

impl WideRows<'_> {
    /// Sorts keys by a range of their rows' bits, above which the rows agree.
    fn sort(&self, mut keys: &mut [u64], mut spare: &mut [u64], mut bits: Range<u32>) {
        let index_mask = (1 << self.index_bits) - 1;
        let is_tie = |one: &u64, other: &u64| one ^ other <= index_mask;
        while !bits.is_empty() {
            if keys.len() <= MOST_COMPARED_ROWS {
                let row = |key: u64| self.columns.iter().map(move |column| column[(key & index_mask) as usize]);
                return keys.sort_unstable_by(|&one, &other| row(one).cmp(row(other)));
            }
            let window = bits.end.saturating_sub(u64::BITS - self.index_bits).max(bits.start)..bits.end;
            bits.end = window.start;
            self.load(keys, window.clone());
            if keys.len() < LEAST_RADIX_ROWS {
                keys.sort_unstable();
            } else if !keys.is_sorted()
                && radix_sort(keys, spare, self.index_bits..self.index_bits + window.len() as u32)
            {
                keys.copy_from_slice(spare);
            }
            // A tie of more than half the keys is left to the loop, so the recursion stays shallow however wide the rows are.
            let half = keys.len() / 2;
            let mut largest = None;
            for tie in keys.chunk_by_mut(is_tie).filter(|tie| tie.len() > 1) {
                if tie.len() > half {
                    largest = Some(tie);
                } else {
                    self.sort(tie, &mut spare[..tie.len()], bits.clone());
                }
            }
            let Some(tie) = largest else { return };
            spare = &mut spare[..tie.len()];
            keys = tie;
        }
    }

    /// Puts a window of its row's bits in each key.
    fn load(&self, keys: &mut [u64], window: Range<u32>) {
        let index_mask = (1 << self.index_bits) - 1;
        keys.iter_mut().for_each(|key| *key &= index_mask);
        for (column, field) in self.columns.iter().zip(self.fields) {
            let low = field.shift.max(window.start);
            let high = (field.shift + field.bits).min(window.end);
            if low < high {
                let mask = (1 << (high - low)) - 1;
                let place = self.index_bits + low - window.start;
                for key in &mut *keys {
                    *key |=
                        ((column[(*key & index_mask) as usize] - field.base) >> (low - field.shift) & mask) << place;
                }
            }
        }
    }
}

/// Sorts keys by a range of their bits, above which they agree, and says whether they ended up in `spare`.
fn radix_sort(keys: &mut [u64], spare: &mut [u64], bits: Range<u32>) -> bool {
    let widest = DIGIT_BITS.min(keys.len().ilog2() - 1);
    let passes = (bits.len() as u32).div_ceil(widest).max(1);
    if passes <= MOST_PASSES {
        return sort_by_digits(keys, spare, bits.start, (bits.len() as u32).div_ceil(passes), passes);
    }
    let low = bits.end - 2 * widest;
    sort_by_digits(keys, spare, low, widest, 2);
    let mut done = 0;
    while let Some(more) = keys[done..].windows(2).position(|pair| pair[0] >> bits.start > pair[1] >> bits.start) {
        let at = done + more;
        let top = keys[done + more] >> low;
        let start = at - keys[..at].iter().rev().take_while(|&&key| key >> low == top).count();
        done = at + keys[at..].iter().take_while(|&&key| key >> low == top).count();
        let ties = &mut keys[start..done];
        let spare = &mut spare[start..done];
        if ties.len() < LEAST_RADIX_ROWS {
            ties.sort_unstable();
        } else if radix_sort(ties, spare, bits.start..low) {
            ties.copy_from_slice(spare);
        }
    }
    false
}

/// Sorts keys by `passes` digits from the bit `lowest` on, the least significant first, and says whether they ended up
/// in `spare`.
fn sort_by_digits<'a>(mut keys: &'a mut [u64], mut spare: &'a mut [u64], lowest: u32, width: u32, passes: u32) -> bool {
    let mask = ((1 << width) - 1) & ((1 << DIGIT_BITS) - 1);
    let digit = |key: u64, pass: u32| key.wrapping_shr(lowest + pass * width) as usize & mask;
    let mut starts = [0u32; 1 << DIGIT_BITS];
    let mut next = [0u32; 1 << DIGIT_BITS];
    keys.iter().for_each(|&key| next[digit(key, 0)] += 1);
    for pass in 0..passes {
        let mut total = 0;
        for (start, count) in starts[..=mask].iter_mut().zip(&mut next) {
            *start = total;
            total += std::mem::take(count);
        }
        // Eight places are found before any is written to, so that no load waits for the address of a store.
        let (eights, rest) = keys.as_chunks::<8>();
        for &keys in eights {
            let mut places = [0; 8];
            for at in 0..8 {
                places[at] = starts[digit(keys[at], pass)];
                starts[digit(keys[at], pass)] = places[at] + 1;
            }
            if pass + 1 < passes {
                keys.iter().for_each(|&key| next[digit(key, pass + 1)] += 1);
            }
            for at in 0..8 {
                spare[places[at] as usize] = keys[at];
            }
        }
        for &key in rest {
            spare[starts[digit(key, pass)] as usize] = key;
            starts[digit(key, pass)] += 1;
            next[digit(key, pass + 1)] += 1;
        }
        std::mem::swap(&mut keys, &mut spare);
    }
    passes % 2 == 1
}

vectorised! {
    fn pack(keys: &mut [u64], column: &[Word], base: Word, shift: u32) {
        keys.iter_mut().zip(column).for_each(|(key, word)| *key |= (word - base) << shift);
    }
}

vectorised! {
    fn unpack(column: &mut [Word], keys: &[u64], base: Word, shift: u32, mask: u64) {
        column.iter_mut().zip(keys).for_each(|(word, key)| *word = base + (key >> shift & mask));
    }
}

/// Folds neighbours with equal keys.
fn fold(rows: &mut RowBuffer, merge: Merge) {
    let key_len = merge.key_len(rows.arity());
    let mut opens = vec![false; rows.len()];
    kernels::mark_changes(&rows.all()[..key_len], &mut opens);
    rows.columns[..key_len].iter_mut().for_each(|column| column.retain(&opens, true));
    if let Some(column) = rows.columns.get_mut(key_len) {
        let values = &mut column[..];
        let mut kept = 0;
        let mut folded = 0;
        for (index, &opens) in opens.iter().enumerate() {
            folded = std::hint::select_unpredictable(opens, values[index], merge.combine(folded, values[index]));
            kept += usize::from(opens);
            values[kept - 1] = folded;
        }
        column.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use draupnir_cursors::word::scramble;

    use super::*;

    #[test]
    fn wide_rows_are_sorted_and_folded() {
        let budget = crate::mock::MockDisk::new().budget(16 << 20);
        for (len, values) in [(5, [9, 9, 9]), (300, [2, 3, 50]), (9001, [1, 4000, 9]), (9001, [3, 2, 1 << 20])] {
            let row = |at: u64| [0, 1, 2, 3].map(|it| scramble(1 + scramble(4 * at + it) % values[it as usize % 3]));
            for merge in [Merge::Distinct, Merge::Min] {
                let mut rows = RowBuffer::new(&budget, 4);
                (0..len).for_each(|at| rows.extend(&row(at).each_ref().map(std::slice::from_ref), 0..1).unwrap());
                Sorter::new(&budget).sort(&mut rows, merge).unwrap();
                let mut expected: Vec<_> = (0..len).map(row).collect();
                expected.sort_unstable();
                expected.dedup_by_key(|row| row[..merge.key_len(4)].to_vec());
                assert_eq!(rows.len(), expected.len());
                assert!(expected.iter().enumerate().all(|(at, row)| rows.row(at).eq(*row)), "{len} rows");
            }
        }
    }

    #[test]
    fn ties_of_every_length_are_sorted() {
        for (leads, low_bits) in [(1, 20), (3, 40), (50, 40), (4000, 40), (1 << 20, 33)] {
            let key = |at: u64| (scramble(scramble(at) % leads) >> 44) << low_bits | scramble(!at) >> (64 - low_bits);
            let mut keys: Vec<u64> = (0..9001).map(key).collect();
            let mut spare = vec![0; 9001];
            let mut expected = keys.clone();
            expected.sort_unstable();
            let moved = radix_sort(&mut keys, &mut spare, 0..low_bits + 20);
            assert!(if moved { spare } else { keys } == expected, "{leads} leads");
        }
    }
}
