//! Tests that nothing in memory grows with what is on disk: tiny blocks, in budgets of a few dozen KiB.

use draupnir_cursors::{Access, Backing, Batch, Error, Merge, Morsel, Probes, Version, Word, word};

use crate::mock::MockDisk;
use crate::{Budget, Morsels, Spool, TextSort, Tree, Workspace};

const LIMIT: usize = 32 << 10;
const ARITY: usize = 8;

/// A key, and columns that follow from it and do not compress.
fn cell(key: Word, column: usize) -> Word {
    if column == 0 { key } else { word::scramble(key ^ (column as Word) << 56) }
}

fn push(backing: &dyn Backing, keys: impl Iterator<Item = Word>) {
    let mut sink = backing.sink().unwrap();
    for keys in Vec::from_iter(keys).chunks(20) {
        let columns: [_; ARITY] =
            std::array::from_fn(|column| Vec::from_iter(keys.iter().map(|&key| cell(key, column))));
        sink.push(&columns.each_ref().map(Vec::as_slice), keys.len()).unwrap();
    }
    sink.finish().unwrap();
}

/// Asserts that a scan gives the rows of these keys, in this order.
fn assert_rows(backing: &dyn Backing, mut keys: impl Iterator<Item = Word>) {
    let mut check = |batch: &mut Batch| {
        for row in 0..batch.len {
            let key = keys.next().unwrap();
            assert!((0..ARITY).all(|column| batch.columns[column][row] == cell(key, column)), "key {key}");
        }
        Ok(())
    };
    let mut cursor = backing.cursor(Version::All, Access::Paged).unwrap();
    (0..3)
        .for_each(|index| cursor.scan(Morsel { index, count: 3 }, ARITY, &mut Batch::new(ARITY), &mut check).unwrap());
    assert_eq!(keys.next(), None);
}

/// Asserts that the pages on disk are so many times the budget, and that the file has little else.
fn assert_on_disk(budget: &Budget, times: usize) {
    let bytes = budget.bytes_on_disk();
    assert!(bytes >= times * budget.limit(), "only {} times", bytes / budget.limit());
    assert!(budget.peak_on_disk() < 2 * bytes, "a file of {} for {bytes}", budget.peak_on_disk());
    assert!(budget.peak() <= budget.limit());
}

fn assert_all_is_free(budget: &Budget) {
    assert_eq!((budget.used(), budget.bytes_on_disk()), (0, 0));
}

#[test]
fn a_tree_grows_to_ten_thousand_times_its_budget() {
    let budget = MockDisk::new().budget(LIMIT);
    let mut tree = Tree::new(&Workspace::miniature(budget.clone(), 1), ARITY, Merge::Distinct);
    let end = 8_600_000;
    let later = || (0..200).map(|step| step * (end / 200) + 1);
    push(&tree, (0..end).step_by(2));
    tree.commit().unwrap();
    push(&tree, later().flat_map(|key| [key - 1, key]));
    tree.commit().unwrap();
    assert_eq!(tree.rows(Version::New), 200);
    assert_on_disk(&budget, 10_000);

    let keys = Vec::from_iter((0..500).map(|step| word::scramble(step) % end).chain(later()));
    let mut found = vec![false; keys.len()];
    let mut cursor = tree.cursor(Version::All, Access::Paged).unwrap();
    cursor.contains(&Probes::new(&[&keys], keys.len()), &mut found).unwrap();
    assert!(keys.iter().zip(found).all(|(key, found)| found == (key % 2 == 0 || key % (end / 200) == 1)));
    drop(cursor);
    assert_rows(&tree, later().chain((0..end).step_by(2)));
    drop(tree);
    assert_all_is_free(&budget);
}

#[test]
fn rows_in_no_order_are_merged_over_many_rounds() {
    let budget = MockDisk::new().budget(LIMIT);
    let mut tree = Tree::new(&Workspace::miniature(budget.clone(), 1), ARITY, Merge::Distinct);
    let keys = |steps: std::ops::Range<Word>| steps.map(|step| word::scramble(step) % 1_000_000);
    for steps in [0..80_000, 70_000..90_000, 0..500, 85_000..120_000] {
        push(&tree, keys(steps));
        tree.commit().unwrap();
    }
    tree.close().unwrap();
    assert_on_disk(&budget, 200);
    assert_rows(&tree, std::collections::BTreeSet::from_iter(keys(0..120_000)).into_iter());
    let sample = tree.sample(Version::All, ARITY, 50).unwrap();
    assert!(sample.len() > 40 * ARITY && sample.chunks(ARITY).all(|row| row[7] == cell(row[0], 7)));
    drop(tree);
    assert_all_is_free(&budget);
}

#[test]
fn morsels_outgrow_their_budget() {
    let budget = MockDisk::new().budget(LIMIT);
    let mut morsels = Morsels::new(&Workspace::miniature(budget.clone(), 1), ARITY);
    for keys in [0..200_000, 200_000..250_000] {
        push(&morsels, keys);
        morsels.commit().unwrap();
    }
    assert_on_disk(&budget, 500);
    assert_rows(&morsels, 0..250_000);
    drop(morsels);
    assert_all_is_free(&budget);
}

#[test]
fn a_text_sort_outgrows_its_budget() {
    let budget = MockDisk::new().budget(LIMIT);
    let mut texts = Vec::from_iter((0..8_000).map(|step| word::scramble(step / 2).to_string().repeat(3).into_bytes()));
    let sort = TextSort::new(&Workspace::miniature(budget.clone(), 1));
    let mut sink = sort.sink();
    texts.iter().for_each(|text| sink.push(text).unwrap());
    sink.finish().unwrap();
    assert_on_disk(&budget, 12);
    let mut sorted = Vec::new();
    for range in sort.into_ranges(3).unwrap() {
        let keep = |text: &[u8]| {
            sorted.push(text.to_vec());
            Ok::<_, Error>(())
        };
        range.drain(keep).unwrap();
    }
    texts.sort();
    assert!(sorted == texts);
    assert_all_is_free(&budget);
}

#[test]
fn a_spool_outgrows_its_budget() {
    let budget = MockDisk::new().budget(LIMIT);
    let mut spool = Spool::new(&budget.page_group());
    for number in 0..20_000 {
        let mut chunk = budget.allocate(1024).unwrap();
        chunk.words_mut().fill(number);
        spool.push(&mut chunk).unwrap();
    }
    assert_on_disk(&budget, 600);
    assert!((0..20_000).rev().all(|number| spool.read(number).unwrap().words() == [number as u64; 128]));
    drop(spool);
    assert_all_is_free(&budget);
}
