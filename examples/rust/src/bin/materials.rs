//! Rolls up a bill of materials: what to buy for a product, and what that costs.
//!
//! `cargo run -p draupnir-examples --bin materials`

use draupnir::{Error, Inputs, Options, Program};
use serde::{Deserialize, Serialize};

const RULES: &str = r#"
.decl has(assembly: symbol, part: symbol, quantity: number)
.decl price(part: symbol, cents: number)
.input has, price

.decl inside(assembly: symbol, part: symbol)
inside(a, p) :- has(a, p, _).
inside(a, p) :- inside(a, b), has(b, p, _).

.decl circular(part: symbol)
.output circular
circular(p) :- inside(p, p).

// A part may be used in several places, and each counts. So a use carries the assemblies that lead to it.
.type Route = [via: symbol, above: Route]
.decl use(product: symbol, part: symbol, quantity: number, route: Route)
use(a, p, n, nil) :- has(a, p, n), !has(_, a, _).
use(a, p, n * m, [b, route]) :- use(a, b, n, route), has(b, p, m), !circular(b).

.decl needs(product: symbol, part: symbol, quantity: number)
needs(a, p, sum(n)) :- use(a, p, n, _route), !has(p, _, _).

.decl purchase(product: symbol, part: symbol, quantity: number, cents: number)
.output purchase
purchase(a, p, n, n * cents) :- needs(a, p, n), price(p, cents).

.decl unpriced(part: symbol)
.output unpriced
unpriced(p) :- needs(_, p, _), !price(p, _).
"#;

#[derive(Clone, Copy, Serialize)]
struct Line {
    assembly: &'static str,
    part: &'static str,
    quantity: u32,
}

#[derive(Deserialize)]
struct Purchase {
    part: String,
    quantity: u32,
    cents: u64,
}

const fn line(assembly: &'static str, quantity: u32, part: &'static str) -> Line {
    Line { assembly, part, quantity }
}

const BILL: [Line; 10] = [
    line("bicycle", 1, "frame"),
    line("bicycle", 2, "wheel"),
    line("bicycle", 2, "brake"),
    line("unicycle", 1, "wheel"),
    line("wheel", 36, "spoke"),
    line("wheel", 1, "rim"),
    line("wheel", 1, "hub"),
    line("hub", 2, "bolt"),
    line("brake", 2, "bolt"),
    line("brake", 2, "pad"),
];

const PRICES: [(&str, u32); 5] = [("frame", 21_000), ("spoke", 45), ("rim", 3_200), ("bolt", 30), ("pad", 410)];

/// The shopping list of a product, or what is wrong with the bill.
fn roll_up(bill: &[Line], product: &str) -> Result<Vec<String>, Error> {
    let inputs = Inputs::new().rows("has", bill).rows("price", PRICES);
    let results = Program::parse("materials.dl", RULES)?.eval(inputs, &Options::new())?;

    let mut lines = Vec::new();
    for (relation, fault) in [("circular", "contains itself"), ("unpriced", "has no price")] {
        for part in results.relation(relation)?.rows::<String>() {
            lines.push(format!("{} {fault}", part?));
        }
    }
    if !lines.is_empty() {
        lines.sort();
        return Ok(lines);
    }
    let mut purchases: Vec<Purchase> =
        results.relation("purchase")?.lookup(product)?.rows().collect::<Result<_, _>>()?;
    purchases.sort_by_key(|purchase| std::cmp::Reverse(purchase.cents));
    let money = |cents: u64| format!("{}.{:02}", cents / 100, cents % 100);
    lines.extend(purchases.iter().map(|it| format!("{} x {}: {}", it.quantity, it.part, money(it.cents))));
    lines.push(format!("one {product}: {}", money(purchases.iter().map(|it| it.cents).sum())));
    Ok(lines)
}

fn main() -> Result<(), Error> {
    roll_up(&BILL, "bicycle").map(|lines| println!("{}", lines.join("\n")))
}

#[test]
fn each_use_of_a_part_counts() -> Result<(), Error> {
    let parts = ["1 x frame: 210.00", "2 x rim: 64.00", "72 x spoke: 32.40", "4 x pad: 16.40", "8 x bolt: 2.40"];
    assert_eq!(roll_up(&BILL, "bicycle")?, [&parts[..], &["one bicycle: 325.20"]].concat());
    Ok(())
}

#[test]
fn a_faulty_bill_is_reported() -> Result<(), Error> {
    let bill = [&BILL[..], &[line("hub", 1, "wheel"), line("bicycle", 1, "bell")]].concat();
    assert_eq!(roll_up(&bill, "bicycle")?, ["bell has no price", "hub contains itself", "wheel contains itself"]);
    Ok(())
}
