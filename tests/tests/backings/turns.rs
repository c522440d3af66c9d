//! A B-tree that commits in turn gives each new row in exactly one delta.

use std::collections::BTreeSet;
use std::sync::Arc;

use draupnir_cursors::{Access, Backing, Batch, Merge, Morsel, Version, Word};
use draupnir_storage::{Budget, BudgetOptions, TempDisk, Tree, Workspace};
use draupnir_tests::random::Random;

use crate::Row;

const CUTS: [Word; 4] = [640, 1280, 1280, 3200];

fn delta_of(tree: &Tree, arity: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut keep = |batch: &mut Batch| {
        rows.extend((0..batch.len).map(|row| batch.columns[..arity].iter().map(|column| column[row]).collect()));
        Ok(())
    };
    let mut cursor = tree.cursor(Version::New, Access::Paged).expect("a cursor");
    cursor.scan(Morsel::WHOLE, arity, &mut Batch::new(arity), &mut keep).expect("a scan");
    rows
}

#[test]
fn each_row_comes_once_and_with_the_others_of_its_range() {
    let range_of = |row: &Row| CUTS.partition_point(|&cut| cut <= row[0]);
    for seed in 0..24 {
        let random = Random::new(seed);
        let arity = random.within(1..=3);
        let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
        let budget = Budget::new(BudgetOptions { limit: 64 << 20, disk, spill_everything: random.chance(50) });
        let mut tree = Tree::new(&Workspace::miniature(budget.clone(), 2), arity, Merge::Distinct);
        let (mut waiting, mut known) = (BTreeSet::<Row>::new(), BTreeSet::<Row>::new());
        for round in 0..20 {
            let count = if round < 14 { random.pick(&[0, 2, 40, 900]) } else { 0 };
            let column = |at| Vec::from_iter((0..count).map(|_| random.below(if at == 0 { 4000 } else { 3 }) as Word));
            let columns: Vec<Vec<Word>> = (0..arity).map(column).collect();
            let mut sink = tree.sink().unwrap();
            sink.push(&Vec::from_iter(columns.iter().map(Vec::as_slice)), count).unwrap();
            sink.finish().unwrap();
            let rows = (0..count).map(|row| columns.iter().map(|column| column[row]).collect());
            waiting.extend(rows.filter(|row: &Row| !known.contains(row)));

            let is_plain = random.chance(15);
            let holds_back = if is_plain { tree.commit().map(|()| false) } else { tree.commit_in_turn(&CUTS) }.unwrap();
            let delta = delta_of(&tree, arity);
            let is_due = |row: &Row| is_plain || delta.first().is_none_or(|first| range_of(first) == range_of(row));
            assert_eq!(delta, Vec::from_iter(waiting.extract_if(.., is_due)), "seed {seed}, round {round}");
            assert!(holds_back || waiting.is_empty(), "seed {seed}, round {round}");
            known.extend(delta);
        }
        assert!(waiting.is_empty() && tree.rows(Version::All) == known.len() as u64);
        drop(tree);
        budget.release_idle().expect("memory to release");
        assert_eq!(budget.used(), 0);
    }
}
