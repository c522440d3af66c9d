//! The worst-case optimal step: for each row, walk the smallest of several sets and test the others.

use draupnir_cursors::{BATCH, Batch, Columns, Consumer, Probes, Result, Word};
use smallvec::SmallVec;

use super::Cursors;

/// How much faster a cursor tests values against a key that it has just been asked about. Such a set is better tested
/// than walked, unless it is so many times smaller than the others. The value is an estimate: a new key costs a seek of several
/// dependent reads, and a repeated one costs one test in a set that is in cache. It affects only the speed.
const REPEATED_KEY: usize = 6;

/// Fills the first column of `next` with the values that the keys of a row all have.
pub(super) fn run(
    cursors: Cursors,
    batch: &Batch,
    keys: &[Vec<usize>],
    next: &mut Batch,
    consume: &mut Consumer,
) -> Result<()> {
    let walked = choose(cursors, batch, keys)?;
    let mut values = Vec::new();
    let mut found = Vec::new();
    let mut key = SmallVec::<[Word; 4]>::new();
    next.len = 0;
    for walker in 0..cursors.len() {
        let rows: Vec<usize> = (0..batch.len).filter(|&row| walked[row] == Some(walker)).collect();
        if rows.is_empty() {
            continue;
        }
        let own_key = |&column: &usize| rows.iter().map(|&row| batch.columns[column][row]).collect();
        let own_keys: Vec<Vec<Word>> = keys[walker].iter().map(own_key).collect();
        let own_keys: Columns = own_keys.iter().map(Vec::as_slice).collect();
        let (before, rest) = cursors.split_at_mut(walker);
        let (own, after) = rest.split_at_mut(1);
        own[0].sets(&Probes::new(&own_keys, rows.len()), &mut |probe, mut set| {
            let row = rows[probe];
            while set.entries() > 0 {
                // Each entry of a set is at most a word of a bitmap.
                let room = (Batch::CAPACITY - next.len).min(64 * (set.entries() + 1));
                if values.len() < room {
                    values.resize(room, 0);
                    found.resize(room, false);
                }
                let mut len = set.take(&mut values[..room]);
                for (other, columns) in before.iter_mut().zip(keys).chain(after.iter_mut().zip(&keys[walker + 1..])) {
                    key.clear();
                    key.extend(columns.iter().map(|&column| batch.columns[column][row]));
                    other.intersect(&key, &values[..len], &mut found[..len])?;
                    len = retain(&mut values[..len], &found);
                }
                next.columns[0][next.len..][..len].copy_from_slice(&values[..len]);
                next.probes[next.len..][..len].fill(row as u32);
                next.len += len;
                if next.len >= BATCH / 2 {
                    consume(next)?;
                    next.len = 0;
                }
            }
            Ok(())
        })?;
    }
    consume(next)
}

/// For each row the cursor to walk, or `None` if a set is empty.
fn choose(cursors: Cursors, batch: &Batch, keys: &[Vec<usize>]) -> Result<Vec<Option<usize>>> {
    let mut best = vec![(usize::MAX, 0); batch.len];
    let mut sizes = vec![0; batch.len];
    for (index, (cursor, key)) in cursors.iter_mut().zip(keys).enumerate() {
        let key = batch.pick(key);
        cursor.weigh(&Probes::new(&key, batch.len), &mut sizes)?;
        for (row, (best, size)) in best.iter_mut().zip(&sizes).enumerate() {
            let repeated = row > 0 && key.iter().all(|column| column[row - 1] == column[row]);
            *best = (size * if repeated { REPEATED_KEY } else { 1 }, index).min(*best);
        }
    }
    Ok(best.into_iter().map(|(size, index)| (size > 0).then_some(index)).collect())
}

fn retain(values: &mut [Word], found: &[bool]) -> usize {
    let mut kept = 0;
    for index in 0..values.len() {
        values[kept] = values[index];
        kept += usize::from(found[index]);
    }
    kept
}
