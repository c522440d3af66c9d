//! Sorts rows and folds those with equal keys.
//!
//! The columns are packed at the widths that this set of rows needs. Up to 64 bits they take a radix sort, up to 128 a
//! comparison sort, and wider rows are sorted through their indexes.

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
        if rows.len() < 2 {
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
        match bits {
            0..=64 => self.sort_narrow(rows, &fields, folded_bits..bits, merge == Merge::Distinct)?,
            65..=128 => self.sort_double(rows, &fields)?,
            _ => self.sort_wide(rows)?,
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

    fn sort_double(&mut self, rows: &mut RowBuffer, fields: &[PackedField]) -> Result<()> {
        self.keys.resize(2 * rows.len())?;
        self.keys.fill(0);
        let keys: &mut [[u64; 2]] = bytemuck::cast_slice_mut(&mut self.keys);
        let whole = |key: &[u64; 2]| bytemuck::cast::<_, u128>(*key);
        for (column, field) in rows.columns.iter().zip(fields) {
            for (key, word) in keys.iter_mut().zip(column.iter()) {
                *key = bytemuck::cast(whole(key) | u128::from(word - field.base) << field.shift);
            }
        }
        keys.sort_unstable_by_key(whole);
        for (column, field) in rows.columns.iter_mut().zip(fields) {
            for (word, key) in column.iter_mut().zip(keys.iter()) {
                *word = field.base + ((whole(key) >> field.shift) as u64 & field.mask());
            }
        }
        Ok(())
    }

    fn sort_wide(&mut self, rows: &mut RowBuffer) -> Result<()> {
        self.keys.resize(rows.len())?;
        self.spare.resize(rows.len())?;
        self.keys.iter_mut().zip(0..).for_each(|(key, index)| *key = index);
        self.keys.sort_unstable_by(|&one, &other| rows.row(one as usize).cmp(rows.row(other as usize)));
        for column in &mut rows.columns {
            self.spare.iter_mut().zip(self.keys.iter()).for_each(|(word, &index)| *word = column[index as usize]);
            column.copy_from_slice(&self.spare);
        }
        Ok(())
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
