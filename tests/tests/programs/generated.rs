//! Random programs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use draupnir_tests::generator::{Case, forms, generate, generate_shortcuts, shortcuts};
use draupnir_tests::outcome::Outcome;
use draupnir_tests::random::Random;
use draupnir_tests::reference;
use draupnir_tests::seeds::{check_seeds, failures, seeds};

use crate::engine::{BACKINGS, Settings, Stage};
use crate::shrink::Mismatch;

/// About a minute on two cores.
const SEEDS: u64 = 150;

/// The engine as users get it, then its paths for large data, then each backing with the other settings at random.
fn settings_for(seed: u64) -> Vec<Settings> {
    let random = Random::new(!seed);
    let plain = Settings::plain(random.within(1..=4));
    let forced = BACKINGS.map(|backing| Settings {
        threads: random.pick(&[1, 2, 3, 4, 8]),
        backing,
        spill_everything: random.chance(40),
        miniature: random.chance(60),
        planner_seed: random.chance(60).then(|| random.word() % 1000),
        sorted: random.chance(40),
        in_components: random.chance(20),
        kept: random.chance(40),
        unoptimised: false,
    });
    [plain, Settings { miniature: true, ..Settings::plain(4) }].into_iter().chain(forced).collect()
}

fn compare(Case { program, files, expected, .. }: Case, settings: Vec<Settings>) -> Result<(), Box<Mismatch>> {
    let stage = Stage::new(&program, &files);
    let expected = stage.settled(expected);
    let differs = |settings| Some((settings, stage.check(settings, &expected).err()?));
    match settings.into_iter().find_map(differs) {
        Some((settings, difference)) => Err(Box::new(Mismatch { program, files, settings, difference })),
        None => Ok(()),
    }
}

/// On a mismatch it lists the seeds that fail, then shrinks the first and prints it whole.
pub fn compare_all(name: &str, seeds: Range<u64>, generate: fn(u64) -> Case, settings_for: fn(u64) -> Vec<Settings>) {
    let failures = failures(seeds, |seed| compare(generate(seed), settings_for(seed)));
    for (seed, mismatch) in &failures {
        println!("DRAUPNIR_SEEDS={seed} with {:?}\n{}\n", mismatch.settings, mismatch.difference);
    }
    if let Some((seed, mismatch)) = failures.into_iter().next() {
        let mismatch = mismatch.shrunk();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}"));
        mismatch.save(&folder).expect("the folder of the tests can be written");
        let Mismatch { program, settings, difference, .. } = mismatch;
        panic!("seed {seed}, shrunk and saved in {}, with {settings:?}\n\n{program}\n{difference}", folder.display());
    }
}

#[test]
fn the_engine_agrees_with_the_reference() {
    compare_all("seed", seeds(SEEDS), generate, settings_for);
}

#[test]
fn shortcuts_agree_with_the_reference() {
    compare_all("shortcut", seeds(SEEDS / 3), generate_shortcuts, settings_for);
}

#[test]
fn programs_have_the_form_of_every_shortcut() {
    let seen: BTreeSet<_> = (0..24).flat_map(|seed| generate_shortcuts(seed).forms).collect();
    assert_eq!(seen, shortcuts().collect());
}

/// The generator evaluates a program piece by piece, which must come to the same as evaluating it whole.
#[test]
fn programs_mean_what_their_pieces_do() {
    check_seeds(20, |seed| {
        let case = generate(seed);
        let whole = reference::evaluate(&case.program, &case.files)?;
        case.expected.with_open_rows_of(&whole).difference(&whole).map_or(Ok(()), Err)
    });
}

/// Two evaluators agree all too easily on empty relations.
#[test]
fn programs_have_every_form_and_their_outputs_have_rows() {
    let (mut seen, mut sizes, mut failing) = (BTreeSet::new(), Vec::new(), 0);
    for case in (0..60).map(generate) {
        seen.extend(case.forms);
        match case.expected {
            Outcome::Finished(results) => sizes.extend(results.outputs.values().map(BTreeSet::len)),
            Outcome::Failed(_) => failing += 1,
        }
    }
    let percent_with = |rows: usize| 100 * sizes.iter().filter(|&&size| size >= rows).count() / sizes.len();
    let shares = [1, 10, 100, 1000].map(percent_with);
    assert_eq!(seen, forms().collect());
    assert!(shares[0] >= 90 && shares[1] >= 55 && shares[2] >= 25 && shares[3] >= 3, "{shares:?}");
    assert!((1..=15).contains(&failing), "{failing}");
}
