//! Arrow's batches, in and out.

use std::sync::Arc;

use draupnir::arrow_array::cast::AsArray;
use draupnir::arrow_array::types::Int64Type;
use draupnir::arrow_array::{ArrayRef, Int32Array, RecordBatch, RecordBatchReader, StringArray};
use draupnir::{ErrorKind, Inputs};

use crate::{fails, output, program, small};

const RULES: &str = ".decl r(n: number, s: symbol) .output r";

fn batch(numbers: impl Iterator<Item = Option<i32>> + Clone) -> RecordBatch {
    let texts = StringArray::from_iter_values(numbers.clone().map(|n| format!("s{}", n.unwrap_or(0) % 100)));
    let columns: [(_, ArrayRef); 2] = [("s", Arc::new(texts)), ("n", Arc::new(Int32Array::from_iter(numbers)))];
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn batches_are_matched_by_name_and_come_back_in_order() {
    let given = [batch((0..200_000).map(Some)), batch((0..0).map(Some)), batch((-5..10).map(Some))];
    let found = output(RULES, Inputs::new().batches("r", given.map(Ok)), &small().sorted(true));
    assert_eq!(found.batches().schema().fields().iter().map(|it| it.name()).collect::<Vec<_>>(), ["n", "s"]);
    let mut next = -5;
    for batch in found.batches().map(Result::unwrap) {
        for (n, s) in batch.column(0).as_primitive::<Int64Type>().iter().zip(batch.column(1).as_string::<i32>()) {
            assert_eq!((n, s), (Some(next), Some(&*format!("s{}", next % 100))));
            next += 1;
        }
    }
    assert_eq!(next, 200_000);
}

#[test]
fn the_first_null_is_reported() {
    let given = batch((0..400_000).map(|n| (n < 150_000).then_some(n)));
    let outcome = program(RULES).eval(Inputs::new().batches("r", [Ok(given)]), &small());
    fails(outcome, ErrorKind::BadData, &["row 150001", "null"]);
}

#[test]
fn other_names_are_taken_in_order_unless_some_match() {
    let eval = |names: [&str; 2]| {
        let columns = batch([Some(7)].into_iter()).columns().to_vec();
        let renamed = RecordBatch::try_from_iter(names.into_iter().zip(columns.into_iter().rev()));
        program(RULES).eval(Inputs::new().batches("r", [renamed]), &small())
    };
    assert_eq!(
        crate::rows::<(i64, String)>(&eval(["column_0", "column_1"]).unwrap().relations()[0]),
        [(7, "s7".into())]
    );
    assert!(eval(["a", "b"]).unwrap().report().warnings()[0].message().contains("order"));
    fails(eval(["n", "text"]), ErrorKind::BadData, &["no field is named `s`", r#""n", "text""#]);
    fails(eval(["0", "__index_level_0__"]), ErrorKind::BadData, &["only 1 of 2 fields"]);
}
