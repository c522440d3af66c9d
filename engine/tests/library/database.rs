//! Stored programs: their files, their readers and their space.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use draupnir::{Database, Error, ErrorKind, Inputs, Interrupt, Options, Settings, StepKind};
use tempfile::TempDir;

use crate::{CLOSURE, fails, program, small, sorted};

pub fn stored(rules: &str, inputs: Inputs) -> (Database, PathBuf, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(&folder, &program(rules), inputs, &Options::new().memory(64 << 20)).unwrap();
    (database, folder.path().join("draupnir.db"), folder)
}

pub fn update(database: &Database, deleted: Inputs, inserted: Inputs) -> Result<draupnir::Changes, Error> {
    let mut transaction = database.transaction()?;
    transaction.delete(deleted).and_then(|()| transaction.insert(inserted))?;
    transaction.commit()
}

pub fn edges(edges: impl IntoIterator<Item = (i64, i64), IntoIter: 'static>) -> Inputs<'static> {
    Inputs::new().rows("edge", edges)
}

#[test]
fn damage_is_named_and_never_misread() {
    let (_, file, folder) =
        stored(".decl n(s: symbol) .input n .decl m(s: symbol) m(s) :- n(s).", Inputs::new().rows("n", ["a", "b"]));
    let (sound, mut named) = (fs::read(&file).unwrap(), String::new());
    for at in (0..24).chain(4096..4152).chain((3 * 4096..sound.len()).step_by(7)) {
        let mut bytes = sound.clone();
        bytes[at] ^= 4;
        fs::write(&file, bytes).unwrap();
        let database = Database::open(&folder, &small());
        match database
            .clone()
            .and_then(|it| it.snapshot()?.query("m(x), n(x)")?.rows().collect::<Result<Vec<String>, _>>())
        {
            Ok(rows) => assert!(rows == ["a", "b"] || rows == ["b", "a"]),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged),
        }
        named +=
            &fails(database.and_then(|it| it.verify()), ErrorKind::Damaged, &["draupnir.db is damaged"]).to_string();
    }
    assert!(["in `m`", "in its symbols", "one copy of its root"].iter().all(|part| named.contains(part)));
}

#[test]
fn keys_that_queries_have_stored_are_no_updates() {
    let rules = ".decl edge, r(x: number, y: number) .input edge .output r .partial r(x) r(x, y) :- edge(x, y).";
    let (database, _, folder) = stored(rules, edges([(1, 2)]));
    assert_eq!(database.snapshot().unwrap().query("r(1, _)").unwrap().len(), 1);
    let create = |options: &Options| Database::create(&folder, &program(rules), edges([(1, 3)]), options);
    update(&create(&small()).unwrap(), edges([]), edges([(1, 4)])).unwrap();
    let error = fails(create(&small()), ErrorKind::Io, &["`Options::replace_database`"]);
    assert_eq!(error.io_error_kind(), Some(std::io::ErrorKind::AlreadyExists));
    let replaced = create(&small().replace_database(true)).unwrap();
    assert_eq!(sorted::<(i64, i64)>(&replaced.snapshot().unwrap().relation("edge").unwrap()), [(1, 3)]);
}

#[test]
fn a_newer_format_is_neither_read_nor_replaced() {
    let (_, file, folder) = stored(CLOSURE, edges([]));
    let title = [*b"DRAUPNIR", 3_u64.to_le_bytes()].concat();
    let newer = [&title[..], &xxhash_rust::xxh3::xxh3_64(&title).to_le_bytes()].concat();
    fs::write(&file, &newer).unwrap();
    fails(Database::open(&folder, &small()), ErrorKind::NewerFormat, &["version 3"]);
    fails(Database::create(&folder, &program(CLOSURE), edges([]), &small()), ErrorKind::NewerFormat, &["version 3"]);
    assert_eq!(fs::read(&file).unwrap(), newer);
}

/// The window of edges moves, and always has 55 paths.
#[test]
fn readers_see_whole_commits_while_a_writer_works() {
    let (database, _, folder) = stored(CLOSURE, edges((0..10).map(|node| (node, node + 1))));
    let (first, other) = (database.snapshot().unwrap(), Database::open(&folder, &small()).unwrap());
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for at in 0..40 {
                update(&database, edges([(at, at + 1)]), edges([(at + 10, at + 11)])).unwrap();
                (at % 10 == 0).then(|| database.compact().unwrap());
            }
        });
        while !writer.is_finished() {
            for snapshot in [&database, &other].map(|it| it.snapshot().unwrap()) {
                let [edges, paths] =
                    ["edge", "path"].map(|name| sorted::<(i64, i64)>(&snapshot.relation(name).unwrap()));
                assert_eq!((paths.len(), paths[0], paths[54]), (55, edges[0], edges[9]));
            }
        }
    });
    assert_eq!([first, other.snapshot().unwrap()].map(|it| it.query("path(0, _)").unwrap().len()), [10, 0]);
}

#[test]
fn space_follows_the_live_data() {
    let names = |batch: u64| Inputs::new().rows("n", (0..2000).map(move |at| format!("{batch}-{at:0>200}")));
    let (database, file, _folder) = stored(".decl n(s: symbol) .input n .decl m(s: symbol) m(s) :- n(s).", names(0));
    let size = || fs::metadata(&file).unwrap().len();
    let fresh = size();
    for batch in 0..30 {
        update(&database, names(batch), names(batch + 1)).unwrap();
        assert!(size() < 5 * fresh + (3 << 20), "{} bytes after {batch} of {fresh}", size());
    }
    assert_eq!(sorted::<String>(&database.snapshot().unwrap().relation("m").unwrap())[0], format!("30-{:0>200}", 0));
    update(&database, names(30), Inputs::new()).unwrap();
    database.compact().unwrap();
    assert!(size() < 16 << 10);
}

#[test]
fn cold_keys_are_evicted() {
    let rules = ".decl n(x: number) .input n .decl r(x: number, y: number) .output r .partial r(x)
        r(x, y * y * y * 997 + x) :- n(x), y = range(0, 200000).";
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(&folder, &program(rules), Inputs::new().rows("n", 0..12), &small()).unwrap();
    for key in (1..12).flat_map(|key| [0, key]) {
        assert_eq!(database.snapshot().unwrap().query(&format!("r({key}, _)")).unwrap().len(), 200_000);
    }
    let gone = update(&database, Inputs::new().rows("n", 0..12), Inputs::new()).unwrap().deleted()[0].clone();
    assert_eq!([0, 1, 11].map(|key| gone.lookup(key).unwrap().len()), [200_000, 0, 200_000]);
}

#[test]
fn added_text_changes_what_it_should() {
    let (database, _, folder) = stored(CLOSURE, edges([(1, 2), (2, 3)]));
    database
        .extend("more", "edge(y, x) :- edge(x, y), x = 2. edge(8, 9). .decl far(x: number) far(x) :- path(x, x).")
        .unwrap();
    fails(database.extend("bad", "far(y) :- edge(x, _)."), ErrorKind::BadProgram, &["bad:1:5"]);
    let mut transaction = Database::open(&folder, &small()).unwrap().transaction().unwrap();
    fails(transaction.insert_facts("edge(1, 1 + 1)."), ErrorKind::BadProgram, &["plain facts"]);
    transaction.delete_facts("edge(8, 9). edge(1, 2).").unwrap();
    assert_eq!(sorted::<(i64, i64)>(&transaction.commit().unwrap().deleted()[0]), [(1, 2), (1, 3), (8, 9)]);
    assert_eq!(sorted::<i64>(&database.snapshot().unwrap().relation("far").unwrap()), [2, 3]);
}

#[test]
fn added_rules_keep_the_given_rows_and_reach_inlined_bodies() {
    let rules = ".decl edge(x: number, y: number) .decl bad(x: number) inline bad(x) :- x < 0.
        .decl fine(x: number) fine(x) :- edge(x, _), !bad(x).";
    let (database, _, _folder) = stored(rules, Inputs::new());
    update(&database, Inputs::new(), edges([(1, 2), (10, 3)])).unwrap();
    let fine = || sorted::<i64>(&database.snapshot().unwrap().relation("fine").unwrap());
    database.extend("more", "bad(x) :- x > 9.").unwrap();
    assert_eq!(fine(), [1]);
    database.extend("more", "edge(y, x) :- edge(x, y).").unwrap();
    assert_eq!(fine(), [1, 2, 3]);
    let proof = database.snapshot().unwrap().why("fine(2)").unwrap();
    assert_eq!([0, 1].map(|at| proof.steps()[at].rule().unwrap().0.to_string()), ["rules.dl:2:31", "more:1:1"]);
}

#[test]
fn a_compaction_and_added_text_keep_the_keys_of_a_partial_relation() {
    let rules = ".decl e, r(x: symbol, y: symbol) .input e .output r .partial r(x) r(x, y) :- e(x, y).";
    let (database, _, _folder) = stored(rules, Inputs::new().rows("e", [("a", "b")]));
    assert_eq!(database.snapshot().unwrap().query("r(\"a\", _)").unwrap().len(), 1);
    database.compact().unwrap();
    database.extend("more", ".decl other()").unwrap();
    let changes = update(&database, Inputs::new(), Inputs::new().rows("e", [("a", "c"), ("b", "c")])).unwrap();
    assert_eq!(sorted::<(String, String)>(&changes.inserted()[0]), [("a".into(), "c".into())]);
}

#[test]
fn a_proof_shows_negations_aggregates_and_groups() {
    let rules = ".decl e(x: number, y: symbol) e(1, \"a\"). e(1, \"b\").
        .decl c, top(x: number, n: number)
        c(x, count()) :- e(x, y).
        top(x, n) :- c(x, n), !e(n, _), n = count : e(_, _), c(x, _).";
    let proof = stored(rules, Inputs::new()).0.snapshot().unwrap().why("top(1, _)").unwrap();
    let mut steps =
        Vec::from_iter(proof.steps().iter().map(|step| format!("{} {} {}", step.depth(), step.kind(), step.text())));
    steps.sort();
    let expected = "0 derived top(1, 2);1 absent !e(2, _);1 aggregate count = 2;1 group c(1, 2);1 repeated c(1, 2);\
        2 item item;2 item item;3 input e(1, \"a\");3 input e(1, \"b\")";
    assert_eq!(steps.join(";"), expected);
}

#[test]
fn a_deep_proof_needs_no_deep_stack() {
    let rules = ".decl n(x: number) n(0). n(x + 1) :- n(x), x < 1500.";
    let proof = stored(rules, Inputs::new()).0.snapshot().unwrap().why("n(1500)").unwrap();
    assert_eq!((proof.steps()[1500].depth(), proof.steps()[1500].kind()), (1500, StepKind::Input));
    assert!(proof.to_json().ends_with(&"]}".repeat(1501)) && proof.to_string().ends_with("[1500] n(0)  input"));
}

#[test]
fn a_sandbox_is_stored_with_its_program() {
    let folder = tempfile::tempdir().unwrap();
    let confined = draupnir::Program::parse_with("rules.dl", CLOSURE, &Settings::new().sandbox(true)).unwrap();
    Database::create(&folder, &confined, edges([(1, 2)]), &small()).unwrap();
    let database = Database::open(&folder, &small()).unwrap();
    fails(database.extend("more", ".input edge(filename=\"../edge.facts\")"), ErrorKind::Denied, &["cannot read"]);
    assert_eq!(update(&database, Inputs::new(), edges([(2, 3)])).unwrap().inserted()[0].len(), 2);
}

#[test]
fn the_progress_of_a_query_quotes_the_query() {
    let (database, _, _folder) = stored(CLOSURE, edges([(1, 2)]));
    let (interrupt, seen) = (Interrupt::new(), Arc::new(Mutex::new(String::new())));
    let options = small().interrupt(interrupt.clone()).progress({
        let seen = seen.clone();
        move |progress| {
            if let Some((rule, _)) = progress.rule() {
                *seen.lock().unwrap() = rule.to_owned();
                interrupt.trigger();
            }
        }
    });
    let endless = "x = range(0, 1000000000000000), x * x = 2";
    fails(database.with_options(&options).snapshot().unwrap().query(endless), ErrorKind::Interrupted, &[]);
    assert!(seen.lock().unwrap().contains("x * x = 2"), "{seen:?}");
}
