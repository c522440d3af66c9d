//! Each backing against a model made of `BTreeSet`s, through the `Backing` trait alone.
//!
//! A seed fixes the shape of the rows and a sequence of rounds. Each round pushes from several threads, commits, and
//! reads every version in every way that the backing serves.

mod dense;
mod model;
mod reads;
mod turns;
mod writes;

use std::sync::Arc;

use draupnir_cursors::{Access, Adapter, BATCH, Backing, Batch, Merge, Morsel, Property, Version, Word};
use draupnir_storage::{Budget, BudgetOptions, HashTable, Memtable, Morsels, TempDisk, Tree, Workspace};
use draupnir_tests::plain::Plain;
use draupnir_tests::random::Random;
use draupnir_tests::seeds::{caught, check_seeds};

use self::model::Model;
use self::reads::VersionCheck;
use self::writes::Domain;

/// A few seconds for each backing.
const SEEDS: u64 = 120;

type Row = Vec<Word>;

/// What a seed fixes before any row is drawn.
#[derive(Debug)]
struct Scenario {
    arity: usize,
    /// `None` for a bag.
    merge: Option<Merge>,
    /// The columns that a hash table is keyed on.
    key_len: usize,
    domains: Vec<Domain>,
    /// About how many rows each round pushes.
    rounds: Vec<usize>,
    workers: usize,
    miniature: bool,
    on_disk: bool,
}

impl Scenario {
    fn draw(random: &Random, coalesced: bool) -> Self {
        let arity = random.pick(&[1, 2, 2, 2, 3, 3, 4, 5, 12]);
        let sum = Merge::Sum { zero: random.pick(&[0, 1 << 63]) };
        let merge = random.pick(&[Merge::Distinct, Merge::Distinct, Merge::Distinct, Merge::Min, Merge::Max, sum]);
        let miniature = random.chance(70);
        let large = if miniature { 2_000 } else { 60_000 / arity };
        let (count, sizes) = match random.below(3) {
            0 => (random.within(10..=30), vec![0, 1, 1, 2, 3, 6, 20]),
            1 => (random.within(2..=8), vec![0, 2, 10, 60, 300]),
            _ => (random.within(1..=3), vec![3, 300, large, large]),
        };
        Self {
            arity,
            merge: coalesced.then_some(merge),
            key_len: random.within(0..=merge.key_len(arity)),
            domains: (0..arity).map(|_| Domain::draw(random)).collect(),
            // A sum takes one commit.
            rounds: (0..if merge == sum { 1 } else { count }).map(|_| random.pick(&sizes)).collect(),
            workers: random.within(1..=4),
            miniature,
            on_disk: random.chance(50),
        }
    }

    fn merge(&self) -> Merge {
        self.merge.expect("only a bag has no merge")
    }
}

type Make = fn(&Workspace, &Scenario) -> Box<dyn Backing>;

fn check(coalesced: bool, make: Make) {
    check_seeds(SEEDS, |seed| {
        let random = Random::new(seed);
        let scenario = Scenario::draw(&random, coalesced);
        caught(|| play(&scenario, &random, make)).flatten().map_err(|error| format!("{error}\n{scenario:?}"))
    });
}

fn play(scenario: &Scenario, random: &Random, make: Make) -> Result<(), String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let disk = Arc::new(TempDisk::new(folder.path()));
    let budget = Budget::new(BudgetOptions { limit: 256 << 20, disk, spill_everything: scenario.on_disk });
    let open = if scenario.miniature { Workspace::miniature } else { Workspace::new };
    let workspace = open(budget.clone(), scenario.workers);
    let mut backing = make(&workspace, scenario);
    let mut model = Model::new(scenario);

    let read = |backing: &dyn Backing, model: &Model, version, access, when: &str| {
        let view = model.view(version);
        let result = VersionCheck { scenario, random, backing, version, access, view: &view }.check();
        result.map_err(|error| format!("{when}, {version:?}, {access:?}: {error}"))
    };
    let any_access = || random.pick(&[Access::Resident, Access::Paged]);
    for (round, &size) in scenario.rounds.iter().enumerate() {
        let writes = writes::draw(scenario, random, size, &model);
        writes::apply(&*backing, scenario.arity, &writes).map_err(|error| format!("push in round {round}: {error}"))?;
        if random.chance(15) {
            read(&*backing, &model, Version::All, any_access(), &format!("before the commit of round {round}"))?;
        }
        backing.commit().map_err(|error| format!("commit of round {round}: {error}"))?;
        model.commit(writes.iter().flatten().flat_map(writes::Write::rows));
        for version in [Version::Old, Version::New, Version::All] {
            read(&*backing, &model, version, any_access(), &format!("after round {round}"))?;
        }
    }
    backing.close().map_err(|error| format!("close: {error}"))?;
    model.close();
    read(&*backing, &model, Version::All, Access::Resident, "closed")?;
    read(&*backing, &model, Version::All, Access::Paged, "closed")?;

    drop((backing, workspace));
    // What the workers keep for reuse counts as in use.
    budget.release_idle().map_err(|error| error.to_string())?;
    if budget.used() == 0 { Ok(()) } else { Err(format!("{} bytes were not given back", budget.used())) }
}

#[test]
fn morsels_hold_a_bag() {
    check(false, |workspace, scenario| Box::new(Morsels::new(workspace, scenario.arity)));
}

#[test]
fn a_tree_follows_the_model() {
    check(true, |workspace, scenario| Box::new(Tree::new(workspace, scenario.arity, scenario.merge())));
}

#[test]
fn a_hash_table_follows_the_model() {
    check(true, |workspace, scenario| {
        Box::new(HashTable::new(workspace, scenario.arity, scenario.key_len, scenario.merge()))
    });
}

#[test]
fn a_memtable_follows_the_model_before_and_after_its_flush() {
    check(true, |workspace, scenario| match scenario.merge() {
        Merge::Distinct => {
            let hashed_len = (scenario.workers % 2 == 0).then_some(scenario.key_len);
            Box::new(Memtable::new(workspace, scenario.arity, hashed_len, 0))
        }
        merge => Box::new(Plain::new(scenario.arity, merge)),
    });
}

#[test]
fn cursors_from_before_and_after_a_flush_share_out_the_same_morsels() {
    let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
    let workspace = Workspace::new(Budget::new(BudgetOptions { limit: 64 << 20, disk, spill_everything: false }), 1);
    let push = |memtable: &Memtable, values: Vec<Word>| {
        let mut sink = memtable.sink().unwrap();
        values.chunks(BATCH).for_each(|values| sink.push(&[values], values.len()).unwrap());
        sink.finish().unwrap();
    };
    let mut memtable = Memtable::new(&workspace, 1, None, 0);
    push(&memtable, (0..4000).rev().collect());
    memtable.commit().unwrap();
    let early = memtable.cursor(Version::New, Access::Paged).unwrap();
    push(&memtable, (4000..400_000).collect());
    let late = memtable.cursor(Version::New, Access::Paged).unwrap();
    let mut scanned = Vec::new();
    for (index, mut cursor) in [early, late].into_iter().enumerate() {
        let mut keep = |batch: &mut Batch| {
            scanned.extend_from_slice(&batch.columns[0][..batch.len]);
            Ok(())
        };
        cursor.scan(Morsel { index, count: 2 }, 1, &mut Batch::new(1), &mut keep).unwrap();
    }
    scanned.sort_unstable();
    assert!(scanned.into_iter().eq(0..4000));
}

#[test]
fn a_backing_serves_only_the_keys_that_it_has() {
    let disk = Arc::new(TempDisk::new(std::env::temp_dir()));
    let workspace = Workspace::new(Budget::new(BudgetOptions { limit: 1 << 20, disk, spill_everything: false }), 1);
    let keys = |backing: &dyn Backing, property: fn(usize) -> Property| -> Vec<usize> {
        (0..6).filter(|&key_len| backing.serves(property(key_len))).collect()
    };
    let tree = Tree::new(&workspace, 3, Merge::Min);
    assert_eq!(keys(&tree, Property::Clustered), [0, 1, 2, 3]);
    assert_eq!(keys(&tree, Property::Sorted), [0, 1, 2, 3]);
    let table = HashTable::new(&workspace, 3, 2, Merge::Distinct);
    assert_eq!(keys(&table, Property::Clustered), [2, 3]);
    assert!(keys(&table, Property::Sorted).is_empty());
}

#[test]
fn morsels_behind_an_adapter_follow_the_model() {
    check(true, |workspace, scenario| {
        let organised = Tree::new(workspace, scenario.arity, scenario.merge());
        Box::new(Adapter::new(scenario.arity, Box::new(Morsels::new(workspace, scenario.arity)), Box::new(organised)))
    });
}

#[test]
fn the_plain_backing_follows_the_model() {
    check(true, |_, scenario| Box::new(Plain::new(scenario.arity, scenario.merge())));
}
