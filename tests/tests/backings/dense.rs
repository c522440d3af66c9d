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
    // Three sinks take turns, so that they share an array of extremes, and outgrow it at different times.
    let mut sinks = Vec::from_iter((0..3).map(|_| tree.sink().expect("a sink")));
    for (turn, (keys, values)) in keys.chunks(700).zip(values.chunks(700)).enumerate() {
        sinks[turn % 3].push(&[keys, values], keys.len()).expect("room");
    }
    sinks.into_iter().for_each(|sink| sink.finish().expect("room"));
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
    let key = |at: u64| scramble(at) % 9000 * 5;
    let value = |at: u64| scramble(!at) % 1000;
    for merge in [Merge::Min, Merge::Max, Merge::Sum { zero: 1 << 63 }] {
        check(merge, |at| (key(at), value(at)));
        check(merge, |at| (!key(at), !value(at)));
        check(merge, |at| ((1 << 63) - 9000 + key(at), (1 << 63) - (value(at) << (at / 1200))));
        check(merge, |at| (key(at), if at < ROWS / 2 { value(at) } else { scramble(at) }));
        check(merge, |at| (key(at), if at % 2 == 0 { value(at) } else { !value(at) }));
        check(merge, |at| (key(at) / 5, value(at)));
        check(merge, |at| (if at / 7000 % 2 == 0 { at / 2 } else { key(at) }, value(at)));
        check(merge, |at| (key(at) + at, value(at)));
        check(merge, |at| (if at < ROWS / 2 { key(at) } else { scramble(at) }, value(at)));
    }
}

#[test]
fn many_sinks_share_the_memory_of_their_extremes() {
    let peak = |sinks: u64| {
        let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
        let budget = Budget::new(BudgetOptions { limit: 1 << 30, disk, spill_everything: false });
        let mut tree = Tree::new(&Workspace::new(budget.clone(), 1), 2, Merge::Min);
        let keys = Vec::from_iter((0..200_000).map(|at| at * 7919 % 200_000));
        let mut open = Vec::from_iter((0..sinks).map(|_| tree.sink().expect("a sink")));
        open.iter_mut().for_each(|sink| sink.push(&[&keys, &keys], keys.len()).expect("room"));
        open.into_iter().for_each(|sink| sink.finish().expect("room"));
        tree.commit().expect("room");
        assert_eq!(tree.rows(Version::All), 200_000);
        budget.peak()
    };
    assert!(peak(32) < 2 * peak(1));
}
