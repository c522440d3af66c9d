//! Replacing and removing the rules of a stored program.

use draupnir::{Database, ErrorKind, Inputs, Rule};

use crate::database::{edges, stored, update};
use crate::{CLOSURE, fails, small, sorted};

fn rule(database: &Database, at: usize) -> Rule {
    database.snapshot().unwrap().rules().unwrap().swap_remove(at)
}

fn numbers(database: &Database, query: &str) -> Vec<i64> {
    sorted(&database.snapshot().unwrap().query(query).unwrap())
}

fn places(database: &Database) -> Vec<String> {
    database.snapshot().unwrap().rules().unwrap().iter().map(|rule| rule.location().to_string()).collect()
}

#[test]
fn an_edit_is_stored_and_then_maintained() {
    let rules = format!("{CLOSURE}.decl far(y: number) far(y) :- path(1, y), !edge(1, y).");
    let (database, _, folder) = stored(&rules, edges([(1, 2), (2, 3), (3, 4)]));
    let before = database.snapshot().unwrap();
    database.replace_rule(&rule(&database, 1), "new", "path(x, z) :- edge(x, y), edge(y, z). // two").unwrap();
    assert_eq!((numbers(&database, "far(y)"), before.query("far(y)").unwrap().len()), (vec![3], 2));
    let database = Database::open(&folder, &small()).unwrap();
    assert_eq!(places(&database), ["rules.dl:4:1", "new:1:1", "rules.dl:6:22"]);
    update(&database, Inputs::new(), edges([(2, 9)])).unwrap();
    assert_eq!(numbers(&database, "far(y)"), [3, 9]);
    database.remove_rule(&rule(&database, 1)).unwrap();
    database.compact().unwrap();
    assert_eq!(places(&database), ["rules.dl:4:1", "rules.dl:6:22"]);
    assert_eq!(numbers(&database, "far(y)"), [0; 0]);
}

#[test]
fn an_edit_that_fails_changes_nothing() {
    let (database, _, _folder) = stored(CLOSURE, edges([(1, 2), (2, 3)]));
    let (first, second) = (rule(&database, 0), rule(&database, 1));
    for (text, kind, cause) in [
        ("path(x, y) :- edge(x, _).", ErrorKind::BadProgram, "new:1:9"),
        ("path(x, y) :- edge(x, y)", ErrorKind::BadProgram, "new:"),
        ("path(x, y) :- edge(x, y), !path(y, x).", ErrorKind::BadProgram, "negat"),
        (".input path", ErrorKind::BadProgram, "more than rules"),
        ("path(x, 1 / (y - 2)) :- edge(x, y).", ErrorKind::Evaluation, "division by zero"),
    ] {
        fails(database.replace_rule(&first, "new", text), kind, &[cause]);
    }
    assert_eq!(database.snapshot().unwrap().query("path(_, _)").unwrap().len(), 3);
    database.extend("more", ".decl other()").unwrap();
    database.remove_rule(&first).unwrap();
    fails(database.remove_rule(&first), ErrorKind::BadOption, &["rules.dl:4:1", "list the rules again"]);
    fails(database.remove_rule(&second), ErrorKind::BadOption, &["rules.dl:5:1"]);
}

#[test]
fn an_edit_reaches_macros_components_and_inlined_bodies() {
    let rules = "#define BOTH a(x) :- n(x), x > 1. b(x) :- n(x), big(x).
        .decl n, a, b(x: number) n(1). n(2). n(3). BOTH
        .decl big(x: number) inline big(x) :- x > 2.
        .comp C { .decl r(x: number) r(x) :- n(x). } .init i = C .init j = C";
    let (database, _, _folder) = stored(rules, Inputs::new());
    database.replace_rule(&rule(&database, 3), "new", "r(x) :- a(x).").unwrap();
    database.replace_rule(&rule(&database, 2), "new", "big(x) :- x > 1.").unwrap();
    database.replace_rule(&rule(&database, 0), "new", "a(x) :- n(x), x = 1. a(x) :- n(x), x = 3.").unwrap();
    assert_eq!(["b(x)", "i.r(x)", "j.r(x)"].map(|query| numbers(&database, query)), [[2, 3], [1, 3], [1, 3]]);
}

#[test]
fn a_removed_subsumption_gives_its_rows_back() {
    let (database, _, _folder) = stored(".decl n(x: number) n(1). n(2). n(x) <= n(y) :- x < y.", Inputs::new());
    assert_eq!(numbers(&database, "n(x)"), [2]);
    database.remove_rule(&rule(&database, 0)).unwrap();
    assert_eq!(numbers(&database, "n(x)"), [1, 2]);
}
