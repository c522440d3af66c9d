//! Picks the kernel of a functor on numbers, and words its failures.

use draupnir_cursors::Word;
use draupnir_cursors::word::to_number;
use draupnir_ir::{Functor, Kind, WordSize};

use super::faults::Faults;
use super::lane::Lane;
use super::refusal::Refusal;
use super::value::show_number;
use super::{checked, narrow, numeric};

/// What becomes of a value that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    /// It is a failure. Numbers have 64 bits.
    #[default]
    Checked,
    /// It wraps, or is rounded, as in Soufflé.
    Wrapping(WordSize),
}

impl Arithmetic {
    pub fn new(word_size: WordSize, is_checked: bool) -> Self {
        if is_checked { Self::Checked } else { Self::Wrapping(word_size) }
    }

    pub fn word_size(self) -> WordSize {
        if let Self::Wrapping(word_size) = self { word_size } else { WordSize::Bits64 }
    }

    /// A float as the word size holds it.
    #[inline]
    pub fn round(self, float: Word) -> Word {
        if self.word_size() == WordSize::Bits32 { narrow::round(float) } else { float }
    }

    pub fn unary(self, functor: Functor, kinds: [Kind; 2], values: Lane, out: &mut [Word], faults: &mut Faults) {
        match self {
            Self::Checked => checked::unary(functor, kinds, values, out, faults),
            Self::Wrapping(WordSize::Bits64) => numeric::unary(functor, kinds, values, out),
            Self::Wrapping(WordSize::Bits32) => narrow::unary(functor, kinds, values, out),
        }
    }

    pub fn binary(self, functor: Functor, kind: Kind, sides: [Lane; 2], out: &mut [Word], faults: &mut Faults) {
        match self {
            Self::Checked => checked::binary(functor, kind, sides, out, faults),
            Self::Wrapping(WordSize::Bits64) => numeric::binary(functor, kind, sides, out, faults),
            Self::Wrapping(WordSize::Bits32) => narrow::binary(functor, kind, sides, out, faults),
        }
    }

    /// Applies a functor from the first of two numeric kinds to the second, to the operands of one row.
    pub fn apply(self, functor: Functor, kinds: [Kind; 2], operands: &[Word]) -> Result<Word, Refusal> {
        let mut out = [0];
        let mut faults = Faults::default();
        match *operands {
            [left, right] => self.binary(functor, kinds[0], [left, right].map(Lane::All), &mut out, &mut faults),
            _ => self.unary(functor, kinds, Lane::All(operands[0]), &mut out, &mut faults),
        }
        if faults.step_of(0).is_none() { Ok(out[0]) } else { Err(refusal(functor, kinds, operands)) }
    }
}

/// Why a functor has failed for some operands.
fn refusal(functor: Functor, [kind, result]: [Kind; 2], operands: &[Word]) -> Refusal {
    let last = operands[operands.len() - 1];
    let name = functor.name(result);
    let written = match *operands {
        [left, right] => format!("{} {name} {}", show_number(left, kind), show_number(right, kind)),
        _ => format!("{name}({})", show_number(last, kind)),
    };
    let misfit =
        |advice: &str| Refusal::checked(format!("overflow in {written}, whose value is no `{result}`"), advice);
    match functor {
        Functor::Divide | Functor::Remainder if last == numeric::zero_of(kind) => {
            Refusal::new(format!("division by zero in {written}"))
        }
        Functor::Divide => Refusal::new(format!("overflow in {written}")),
        Functor::Power if to_number(last) < 0 => {
            Refusal::checked(format!("division by zero in {written}"), "0 has no negative power")
        }
        Functor::ShiftLeft | Functor::ShiftRight | Functor::ShiftRightUnsigned => Refusal::checked(
            format!("the count of a shift must be from 0 to 63 in {written}"),
            "`x bshl (n band 63)` takes the count modulo 64",
        ),
        Functor::Convert if result == Kind::Float => Refusal::checked(
            format!("{written} would lose digits, since a `float` has 53 bits"),
            "`to_float(x / 2048) * 2048.0` drops the low bits on purpose",
        ),
        Functor::Convert if kind == Kind::Float => misfit("a `float` is rounded towards zero, and must then fit"),
        Functor::Convert => misfit(&format!("`as(x, {result})` keeps the bits instead")),
        Functor::Unmerged => Refusal::checked(
            format!("a `_` merges rows in this aggregate, which would miss {} of them", to_number(last)),
            "for each row to count, give every `_` a name, such as `_id`;\n\
             for such rows to count once, put the atom in a rule of its own that leaves the column out",
        ),
        Functor::Total => Refusal::overflow("overflow in a sum, whose total does not fit a `number`".into()),
        _ => Refusal::overflow(format!("overflow in {written}")),
    }
}
