//! The loops that plans are made of, on one thread: `cargo bench -p draupnir-kernels`.
//!
//! The costs of the planner and the choice between the hash table and the B-tree rest on these figures.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use draupnir_cursors::{Access, BATCH, Backing, Batch, Merge, Morsel, Probes, Set, Version, Word, word};
use draupnir_storage::{Budget, BudgetOptions, HashTable, Morsels, Symbols, TempDisk, Tree, Workspace};

const ROWS: usize = 1 << 20;

/// A column of random words below `limit`, which are all that `salt` gives.
fn random(salt: u64, limit: u64) -> Vec<Word> {
    (0..ROWS as u64).map(|row| (word::scramble(row + (salt << 32)) >> 16) % limit).collect()
}

/// Calls `take` on each batch of some columns.
fn batches(columns: &[&[Word]], mut take: impl FnMut(&[&[Word]])) {
    for start in (0..ROWS).step_by(BATCH) {
        take(&columns.iter().map(|column| &column[start..start + BATCH]).collect::<Vec<_>>());
    }
}

fn fill<B: Backing>(mut backing: B, columns: &[&[Word]]) -> B {
    let mut sink = backing.sink().unwrap();
    batches(columns, |batch| sink.push(batch, BATCH).unwrap());
    sink.finish().unwrap();
    backing.commit().unwrap();
    backing
}

fn seek(backing: &dyn Backing, keys: &[&[Word]], depth: usize) {
    let mut cursor = backing.cursor(Version::All, Access::Resident).unwrap();
    let mut found = Batch::new(depth);
    let mut consume = |batch: &mut Batch| Ok(_ = black_box(batch));
    batches(keys, |keys| cursor.seek_to_key(&Probes::new(keys, BATCH), depth, &mut found, &mut consume).unwrap());
}

fn writing(criterion: &mut Criterion, workspace: &Workspace) {
    let mut group = criterion.benchmark_group("write");
    group.throughput(Throughput::Elements(ROWS as u64));
    let keys = random(1, 1 << 18);
    let values = random(2, 1 << 18);
    let few = random(3, 1 << 10);
    let streaks: Vec<Word> = (0..ROWS as u64).map(|row| row >> 12).collect();
    let tree = |merge| Tree::new(workspace, 2, merge);
    group.bench_function("morsels", |run| run.iter(|| fill(Morsels::new(workspace, 2), &[&keys, &values])));
    group.bench_function("sort", |run| run.iter(|| fill(tree(Merge::Distinct), &[&keys, &values])));
    group.bench_function("mark", |run| run.iter(|| fill(tree(Merge::Distinct), &[&streaks, &few])));
    group.bench_function("fold", |run| run.iter(|| fill(tree(Merge::Min), &[&few, &values])));
    let wide: Vec<Word> = keys.iter().map(|&key| word::scramble(key)).collect();
    let columns: [&[Word]; 3] = [&wide, &values, &few];
    group.bench_function("wide keys, B-tree", |run| {
        run.iter(|| fill(Tree::new(workspace, 3, Merge::Distinct), &columns))
    });
    group.bench_function("wide keys, hash", |run| {
        run.iter(|| fill(HashTable::new(workspace, 3, 2, Merge::Distinct), &columns))
    });
    let sets = fill(tree(Merge::Distinct), &[&streaks, &random(4, 1 << 16)]);
    group.bench_function("unite", |run| {
        run.iter(|| {
            let target = tree(Merge::Distinct);
            let keys = (0..ROWS as u64 >> 12).collect::<Vec<_>>();
            let mut sink = target.sink().unwrap();
            let mut unite = |probe: usize, set: Set| sink.push_set(&[probe as Word / 16], set);
            let mut cursor = sets.cursor(Version::All, Access::Resident).unwrap();
            cursor.sets(&Probes::new(&[&keys], keys.len()), &mut unite).unwrap();
            sink.finish().unwrap();
        });
    });
}

fn reading(criterion: &mut Criterion, workspace: &Workspace) {
    let mut group = criterion.benchmark_group("read");
    group.throughput(Throughput::Elements(ROWS as u64));
    let dense = random(1, ROWS as u64);
    let values = random(2, 1 << 18);
    let sparse: Vec<Word> = dense.iter().map(|&key| word::scramble(key)).collect();
    for (name, keys) in [("dense", &dense), ("sparse", &sparse)] {
        let tree = fill(Tree::new(workspace, 2, Merge::Distinct), &[keys, &values]);
        let hash = fill(HashTable::new(workspace, 2, 1, Merge::Distinct), &[keys, &values]);
        group.bench_function(format!("{name} key, B-tree"), |run| run.iter(|| seek(&tree, &[keys], 2)));
        group.bench_function(format!("{name} key, hash"), |run| run.iter(|| seek(&hash, &[keys], 2)));
    }
    let columns: [&[Word]; 3] = [&random(3, 16), &dense, &values];
    let tree = fill(Tree::new(workspace, 3, Merge::Distinct), &columns);
    let hash = fill(HashTable::new(workspace, 3, 2, Merge::Distinct), &columns);
    group.bench_function("two keys, B-tree", |run| run.iter(|| seek(&tree, &columns[..2], 3)));
    group.bench_function("two keys, hash", |run| run.iter(|| seek(&hash, &columns[..2], 3)));
    group.bench_function("scan", |run| {
        let mut cursor = tree.cursor(Version::All, Access::Paged).unwrap();
        let mut batch = Batch::new(3);
        run.iter(|| cursor.scan(Morsel::WHOLE, 3, &mut batch, &mut |batch| Ok(_ = black_box(batch))).unwrap());
    });
}

fn interning(criterion: &mut Criterion, budget: &Budget) {
    let texts: Vec<String> = random(1, 1 << 18).iter().map(|page| format!("https://example.org/{page}")).collect();
    let texts: Vec<&[u8]> = texts.iter().map(String::as_bytes).collect();
    let mut group = criterion.benchmark_group("symbols");
    group.throughput(Throughput::Elements(ROWS as u64));
    group.bench_function("intern", |run| run.iter(|| Symbols::new(budget).intern(&texts, &mut Vec::new()).unwrap()));
}

fn main() {
    let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
    let budget = Budget::new(BudgetOptions { limit: 2 << 30, disk, spill_everything: false });
    let workspace = Workspace::new(budget.clone(), 1);
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    writing(&mut criterion, &workspace);
    reading(&mut criterion, &workspace);
    interning(&mut criterion, &budget);
    criterion.final_summary();
}
