//! The dictionary against a `HashMap`, in memory and spilled.

use std::collections::HashMap;

use draupnir_cursors::{Error, Result, Word};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{PROVISIONAL, Strings, Symbols, TextRequests};
use crate::Workspace;
use crate::memory::Budget;
use crate::mock::MockDisk;

const MIB: usize = 1 << 20;

fn random(seed: u64, step: usize) -> usize {
    xxh3_64_with_seed(&step.to_le_bytes(), seed) as usize
}

/// A different string for each key: the empty one, a few longer than a chunk, and short ones.
fn string(key: usize) -> Vec<u8> {
    let padding = if key % 2003 == 7 { 70_000 } else { key % 90 };
    if key == 0 { Vec::new() } else { format!("{key}/{}", "x".repeat(padding)).into_bytes() }
}

fn intern(symbols: &Symbols, keys: &[usize], deferred: bool) -> Result<Vec<Word>> {
    let owned: Vec<_> = keys.iter().copied().map(string).collect();
    let strings: Vec<&[u8]> = owned.iter().map(Vec::as_slice).collect();
    let mut ids = vec![99; 3];
    if deferred { symbols.intern_deferred(&strings, &mut ids) } else { symbols.intern(&strings, &mut ids) }?;
    Ok(ids)
}

/// Loads batches of many sizes from several threads, and gives each key with its settled id.
fn load(symbols: &Symbols, seed: u64, distinct: usize, batches: usize, deferred: bool) -> Result<Vec<(usize, Word)>> {
    let batch = |batch: usize| {
        let len = [1, 9000, 100, 1000, 0][batch % 5].min(distinct);
        let keys: Vec<_> = (0..len).map(|step| random(seed + batch as u64, step / 2) % distinct).collect();
        Ok((intern(symbols, &keys, deferred)?, keys))
    };
    let mut loaded = (0..batches).into_par_iter().map(batch).collect::<Result<Vec<_>>>()?;
    if let Some(settled) = symbols.settle(2)? {
        let mut patcher = settled.patcher();
        loaded.iter_mut().try_for_each(|(ids, _)| patcher.patch(ids))?;
    }
    Ok(loaded.into_iter().flat_map(|(ids, keys)| keys.into_iter().zip(ids)).collect())
}

fn check(symbols: &Symbols, model: &mut HashMap<usize, Word>, pairs: &[(usize, Word)]) {
    for &(key, id) in pairs {
        assert_eq!(*model.entry(key).or_insert(id), id, "key {key} has two ids");
    }
    let mut out = Strings::new();
    for batch in pairs.chunks(20_000).chain(pairs.chunks(3).take(50)) {
        symbols.resolve(&batch.iter().map(|&(_, id)| id).collect::<Vec<_>>(), &mut out).unwrap();
        assert!(out.iter().eq(batch.iter().map(|&(key, _)| string(key))));
    }
}

fn agrees_with_the_model(budget: &Budget, distinct: usize, spills: bool) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let symbols = Symbols::new(budget);
    let mut model = HashMap::new();
    for (round, deferred) in [true, false, true, true].into_iter().enumerate() {
        let pairs = pool.install(|| load(&symbols, 100 * round as u64, distinct, 20, deferred)).unwrap();
        check(&symbols, &mut model, &pairs);
        assert!(symbols.held_bytes() <= budget.limit() / 3);
        if round == 2 {
            assert_eq!((symbols.spilled(), budget.bytes_written() > 0), (spills, spills));
            symbols.shrink().unwrap();
            assert_eq!(symbols.held_bytes(), 0);
        }
    }
    assert!(*model.values().max().unwrap() < 2 * model.len() as u64, "ids are far from dense");
    drop(symbols);
    budget.release_idle().unwrap();
    assert_eq!(budget.used(), 0);
}

#[test]
fn in_memory() {
    agrees_with_the_model(&MockDisk::new().budget(256 * MIB), 30_000, false);
}

#[test]
fn in_a_tiny_budget() {
    agrees_with_the_model(&MockDisk::new().budget(3 * MIB), 60_000, true);
}

#[test]
fn with_everything_spilled() {
    agrees_with_the_model(&MockDisk::new().budget_spilling_everything(16 * MIB), 20_000, true);
}

#[test]
fn with_less_room_than_its_share() {
    let budget = MockDisk::new().budget(8 * MIB);
    let _rest_of_the_job = budget.reserve(6 * MIB).unwrap();
    let symbols = Symbols::new(&budget);
    check(&symbols, &mut HashMap::new(), &load(&symbols, 1, 50_000, 30, false).unwrap());
}

#[test]
fn loading_and_ascending_ids_read_everything_about_once() {
    let budget = MockDisk::new().budget(8 * MIB);
    let symbols = Symbols::new(&budget);
    let pairs = load(&symbols, 1, 400_000, 300, true).unwrap();
    assert!(budget.bytes_written() > 16 * MIB as u64 && budget.bytes_read() < budget.bytes_written());

    let mut ids: Vec<Word> = pairs.iter().map(|&(_, id)| id).collect();
    ids.sort_unstable();
    ids.dedup();
    let read_before = budget.bytes_read();
    let mut total = 0;
    let mut out = Strings::new();
    for batch in ids.chunks(500) {
        symbols.resolve(batch, &mut out).unwrap();
        total += out.total_bytes() as u64;
    }
    assert!(budget.bytes_read() - read_before < total * 3 / 2);
}

#[test]
fn a_prefix_keeps_to_its_bytes() {
    let symbols = Symbols::new(&MockDisk::new().budget(64 * MIB));
    let keys: Vec<_> = (0..5000).collect();
    let ids = intern(&symbols, &keys, false).unwrap();
    let mut out = Strings::new();
    assert_eq!(symbols.resolve_some(&[], 0, &mut out).unwrap(), 0);
    for max_bytes in [0, 500, 50_000, usize::MAX] {
        let mut done = 0;
        while done < ids.len() {
            let count = symbols.resolve_some(&ids[done..], max_bytes, &mut out).unwrap();
            assert!(count == 1 || (count > 1 && out.total_bytes() <= max_bytes));
            assert!(out.iter().eq((done..done + count).map(string)));
            done += count;
        }
    }
}

#[test]
fn long_strings_and_unknown_ids_are_refused() {
    let symbols = Symbols::new(&MockDisk::new().budget_spilling_everything(MIB));
    let mut ids = Vec::new();
    let mut out = Strings::new();
    let long = vec![b'x'; symbols.longest_string() + 1];
    assert!(matches!(symbols.intern(&[&long], &mut ids), Err(Error::Limit(_))));
    symbols.intern(&[&long[1..]], &mut ids).unwrap();
    symbols.resolve(&ids, &mut out).unwrap();
    assert_eq!(out.get(0), &long[1..]);
    for id in [ids[0] ^ 1, ids[0] + 256, ids[0] | PROVISIONAL] {
        for count in [1, 1000] {
            assert!(matches!(symbols.resolve(&vec![id; count], &mut out), Err(Error::UnknownSymbol(_))));
        }
    }

    assert!(symbols.settle(1).unwrap().is_none());
    let mut stale = intern(&symbols, &[1], true).unwrap();
    symbols.settle(1).unwrap();
    intern(&symbols, &[1], true).unwrap();
    let settled = symbols.settle(1).unwrap().unwrap();
    assert!(matches!(settled.patcher().patch(&mut stale), Err(Error::UnknownSymbol(_))));
}

#[test]
fn any_failed_call_is_an_error_that_leaves_the_dictionary_sound() {
    let job = |symbols: &Symbols| -> Result<Vec<(usize, Word)>> {
        let mut pairs = Vec::new();
        for (seed, deferred) in [(0, false), (0, true), (9, true), (20, false)] {
            pairs.extend(load(symbols, seed, 12, 3, deferred)?);
        }
        symbols.resolve(&[pairs[0].1], &mut Strings::new())?;
        Ok(pairs)
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let sound = MockDisk::new();
    pool.install(|| job(&Symbols::new(&sound.budget_spilling_everything(MIB)))).unwrap();
    let mut failures = 0;
    for call in 0..sound.calls() {
        let symbols = Symbols::new(&MockDisk::failing_call(call).budget_spilling_everything(MIB));
        match pool.install(|| job(&symbols)) {
            // The call was made only to free some places, or to read ahead.
            Ok(pairs) => check(&symbols, &mut HashMap::new(), &pairs),
            Err(Error::Io { .. }) => failures += 1,
            Err(error) => panic!("call {call}: {error}"),
        }
        check(&symbols, &mut HashMap::new(), &job(&symbols).unwrap());
    }
    assert!(failures > sound.calls() * 3 / 4, "{failures} of {}", sound.calls());
}

#[test]
fn settling_reads_older_strings_only_if_the_pending_ones_repeat_them() {
    let budget = MockDisk::new().budget(16 * MIB);
    let symbols = Symbols::new(&budget);
    let mut model = HashMap::new();
    let mut add = |keys: std::ops::Range<usize>| {
        let keys = Vec::from_iter(keys.filter(|key| key % 2003 != 7));
        let mut ids = intern(&symbols, &keys, true).unwrap();
        // It leaves the dictionary on disk.
        drop(budget.allocate(14 * MIB - symbols.held_bytes()).unwrap());
        let read_before = budget.bytes_read();
        let settled = symbols.settle(1).unwrap().unwrap();
        let read = budget.bytes_read() - read_before;
        settled.patcher().patch(&mut ids).unwrap();
        assert!(keys.into_iter().zip(ids).all(|(key, id)| *model.entry(key).or_insert(id) == id));
        read as usize
    };
    add(0..200_000);
    let older = symbols.text_bytes();
    let (new, repeated) = (add(200_000..300_000), add(0..150_000));
    assert!(new < older * 3 / 4 && repeated > older * 3 / 2, "{new} and {repeated} bytes for {older}");
    let mut pairs = Vec::from_iter(model.clone());
    pairs.sort_unstable();
    check(&symbols, &mut model, &pairs);
}

#[test]
fn a_column_of_few_strings_is_held_whole_or_refused() {
    let budget = MockDisk::new().budget_spilling_everything(8 * MIB);
    let workspace = Workspace::new(budget.clone(), 1);
    let symbols = Symbols::new(&budget);
    let keys = Vec::from_iter((0..20_000).filter(|key| key % 2003 != 7));
    let ids = intern(&symbols, &keys, false).unwrap();
    // The third has too few rows for each string, and the strings of the fourth outgrow their share.
    for (distinct, rows, fits) in [(0, 0, true), (5000, 60_000, true), (5000, 30_000, false), (19_000, 200_000, false)]
    {
        let places = Vec::from_iter((0..rows).map(|row| random(3, row) % distinct));
        let column = Vec::from_iter(places.iter().map(|&at| ids[at]));
        let requests = TextRequests::new(&workspace);
        let few = requests.few_ids(1, rows as u64).unwrap();
        column.chunks(1000).for_each(|batch| _ = few.add(batch).unwrap());
        assert_eq!(requests.hold(&symbols, few).unwrap(), fits, "{distinct} strings in {rows} rows");
        let fetched = requests.fetch(&symbols, 1, &|_, _, _| {}).unwrap();
        let read_before = budget.bytes_read();
        let mut out = Strings::new();
        let count = if fits { rows } else { 100 };
        fetched.during(&symbols, 0, || symbols.resolve(&column[..count], &mut out)).unwrap();
        assert!(out.iter().eq(places[..count].iter().map(|&at| string(keys[at]))));
        assert_eq!(budget.bytes_read() == read_before, fits);
    }
}
