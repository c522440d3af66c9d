//! A checked program as bytes.

use draupnir::{ErrorKind, Inputs, Program, Settings};

use crate::{fails, program, small, sorted};

fn numbers(program: &Program) -> Result<Vec<i64>, draupnir::Error> {
    Ok(sorted(program.eval(Inputs::new(), &small())?.relation("r")?))
}

#[cfg(feature = "functions")]
#[test]
fn functions_and_functors_run_under_this_build_and_another() {
    let settings = Settings::new().functor("next", |n: i64| n + 1);
    let rules = ".type Pair = [a: number, b: number] .functor next(number): number
        .fun sum_of(p: Pair): number { @next(p.a + p.b) }
        .decl n, r(x: number) .output r n(1). n(2).
        r(@sum_of([x, total])) :- n(x), total = sum y : n(y).";
    let image = Program::parse_with("rules.dl", rules, &settings).unwrap().image("one");
    for build in ["one", "other"] {
        assert_eq!(numbers(&Program::from_image(&image, build, &settings).unwrap()).unwrap(), [5, 6]);
    }
    fails(Program::from_image(&image, "one", &Settings::new().sandbox(true)), ErrorKind::Denied, &["`@next`"]);
}

#[test]
fn the_settings_of_the_reader_hold() {
    let image = program(".decl r(x: number) .output r\nr(9223372036854775807 + 1).").image("");
    let read = |settings| Program::from_image(&image, "", &settings).unwrap();
    fails(numbers(&read(Settings::new())), ErrorKind::Evaluation, &["rules.dl:2:3"]);
    assert_eq!(numbers(&read(Settings::new().souffle(true))).unwrap(), [i64::MIN]);

    let rules: String = (0..20_000).map(|n| format!("r({n}) :- r({}).\n", n + 1)).collect();
    let image = program(&format!(".decl r(x: number) .output r {rules}")).image("");
    let tight = Settings::new().memory(draupnir::MINIMUM_MEMORY);
    fails(Program::from_image(&image, "", &tight), ErrorKind::Budget, &["budget"]);
}

#[test]
fn damage_is_an_error() {
    let image = program(".decl r(x: number) .output r r(1).").image("");
    for at in 0..image.len() {
        let mut flipped = image.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped, &image[..at]] {
            fails(Program::from_image(damaged, "", &Settings::new()), ErrorKind::BadProgram, &["damaged"]);
        }
    }
}
