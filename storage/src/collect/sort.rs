//! Sorts rows and folds those with equal keys.
//!
//! The columns are packed at the widths that this set of rows needs. Up to 64 bits they take a radix sort, up to 128 a
//! comparison sort, and wider rows are sorted through their indexes.

use draupnir_cursors::{Merge, Result, Word};
use smallvec::SmallVec;

use crate::Budget;
use crate::kernels::{self, vectorised};
use crate::words::{Rows, Words};

/// The counters of one digit of this width fit the first-level cache beside the lines being written.
const DIGIT_BITS: u32 = 11;

/// Below this, clearing the counters costs more than comparing.
const LEAST_RADIX_ROWS: usize = 512;

/// Where a column sits in a packed row.
#[derive(Clone, Copy)]
struct Field {
    base: Word,
    bits: u32,
    shift: u32,
}

impl Field {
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
    pub fn sort(&mut self, rows: &mut Rows, merge: Merge) -> Result<()> {
        if rows.len() < 2 {
            return Ok(());
        }
        let mut fields: SmallVec<[Field; 6]> = SmallVec::new();
        let mut bits = 0;
        for column in rows.columns.iter().rev() {
            let (base, greatest) = kernels::bounds(column);
            let width = u64::BITS - (greatest - base).leading_zeros();
            fields.push(Field { base, bits: width, shift: if width == 0 { 0 } else { bits } });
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
        rows: &mut Rows,
        fields: &[Field],
        bits: std::ops::Range<u32>,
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
                self.radix_sort(bits)?;
            }
        }
        if distinct {
            let (keys, mut kept) = (&mut self.keys[..], 1);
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

    /// Sorts the keys by a range of their bits, least significant digit first.
    fn radix_sort(&mut self, bits: std::ops::Range<u32>) -> Result<()> {
        self.spare.resize(self.keys.len())?;
        let widest = DIGIT_BITS.min(self.keys.len().ilog2() - 1);
        let passes = (bits.len() as u32).div_ceil(widest).max(1);
        let width = (bits.len() as u32).div_ceil(passes);
        let mask = ((1 << width) - 1) & ((1 << DIGIT_BITS) - 1);
        let digit = |key: u64, pass: u32| key.wrapping_shr(bits.start + pass * width) as usize & mask;
        let (mut starts, mut next) = ([0u32; 1 << DIGIT_BITS], [0u32; 1 << DIGIT_BITS]);
        self.keys.iter().for_each(|&key| next[digit(key, 0)] += 1);
        for pass in 0..passes {
            let mut total = 0;
            for (start, count) in starts[..=mask].iter_mut().zip(&mut next) {
                *start = total;
                total += std::mem::take(count);
            }
            let spare = &mut self.spare[..];
            // Eight places are found before any is written to, so that no load waits for the address of a store.
            let (eights, rest) = self.keys.as_chunks::<8>();
            for &keys in eights {
                let mut places = [0; 8];
                for at in 0..8 {
                    places[at] = starts[digit(keys[at], pass)];
                    starts[digit(keys[at], pass)] = places[at] + 1;
                    next[digit(keys[at], pass + 1)] += 1;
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
            std::mem::swap(&mut self.keys, &mut self.spare);
        }
        Ok(())
    }

    fn sort_double(&mut self, rows: &mut Rows, fields: &[Field]) -> Result<()> {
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

    fn sort_wide(&mut self, rows: &mut Rows) -> Result<()> {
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
fn fold(rows: &mut Rows, merge: Merge) {
    let key_len = merge.key_len(rows.arity());
    let mut opens = vec![false; rows.len()];
    kernels::mark_changes(&rows.all()[..key_len], &mut opens);
    rows.columns[..key_len].iter_mut().for_each(|column| column.retain(&opens, true));
    if let Some(column) = rows.columns.get_mut(key_len) {
        let (values, mut kept, mut folded) = (&mut column[..], 0, 0);
        for (index, &opens) in opens.iter().enumerate() {
            folded = std::hint::select_unpredictable(opens, values[index], merge.combine(folded, values[index]));
            kept += usize::from(opens);
            values[kept - 1] = folded;
        }
        column.truncate(kept);
    }
}
