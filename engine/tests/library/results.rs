//! Reading results, whole and by key.

use std::collections::BTreeMap;

use draupnir::{ErrorKind, Inputs, Monitor};
use serde::Deserialize;

use crate::{CLOSURE, fails, output, program, rows, small, sorted};

#[test]
fn rows_take_the_type_that_is_asked_for() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Reordered {
        n: u8,
        name: String,
    }
    let rules = r#".decl r(name: symbol, x: float, n: number) .output r r("a", 0.5, 300). r("b", 1.5, 3)."#;
    let found = output(rules, Inputs::new(), &small().sorted(true));
    let mut read = found.rows::<Reordered>();
    fails(read.next().unwrap(), ErrorKind::Conversion, &["`r`", "`n`", "300"]);
    assert_eq!(read.map(Result::unwrap).collect::<Vec<_>>(), [Reordered { n: 3, name: "b".into() }]);
    fails(found.rows::<(String, f64)>().next().unwrap(), ErrorKind::Conversion, &["3 fields"]);
    fails(found.rows::<(i64, f64, i64)>().next().unwrap(), ErrorKind::Conversion, &["`name`"]);
    assert_eq!(found.columns().collect::<Vec<_>>(), ["name", "x", "n"]);
}

#[test]
fn a_relation_may_have_no_columns() {
    let results = program(".decl yes, no() .output yes, no yes().").eval(Inputs::new(), &small()).unwrap();
    let read = |name| rows::<()>(&results.relation(name).unwrap().lookup([0; 0]).unwrap()).len();
    assert_eq!((read("yes"), read("no")), (1, 0));
    fails(results.relation("yess"), ErrorKind::BadOption, &["did you mean `yes`"]);
}

#[test]
fn keys_are_found_in_any_column_even_if_it_was_renumbered() {
    let node = |n: i64| n * 1_000_003 - 77;
    let edges = (0..3000).filter(|n| n % 10 != 9).map(|n| (node(n), node(n + 1)));
    let path = output(CLOSURE, Inputs::new().rows("edge", edges), &small());
    let to = path.lookup(BTreeMap::from([("to", node(22))])).unwrap();
    assert_eq!(sorted::<(i64, i64)>(&to), [(node(20), node(22)), (node(21), node(22))]);
    assert_eq!(rows::<(i64, i64)>(&to.lookup(node(21)).unwrap()), [(node(21), node(22))]);
    assert_eq!(rows::<(i64, i64)>(&path.lookup(node(28)).unwrap()), [(node(28), node(29))]);
    let conflict = path.lookup(node(20)).unwrap().lookup(node(21)).unwrap();
    assert_eq!([conflict.len(), path.lookup(5).unwrap().len(), path.len()], [0, 0, 300 * 45]);
    fails(path.lookup("x"), ErrorKind::Conversion, &["`path`"]);
    fails(path.lookup((1, 2, 3)), ErrorKind::Conversion, &["2 columns"]);
    fails(path.lookup(BTreeMap::from([("t", 1)])), ErrorKind::Conversion, &["no column `t`"]);
}

#[test]
fn a_result_larger_than_the_budget_is_streamed() {
    let text = |n: usize| format!("{n:0>6}{}", "x".repeat(400));
    let count = 100_000;
    let monitor = Monitor::new();
    let inputs = Inputs::new().rows("r", (0..count).map(|n| (n * 7919 % count, text(n))));
    let found = output(".decl r(n: number, s: symbol) .output r", inputs, &small().monitor(monitor.clone()));
    assert!(monitor.progress().spilled() > 0);
    let is_right = |(n, s): &(usize, String)| s[..6].parse::<usize>().unwrap() * 7919 % count == *n && s.len() == 406;
    assert_eq!(found.rows().map(Result::unwrap).filter(is_right).count(), count);
    let by_text = |s: String| rows::<(usize, String)>(&found.lookup(BTreeMap::from([("s", s)])).unwrap());
    assert_eq!((by_text(text(1)), by_text(text(count))), (vec![(7919, text(1))], vec![]));
}

#[test]
fn one_result_feeds_another_run() {
    let path = output(CLOSURE, Inputs::new().rows("edge", (0..200).map(|n| (n, n + 1))), &small());
    let again = output(CLOSURE, Inputs::new().try_rows("edge", path.rows::<(i32, i32)>()), &small());
    assert_eq!((again.len(), sorted::<(i32, i32)>(&again)), (200 * 201 / 2, sorted(&path)));
}

#[test]
fn a_struct_is_filled_only_by_name() {
    #[derive(Debug, Deserialize)]
    #[expect(dead_code, reason = "no row may become one")]
    struct Misspelt {
        from: i64,
        too: Option<i64>,
    }
    let path = output(CLOSURE, Inputs::new().rows("edge", [(1, 2)]), &small());
    fails(path.rows::<Misspelt>().next().unwrap(), ErrorKind::Conversion, &["named `too`", r#""from", "to""#]);
}

/// It has no scratch files, so what is held for nothing exhausts it.
fn without_disk() -> draupnir::Options {
    small().max_disk(0)
}

#[test]
fn a_record_that_is_sought_in_vain_is_not_kept() {
    let rules = ".type P = [s: symbol, n: number] .decl r(p: P) .output r";
    let found = output(rules, Inputs::new().rows("r", [(("a", 1),), (("b", 2),)]), &without_disk());
    let count = |text: &str, n: usize| found.lookup(((text, n),)).unwrap().len();
    assert_eq!([count("a", 1), count("a", 2), count("c", 1)], [1, 0, 0]);
    assert_eq!((0..4000).map(|n| count(&format!("{n:0>10000}"), n)).sum::<u64>(), 0);
}

#[test]
fn iterators_that_are_left_early_hold_little() {
    let inputs = Inputs::new().rows("r", (0..10_000).map(|n| n.to_string()));
    let found = output(".decl r(s: symbol) .output r", inputs, &without_disk());
    let mut idle: Vec<_> = (0..2000).map(|_| found.rows::<String>()).collect();
    let first = rows::<String>(&found).swap_remove(0);
    assert!(idle.iter_mut().all(|rows| rows.next().unwrap().unwrap() == first));
    assert_eq!(idle.swap_remove(0).map(Result::unwrap).count(), 9999);
}
