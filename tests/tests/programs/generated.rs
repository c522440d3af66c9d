//! Random programs.

use std::collections::BTreeSet;

use draupnir_tests::generator::{forms, generate};
use draupnir_tests::outcome::Outcome;
use draupnir_tests::reference;
use draupnir_tests::seeds::check_seeds;

/// The generator evaluates a program piece by piece, which must come to the same as evaluating it whole.
#[test]
fn programs_mean_what_their_pieces_do() {
    check_seeds(20, |seed| {
        let case = generate(seed);
        case.expected.difference(&reference::evaluate(&case.program, &case.files)?).map_or(Ok(()), Err)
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
