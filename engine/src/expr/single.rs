//! The functors for one row at a time, with the messages of those that fail.

use draupnir_cursors::Word;
use draupnir_cursors::word::to_number;
use draupnir_datalog::WordSize;
use draupnir_datalog::program::{Functor, Kind};
use draupnir_formats::scalar::quote;

use super::faults::Faults;
use super::frame::Lane;
use super::{field_kind, narrow, numeric, text};

/// A functor from the first of two numeric kinds to the second.
pub(crate) fn apply(
    functor: Functor,
    [kind, result]: [Kind; 2],
    word_size: WordSize,
    operands: &[Word],
) -> Result<Word, String> {
    let (is_narrow, mut out, mut faults) = (word_size == WordSize::Bits32, [0], Faults::default());
    let &[left, right] = operands else {
        (if is_narrow { narrow::unary } else { numeric::unary })(
            functor,
            kind,
            result,
            Lane::All(operands[0]),
            &mut out,
        );
        return Ok(out[0]);
    };
    (if is_narrow { narrow::binary } else { numeric::binary })(
        functor,
        kind,
        [left, right].map(Lane::All),
        &mut out,
        &mut faults,
    );
    if faults.step_of(0).is_none() {
        return Ok(out[0]);
    }
    let cause = if right == numeric::zero_of(kind) { "division by zero" } else { "overflow" };
    let [left, right] =
        [left, right].map(|it| if kind == Kind::Number { to_number(it).to_string() } else { it.to_string() });
    Err(format!("{cause} in {left} {} {right}", functor.name(kind)))
}

/// The number that a string starts with.
pub(crate) fn convert(text: &[u8], kind: Kind, word_size: WordSize) -> Result<Word, String> {
    text::parse(text, kind, word_size)
        .map_err(|it| format!("cannot convert {}, which {}", quote(text), it.describe(field_kind(kind))))
}
