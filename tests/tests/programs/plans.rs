//! Golden plans, and what the flow model promises of them. `INSTA_UPDATE=always` accepts changed plans.

use draupnir::{ExplainFormat, Options, Program};
use serde_json::Value;

const TWO_RULES: &str = "
.decl r, s, t, q(x: number, y: number)
.input r, s, t
.output q
q(x, z) :- r(x, y), s(y, z).
q(x, z) :- t(x, y), q(y, z).";

const ONE_KEY: &str = "
.decl edge(from: number, to: number, weight: number)
.decl start, near, cheap(node: number)
.input edge
.output near, cheap
start(1). start(2).
near(y) :- start(x), edge(x, y, _).
near(y) :- near(x), edge(x, y, _).
cheap(y) :- start(x), edge(x, y, w), w < 10.
cheap(y) :- cheap(x), edge(x, y, w), w < 10.";

const WIDE_KEY: &str = "
.decl method(class: symbol, name: symbol, body: symbol)
.decl call(site: symbol, name: symbol)
.decl receiver(site: symbol, class: symbol)
.decl returns(body: symbol, class: symbol)
.input method, call, receiver, returns
.output receiver
receiver(b, d) :- receiver(s, c), call(s, n), method(c, n, b), returns(b, d).";

const CYCLE_AND_FOLDS: &str = "
.decl edge(from: number, to: number)
.decl triangle(a: number, b: number, c: number)
.decl degree, least(node: number, value: number)
.input edge
.output triangle, degree, least
triangle(a, b, c) :- edge(a, b), edge(b, c), edge(c, a).
degree(a, n) :- edge(a, _), n = count : { edge(a, _) }.
least(a, min(a)) :- edge(a, _).
least(b, min(v)) :- least(a, v), edge(a, b), !triangle(a, b, _).";

fn explain(program: &str, format: ExplainFormat) -> String {
    let options = Options::new().memory(1 << 30).fact_dir("no such folder");
    Program::parse("plan.dl", program.trim()).and_then(|program| program.explain(format, &options)).expect("a plan")
}

fn data_operators(program: &str, flow: &str) -> Vec<Value> {
    let plan: Value = serde_json::from_str(&explain(program, ExplainFormat::Json)).expect("JSON");
    let all = plan["data_operators"].as_array().expect("a list");
    all.iter().filter(|operator| operator["flow"] == flow).cloned().collect()
}

fn readers<'a>(operator: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    operator["readers"].as_array().expect("a list").iter().map(move |reader| &reader[field])
}

#[test]
fn plans_stay_as_they_are() {
    for (name, program) in [("two_rules", TWO_RULES), ("one_key", ONE_KEY), ("wide_key", WIDE_KEY)] {
        insta::assert_snapshot!(name, explain(program, ExplainFormat::Text));
    }
    insta::assert_snapshot!("cycle_and_folds", explain(CYCLE_AND_FOLDS, ExplainFormat::Text));
    insta::assert_snapshot!("two_rules_as_dot", explain(TWO_RULES, ExplainFormat::Dot));
}

#[test]
fn one_data_operator_deduplicates_and_serves_the_delta_and_the_output() {
    let [q] = &data_operators(TWO_RULES, "q")[..] else { panic!("q has several data operators") };
    assert_eq!(q["role"], "deduplicates");
    assert_eq!(readers(q, "rows").collect::<Vec<_>>(), ["delta", "all rows"]);
}

#[test]
fn rules_that_search_by_one_key_share_one_index() {
    let indexes: Vec<Value> = data_operators(ONE_KEY, "edge").into_iter().filter(|it| it["role"] == "index").collect();
    let [index] = &indexes[..] else { panic!("{indexes:?}") };
    assert!(readers(index, "properties").filter(|properties| properties[0] == "Clustered(from)").count() >= 2);
}

#[test]
fn each_backing_is_chosen() {
    let backings = |flow| data_operators(WIDE_KEY, flow).iter().map(|it| it["backing"].clone()).collect::<Vec<_>>();
    assert_eq!(backings("method")[0], "morsels");
    assert!(backings("method").contains(&"hash".into()));
    assert_eq!(backings("receiver")[0], "B-tree");
}
