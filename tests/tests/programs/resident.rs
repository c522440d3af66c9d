//! An open database keeps its threads, its flow graphs and its compiled plans from one commit to the next.

use std::sync::Arc;

use draupnir::testing::{Counts, Tuning, tune};
use draupnir::{Database, Error, Inputs, Options, Program};
use parking_lot::Mutex;

/// It has a unit for each kind of maintenance, a function, and a symbol among the constants of a plan.
const RULES: &str = r#"
    .decl edge(from: number, to: number)
    .input edge
    .decl link, path(from: number, to: number)
    link(x, y) :- edge(x, y), !edge(y, x).
    path(x, y) :- link(x, y).
    path(x, z) :- path(x, y), link(y, z).
    .decl reached(node: number)
    reached(0).
    reached(y) :- reached(x), edge(x, y).
    .decl degree(node: number, links: number)
    degree(x, count()) :- edge(x, _).
    .decl first(node: number, next: number) choice-domain node
    first(x, y) :- edge(x, y).
    .fun shown(x: number): symbol { cat("n", to_string(x)) }
    .decl label(kind: symbol, text: symbol)
    label("node", @shown(x)) :- reached(x).
    .output path, degree, first, label"#;

fn open(folder: &tempfile::TempDir, counts: &Arc<Mutex<Counts>>) -> Result<Database, Error> {
    let edges = Inputs::new().rows("edge", (0..150).map(|node| (node, node + 1)));
    Database::create(folder, &Program::parse("rules.dl", RULES)?, edges, &Options::new())?;
    let tuning = Tuning { counts: Some(counts.clone()), never_recomputes: true, ..Tuning::default() };
    Database::open(folder, &tune(Options::new().threads(3), tuning))
}

/// Adds an edge to a new node and takes it away again, in a commit each.
fn add_and_remove(database: &Database, node: i64) -> Result<(), Error> {
    for adds in [true, false] {
        let mut transaction = database.transaction()?;
        let row = Inputs::new().rows("edge", [(3, node)]);
        if adds { transaction.insert(row) } else { transaction.delete(row) }?;
        let changes = transaction.commit()?;
        let changed = if adds { changes.inserted() } else { changes.deleted() };
        let sizes: Vec<_> = changed.iter().map(|relation| (relation.name(), relation.len())).collect();
        assert_eq!(sizes, [("path", 4), ("degree", 1), ("label", 1)]);
        let labels: Vec<(String, String)> = changed[2].rows().collect::<Result<_, _>>()?;
        assert_eq!(labels, [("node".into(), format!("n{node}"))]);
    }
    Ok(())
}

#[test]
fn a_warm_commit_of_one_row_starts_no_thread_and_compiles_and_plans_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let counts = Arc::default();
    let database = open(&folder, &counts).unwrap();
    add_and_remove(&database, 1000).unwrap();
    let cold = std::mem::take(&mut *counts.lock());
    assert_eq!(cold.threads, 3);
    assert!(cold.graphs > 0 && cold.plans > 0 && cold.operators > 0, "{cold:?}");
    (1001..1011).for_each(|node| add_and_remove(&database, node).unwrap());
    assert_eq!(*counts.lock(), Counts::default());
}

#[test]
fn plans_are_compiled_again_for_a_new_dictionary() {
    let folder = tempfile::tempdir().unwrap();
    let database = open(&folder, &Arc::default()).unwrap();
    add_and_remove(&database, 1000).unwrap();
    let other = Database::open(&folder, &Options::new()).unwrap();
    add_and_remove(&other, 1001).unwrap();
    add_and_remove(&database, 1002).unwrap();
    database.compact().unwrap();
    add_and_remove(&database, 1003).unwrap();
}
