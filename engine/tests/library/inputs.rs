//! Rows from iterators.

use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Rc;

use draupnir::{ErrorKind, Inputs};
use serde::{Deserialize, Serialize};

use crate::{CLOSURE, fails, output, program, rows, small, sorted};

const PEOPLE: &str = ".decl person(name: symbol, born: number) .output person";

#[test]
fn tuples_go_by_place_and_structs_and_maps_by_name() {
    #[derive(Serialize)]
    struct Person {
        unused: Option<f64>,
        born: u16,
        name: &'static str,
    }
    let (name, shared) = (String::from("borrowed"), Rc::new(2));
    let inputs = Inputs::new()
        .rows("person", [(&name, 1)])
        .rows("person", std::iter::once(()).map(move |()| ("not Send", *shared)))
        .rows("person", [Person { unused: None, born: 3, name: "struct" }])
        .rows("person", [BTreeMap::from([("born", "4"), ("name", "map")])]);
    let expected = [("borrowed", 1), ("map", 4), ("not Send", 2), ("struct", 3)].map(|(name, n)| (name.to_owned(), n));
    assert_eq!(sorted::<(String, i32)>(&output(PEOPLE, inputs, &small())), expected);
}

#[test]
fn records_and_branches_go_in_and_come_out() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct List {
        head: String,
        tail: Option<Box<List>>,
    }
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Dot,
        Circle(f64),
        Box { width: u32, label: String },
    }
    let rules = "
        .type List = [head: symbol, tail: List]
        .type Shape = Dot {} | Circle { r: float } | Box { width: unsigned, label: symbol }
        .decl r(n: number, list: List, shape: Shape) .output r";
    let list = |head: &str, tail: Option<List>| Some(List { head: head.into(), tail: tail.map(Box::new) });
    let given = [
        (1, None, Shape::Dot),
        (2, list("a, \"b\"]", list("nil", None)), Shape::Circle(0.1)),
        (3, list("", None), Shape::Box { width: 7, label: " )\n".into() }),
    ];
    let found = output(rules, Inputs::new().rows("r", &given), &small().sorted(true));
    assert_eq!(rows::<(i32, Option<List>, Shape)>(&found), given);
    assert_eq!(found.lookup(BTreeMap::from([("shape", &given[2].2)])).unwrap().len(), 1);
}

#[test]
fn rows_replace_the_file_and_add_to_one_that_the_caller_names() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("edge.facts"), "7\t8\n").unwrap();
    let (options, edges) = (small().fact_dir(folder.path()), || Inputs::new().rows("edge", [(1, 2)]));
    assert_eq!(sorted::<(u8, u8)>(&output(CLOSURE, Inputs::new(), &options)), [(7, 8)]);
    assert_eq!(sorted::<(u8, u8)>(&output(CLOSURE, edges(), &options)), [(1, 2)]);
    let written = folder.path().join("out.tsv");
    let options =
        options.input_file("edge", folder.path().join("edge.facts")).output_file("path", &written).sorted(true);
    assert_eq!(sorted::<(u8, u8)>(&output(CLOSURE, edges(), &options)), [(1, 2), (7, 8)]);
    assert_eq!(std::fs::read_to_string(written).unwrap(), "1\t2\n7\t8\n");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_bad_row_is_named() {
    let eval = |inputs| program(PEOPLE).eval(inputs, &small());
    let late = (0..30_000).map(|n| ("x", if n < 20_000 { n as f64 } else { 0.5 }));
    fails(eval(Inputs::new().rows("person", late)), ErrorKind::BadData, &["`person`", "row 20001", "0.5", "`born`"]);
    fails(eval(Inputs::new().rows("person", [("x", 1, 2)])), ErrorKind::BadData, &["row 1", "2 fields"]);
    fails(eval(Inputs::new().rows("person", [("x", None::<i8>)])), ErrorKind::BadData, &["null"]);
    fails(eval(Inputs::new().rows("person", [("x", u64::MAX)])), ErrorKind::BadData, &["18446744073709551615"]);
    fails(eval(Inputs::new().rows("persons", [1])), ErrorKind::BadOption, &["did you mean `person`"]);
    fails(program(CLOSURE).eval(Inputs::new(), &small()), ErrorKind::Io, &["the inputs have no rows for `edge`"]);
}

#[test]
fn the_error_of_an_iterator_is_the_source() {
    let born = ["1", "x"].map(|text| text.parse::<i64>().map(|born| ("a", born)));
    let error = fails(program(PEOPLE).eval(Inputs::new().try_rows("person", born), &small()), ErrorKind::BadData, &[]);
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
}

#[test]
fn a_relation_that_gets_no_rows_is_a_warning() {
    let warnings = |inputs| program(PEOPLE).eval(inputs, &small()).unwrap().report().warnings().len();
    assert_eq!((warnings(Inputs::new()), warnings(Inputs::new().rows("person", [("a", 1); 0]))), (1, 0));
}

#[test]
fn other_names_are_never_taken_in_order() {
    #[derive(Serialize)]
    struct Misspelt {
        name: &'static str,
        bron: u16,
    }
    let parts = ["no field is named `born`", r#""name", "bron""#];
    let eval = |rules, inputs| program(rules).eval(inputs, &small());
    let row = || Misspelt { name: "a", bron: 1 };
    fails(eval(PEOPLE, Inputs::new().rows("person", [row()])), ErrorKind::BadData, &parts);
    let map = BTreeMap::from([("a", "1"), ("b", "2")]);
    fails(eval(PEOPLE, Inputs::new().rows("person", [map])), ErrorKind::BadData, &["`name`", r#""a", "b""#]);
    let nested = ".type Person = [name: symbol, born: number] .decl r(p: Person) .output r";
    fails(eval(nested, Inputs::new().rows("r", [(row(),)])), ErrorKind::BadData, &parts);
}

#[test]
fn nan_is_no_symbol() {
    let outcome = program(PEOPLE).eval(Inputs::new().rows("person", [(f64::NAN, 1)]), &small());
    fails(outcome, ErrorKind::BadData, &["field 1 is null"]);
}

#[test]
fn a_deep_value_fits_a_small_stack_or_is_refused() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Link {
        next: Option<Box<Link>>,
    }
    let rules = program(".type Link = [next: Link] .decl r(link: Link) .output r");
    let chain = |depth: usize| (1..depth).fold(Link { next: None }, |it, _| Link { next: Some(Box::new(it)) });
    let work = move || {
        let results = rules.eval(Inputs::new().rows("r", [(chain(127),)]), &small()).unwrap();
        assert_eq!(rows::<(Link,)>(&results.relations()[0]), [(chain(127),)]);
        fails(rules.eval(Inputs::new().rows("r", [(chain(128),)]), &small()), ErrorKind::BadData, &["128 deep"]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn rows_that_an_unread_field_keeps_apart_do_not_merge_under_a_sum() {
    #[derive(Serialize)]
    struct Payment {
        id: u8,
        amount: u8,
    }
    let rules = ".decl pay(amount: number) .input pay .decl total(n: number) .output total total(sum(v)) :- pay(v).";
    let paid =
        |second: u8| Inputs::new().rows("pay", [Payment { id: 1, amount: 10 }, Payment { id: 2, amount: second }]);
    fails(program(rules).eval(paid(10), &small()), ErrorKind::BadData, &["`id`", "distinct=true"]);
    assert_eq!(rows::<i64>(&output(rules, paid(5), &small())), [15]);
    assert_eq!(
        rows::<i64>(&output(&rules.replace(".input pay", ".input pay(distinct=true)"), paid(10), &small())),
        [10]
    );

    let nested = ".type Sum = [amount: number] .decl pay(s: Sum) .decl n(n: number) .output n n(count()) :- pay(_s).";
    let records = Inputs::new().rows("pay", [1, 2].map(|id| (Payment { id, amount: 10 },)));
    fails(program(nested).eval(records, &small()), ErrorKind::BadData, &["`id`"]);
}

#[test]
fn no_number_loses_digits_on_the_way_in() {
    let (floats, numbers) = (program(".decl r(x: float) .output r"), program(".decl r(x: number) .output r"));
    fails(floats.eval(Inputs::new().rows("r", [(1_i64 << 53) + 1]), &small()), ErrorKind::BadData, &["more digits"]);
    fails(
        numbers.eval(Inputs::new().rows("r", [2_f64.powi(53)]), &small()),
        ErrorKind::BadData,
        &["may have been lost"],
    );
    assert_eq!(
        rows::<f64>(&output(".decl r(x: float) .output r", Inputs::new().rows("r", [1_i64 << 60]), &small())),
        [2_f64.powi(60)]
    );
}
