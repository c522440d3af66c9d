//! Databases that earlier releases have stored. Each has a folder, which is never written again, with its program.

use std::fs;
use std::path::Path;

use draupnir::{Database, ErrorKind, Inputs, Settings};
use tempfile::TempDir;

use crate::database::{edges, update};
use crate::{CLOSURE, fails, program, small, sorted};

fn copy_of(name: &str) -> TempDir {
    let (folder, stored) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"));
    fs::copy(stored.join(name).join("draupnir.db"), folder.path().join("draupnir.db")).unwrap();
    folder
}

/// The database, and what opening it has said.
fn open(folder: &TempDir) -> (Database, String) {
    let database = Database::open(folder, &small()).unwrap();
    let said = database.report().warnings().iter().map(ToString::to_string).collect();
    (database, said)
}

fn numbers(database: &Database, name: &str) -> Vec<i64> {
    sorted(&database.snapshot().unwrap().relation(name).unwrap())
}

#[test]
fn every_stored_format_opens() {
    ["version-1", "version-2"].map(copy_of).into_iter().for_each(opens_whole_and_follows_updates);
}

fn opens_whole_and_follows_updates(folder: TempDir) {
    let (database, said) = open(&folder);
    assert_eq!(said, "");
    database.verify().unwrap();
    fails(Database::create(&folder, &program(CLOSURE), edges([]), &small()), ErrorKind::Io, &["may hold updates"]);
    let snapshot = database.snapshot().unwrap();
    let count = |query: &str| snapshot.query(query).unwrap().len();
    assert_eq!(
        ["path(_, _)", "path(_, 150)", "near(7, _)", "wide(_, _)", "wide(_, 5)"].map(count),
        [19_900, 150, 192, 20_000, 200]
    );
    assert_eq!(
        crate::rows::<(String, f64)>(&snapshot.query("trip([_, city], $Road(km)), km > 1.0").unwrap()),
        [("Tromsø".into(), 2.5)]
    );
    assert_eq!(sorted::<(i64, i64)>(&snapshot.query("fan(197, n)").unwrap()), [(197, 2)]);
    assert_eq!(snapshot.why("path(0, 2)").unwrap().steps()[0].rule().unwrap().0.to_string(), "rules.dl:10:1");
    let changes = update(&database, edges([(198, 199)]), Inputs::new().rows("name", [(2, "Bergen")])).unwrap();
    let sizes = |all: &[draupnir::Relation]| Vec::from_iter(all.iter().map(|it| (it.name().to_owned(), it.len())));
    assert_eq!(sizes(changes.deleted()), [("path".into(), 199), ("near".into(), 1)]);
    assert_eq!(sizes(changes.inserted()), [("trip".into(), 1)]);
    assert_eq!([&snapshot, &database.snapshot().unwrap()].map(|it| it.relation("odd").unwrap().len()), [100, 99]);
}

#[test]
fn the_first_open_corrects_what_was_derived_and_says_so() {
    let folder = copy_of("version-1-corrected");
    let (database, said) = open(&folder);
    assert!(said.contains("`total` (+1 -1), `doubled` (+1 -1), `power` (+1 -1), `best` (+0 -1)\n"), "{said}");
    let all = |database: &Database| ["total", "doubled", "power", "best", "payer"].map(|it| numbers(database, it));
    assert_eq!(all(&database), [vec![20], vec![40], vec![50_031_545_098_999_707], vec![2], vec![1, 2, 3]]);
    let (again, said) = open(&folder);
    assert_eq!((all(&again), said), (all(&database), String::new()));
    update(&again, Inputs::new().rows("pay", [(1, 10)]), Inputs::new().rows("approved", [7])).unwrap();
    assert_eq!(numbers(&database, "doubled"), [34]);
    again.verify().unwrap();
}

#[test]
fn a_reader_beside_a_writer_sees_corrected_rows_and_leaves_the_file() {
    let folder = copy_of("version-1-corrected");
    let (file, lock) = (folder.path().join("draupnir.db"), fs::File::open(&folder).unwrap());
    let before = fs::read(&file).unwrap();
    lock.lock().unwrap();
    let (database, said) = open(&folder);
    assert!(said.contains("brought up to date") && numbers(&database, "total") == [20]);
    assert_eq!(fs::read(&file).unwrap(), before);
    drop(lock);
    update(&database, Inputs::new(), Inputs::new().rows("pay", [(4, 10)])).unwrap();
    assert_eq!(numbers(&open(&folder).0, "total"), [30]);
}

#[test]
fn rules_that_are_errors_today_keep_their_arithmetic() {
    let folder = copy_of("version-1-wrapping");
    let (database, said) = open(&folder);
    assert!(said.contains("keeps Soufflé's arithmetic: overflow in 5 * ") && !said.contains("changed"), "{said}");
    update(&database, Inputs::new().rows("key", [1]), Inputs::new().rows("key", [9])).unwrap();
    let (database, said) = open(&folder);
    let mut hashes = [5, 9].map(|key| 6_364_136_223_846_793_005_i64.wrapping_mul(key));
    hashes.sort_unstable();
    assert_eq!((numbers(&database, "hash"), said), (hashes.to_vec(), String::new()));

    let folder = copy_of("version-1-merging");
    let (database, said) = open(&folder);
    assert!(
        said.contains("keeps Soufflé's aggregates: a `_` merges rows") && numbers(&database, "kinds") == [1],
        "{said}"
    );
    let too_large = update(&open(&folder).0, Inputs::new(), Inputs::new().rows("pay", [(3, i64::MAX)]));
    fails(too_large, ErrorKind::Evaluation, &["overflow"]);

    let folder = copy_of("version-1-invalid-pattern");
    let (database, said) = open(&folder);
    assert!(said.contains("keeps Soufflé's arithmetic: the pattern \"(\""), "{said}");
    update(&database, Inputs::new(), Inputs::new().rows("word", ["aa"])).unwrap();
    let (database, said) = open(&folder);
    assert_eq!(sorted::<String>(&database.snapshot().unwrap().relation("found").unwrap()), ["a", "aa"]);
    assert_eq!(said, "");
}

#[test]
fn without_its_functors_it_is_read_but_not_written() {
    let folder = copy_of("version-1-functor");
    let (database, said) = open(&folder);
    assert!(said.contains("cannot be brought up to date") && said.contains("next"), "{said}");
    assert_eq!(numbers(&database, "later"), [2]);
    assert!(database.transaction().is_err() && database.compact().is_err());
    let database = Database::open_with(&folder, &Settings::new().functor("next", |n: i64| n + 1), &small()).unwrap();
    assert!(database.report().warnings().is_empty());
    update(&database, Inputs::new(), Inputs::new().rows("key", [7])).unwrap();
    assert_eq!(numbers(&open(&folder).0, "later"), [2, 8]);
}
