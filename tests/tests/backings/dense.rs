//! Keys that are dense enough for an array of folds and for a bitmap of ranks, at the sizes where those start.

use std::collections::BTreeMap;
use std::sync::Arc;

use draupnir_cursors::word::scramble;
use draupnir_cursors::{Access, BATCH, Backing, Batch, Merge, Probes, Version, Word};
use draupnir_storage::{Budget, BudgetOptions, TempDisk, Tree, Workspace};

const ROWS: u64 = 60_000;

/// Folds some rows, and seeks each key and its neighbours until a bitmap has long paid.
fn check(merge: Merge, row: impl Fn(u64) -> (Word, Word)) {
    let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
    let workspace = Workspace::new(Budget::new(BudgetOptions { limit: 64 << 20, disk, spill_everything: false }), 1);
    let (keys, values): (Vec<Word>, Vec<Word>) = (0..ROWS).map(row).unzip();
    let mut expected = BTreeMap::new();
    for (&key, &value) in keys.iter().zip(&values) {
        expected.entry(key).and_modify(|state| *state = merge.combine(*state, value)).or_insert(value);
    }
    let mut tree = Tree::new(&workspace, 2, merge);
    let mut sink = tree.sink().expect("a sink");
    sink.push(&[&keys, &values], keys.len()).expect("room");
    sink.finish().expect("room");
    tree.commit().expect("room");
    assert_eq!(tree.rows(Version::All), expected.len() as u64);

    let sought = Vec::from_iter(keys.iter().flat_map(|key| [key.wrapping_sub(1), *key, key.wrapping_add(70)]));
    let mut cursor = tree.cursor(Version::All, Access::Resident).expect("a cursor");
    for keys in sought.chunks(3 * BATCH) {
        let columns = [keys];
        let probes = Probes::new(&columns, keys.len());
        let (mut found, mut is_there) = (vec![None; keys.len()], vec![false; keys.len()]);
        let mut keep = |batch: &mut Batch| {
            (0..batch.len).for_each(|row| found[batch.probes[row] as usize] = Some(batch.columns[0][row]));
            Ok(())
        };
        cursor.seek_to_key(&probes, 2, &mut Batch::new(1), &mut keep).expect("rows");
        cursor.contains(&probes, &mut is_there).expect("rows");
        assert!(keys.iter().map(|key| expected.get(key).copied()).eq(found), "{merge:?}");
        assert!(keys.iter().map(|key| expected.contains_key(key)).eq(is_there), "{merge:?}");
    }
}

#[test]
fn keys_and_values_may_lie_at_either_end_and_may_spread() {
    let key = |at: u64| scramble(at) % 9000 * 2;
    let value = |at: u64| scramble(!at) % 1000;
    for merge in [Merge::Min, Merge::Max, Merge::Sum { zero: 1 << 63 }] {
        check(merge, |at| (key(at), value(at)));
        check(merge, |at| (!key(at), !value(at)));
        check(merge, |at| ((1 << 63) - 9000 + key(at), (1 << 63) - (value(at) << (at / 1200))));
        check(merge, |at| (key(at) + at, value(at)));
        check(merge, |at| (if at < ROWS / 2 { key(at) } else { scramble(at) }, value(at)));
    }
}
