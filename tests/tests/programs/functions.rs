//! Random functions: as they are written, optimised, in the reference, and in a database.

use std::collections::BTreeSet;

use draupnir::{ExplainFormat, Options};
use draupnir_tests::generator::functions::{forms, generate, generate_loop};
use draupnir_tests::outcome::Outcome;
use draupnir_tests::random::Random;
use draupnir_tests::seeds::{check_seeds, seeds};
use parking_lot::Mutex;

use crate::engine::{BACKINGS, Settings, parse};
use crate::{generated, updates};

/// The engine with no optimiser, then as users get it, then with its paths for large data.
fn settings_for(seed: u64) -> Vec<Settings> {
    let random = Random::new(!seed);
    let forced = Settings {
        backing: random.pick(&BACKINGS),
        spill_everything: random.chance(60),
        miniature: random.chance(70),
        planner_seed: random.chance(40).then(|| random.word() % 1000),
        unoptimised: random.chance(25),
        kept: random.chance(30),
        ..Settings::plain(2)
    };
    vec![Settings { unoptimised: true, ..Settings::plain(1) }, Settings::plain(random.within(1..=2)), forced]
}

#[test]
fn functions_agree_with_the_reference() {
    generated::compare_all("functions", seeds(40), generate, settings_for);
}

#[test]
fn functions_follow_updates() {
    check_seeds(12, |seed| updates::check("functions", seed, generate(!seed), true));
}

#[test]
fn only_a_loop_whose_order_cannot_show_is_coalesced() {
    let folds = Mutex::new(Vec::new());
    check_seeds(100, |seed| {
        let case = generate_loop(seed);
        let options = Options::new().memory(1 << 30).fact_dir("no such folder");
        let plan = parse(&case.program, Settings::plain(1)).and_then(|it| it.explain(ExplainFormat::Text, &options));
        let plan = plan.map_err(|error| format!("{error}\n{}", case.program))?;
        let remarks = plan.split_once("\nFunctions\n").map_or("", |it| it.1);
        let is_coalesced = remarks.contains("so it is Coalesced");
        if case.is_plain_fold {
            folds.lock().push((!is_coalesced).then_some(seed));
        }
        match is_coalesced && case.depends_on_order {
            true => Err(format!("the order of the items shows, but\n{remarks}\n{}", case.program)),
            false => Ok(()),
        }
    });
    // Saturation is bounded, and a few loops never change a variable at all.
    let folds = folds.into_inner();
    let missed: Vec<u64> = folds.iter().flatten().copied().collect();
    println!("{} folds, missed {missed:?}", folds.len());
    assert!(missed.len() <= 1 + folds.len() / 10, "of {} folds, those of {missed:?} are not found", folds.len());
}

/// Two evaluators agree all too easily on what is empty, fails or is always the same.
#[test]
fn functions_have_every_form_and_loops_both_kinds() {
    let (mut seen, mut counts, mut failing) = (BTreeSet::new(), Vec::new(), 0);
    for case in (0..40).map(generate) {
        seen.extend(case.forms);
        match case.expected {
            Outcome::Finished(results) => {
                counts.extend(
                    results.outputs.values().map(|rows| BTreeSet::from_iter(rows.iter().map(|it| &it[2])).len()),
                );
            }
            Outcome::Failed(_) => failing += 1,
        }
    }
    let varied = counts.iter().filter(|&&count| count > 1).count();
    assert_eq!(seen, forms().collect());
    assert!(varied * 100 >= counts.len() * 60, "{varied} of {}", counts.len());
    assert!((1..=10).contains(&failing), "{failing}");

    let loops = Vec::from_iter((0..120).map(generate_loop));
    let (folds, others) = (loops.iter().filter(|it| it.is_plain_fold), loops.iter().filter(|it| it.depends_on_order));
    let counts = [folds.count(), others.count()];
    assert!(counts[0] >= 30 && counts[1] >= 20, "{counts:?}");
}
