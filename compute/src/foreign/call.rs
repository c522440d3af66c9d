//! Calls a C function whose signature is known only when the program runs.
//!
//! Both supported calling conventions pass integers and floats in registers of their own, in order, and the rest in
//! eight-byte slots on the stack, which the caller removes. So one signature that fills all registers and enough slots
//! serves every function: each reads the part that it declares.

use std::ffi::{CStr, c_char};

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::{Kind, UserFunctor};

use super::Returned;

pub(super) const IS_SUPPORTED: bool =
    cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")));

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "aarch64") { 8 } else { 6 };
const FLOAT_REGISTERS: usize = 8;

/// Integer arguments past the registers are the slots of the stack, so this many hold any mix of as many parameters.
pub(super) const MOST_PARAMETERS: usize = 24;

pub(super) type Address = unsafe extern "C" fn();

/// The arguments of one call at a time.
pub(crate) struct Frame<'a> {
    address: Address,
    declared: &'a UserFunctor,
    is_narrow: bool,
    /// The text of each argument that is a symbol, with a zero after it.
    texts: Vec<Vec<u8>>,
}

/// Calls an address with all registers and slots, for a result of one type.
macro_rules! invoke {
    ($address:expr, $result:ty, $floats:ident[$($float:literal)*], $integers:ident[$($integer:literal)*]) => {
        std::mem::transmute::<Address, unsafe extern "C" fn($(invoke!(@as f64, $float),)* $(invoke!(@as u64, $integer)),*) -> $result>($address)(
            $($floats[$float],)* $($integers[$integer]),*
        )
    };
    ($address:expr, $result:ty, $floats:ident, $integers:ident) => {
        invoke!($address, $result, $floats[0 1 2 3 4 5 6 7], $integers[0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23])
    };
    (@as $type:ty, $_:literal) => { $type };
}

impl<'a> Frame<'a> {
    pub(super) fn new(address: Address, declared: &'a UserFunctor, is_narrow: bool) -> Self {
        Self { address, declared, is_narrow, texts: vec![Vec::new(); declared.parameters.len()] }
    }

    /// `word` gives each argument, and `text` the bytes of one that is a symbol.
    pub fn call<'t>(&mut self, word: impl Fn(usize) -> Word, text: impl Fn(Word) -> &'t [u8]) -> Returned<'_> {
        let (mut floats, mut integers) = ([0.0; FLOAT_REGISTERS], [0; MOST_PARAMETERS]);
        let (mut free_floats, mut free_integers, mut free_slots) =
            (0..FLOAT_REGISTERS, 0..INTEGER_REGISTERS, INTEGER_REGISTERS..MOST_PARAMETERS);
        for (at, (kind, copy)) in self.declared.parameters.iter().zip(&mut self.texts).enumerate() {
            let bits = match kind {
                Kind::Number => to_number(word(at)) as u64,
                Kind::Float if self.is_narrow => (to_float(word(at)) as f32).to_bits().into(),
                Kind::Float => to_float(word(at)).to_bits(),
                Kind::Unsigned | Kind::Record => word(at),
                Kind::Symbol => {
                    copy.clear();
                    copy.extend(text(word(at)).iter().chain(&[0]));
                    copy.as_ptr().expose_provenance() as u64
                }
            };
            match if *kind == Kind::Float { free_floats.next() } else { free_integers.next() } {
                Some(register) if *kind == Kind::Float => floats[register] = f64::from_bits(bits),
                register => register.or_else(|| free_slots.next()).into_iter().for_each(|place| integers[place] = bits),
            }
        }
        // SAFETY: the header says why the call fits any signature. That the function has the one that the program
        // declares, and gives a symbol as a C string, is the word of whoever names its library.
        unsafe {
            if self.declared.result == Kind::Float {
                let value = invoke!(self.address, f64, floats, integers);
                return Returned::Word(from_float(if self.is_narrow {
                    f32::from_bits(value.to_bits() as u32).into()
                } else {
                    value
                }));
            }
            let bits = invoke!(self.address, u64, floats, integers);
            match self.declared.result {
                Kind::Symbol if bits == 0 => Returned::Nothing,
                Kind::Symbol => Returned::Text(
                    CStr::from_ptr(std::ptr::with_exposed_provenance::<c_char>(bits as usize)).to_bytes(),
                ),
                Kind::Number => {
                    Returned::Word(from_number(if self.is_narrow { (bits as i32).into() } else { bits as i64 }))
                }
                _ => Returned::Word(if self.is_narrow { bits & u64::from(u32::MAX) } else { bits }),
            }
        }
    }
}
