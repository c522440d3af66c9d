//! Calls a C function through libffi, with the signature that the program declares for it.

use std::ffi::{CStr, c_char};

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::Kind;
use libffi::middle::{Arg, Cif, CodePtr, Ret, Type};
use smallvec::SmallVec;

use super::closure::{Call, NullPointer, TypedClosure};
use super::libraries::Address;

/// A C function with its signature.
#[derive(Debug)]
pub(super) struct CFunction {
    address: Address,
    signature: Cif,
    parameters: Vec<Kind>,
    result: Kind,
    /// Whether numbers have 32 bits.
    is_narrow: bool,
}

// SAFETY: a `Cif` owns the types that it points to, and none of them belongs to a thread.
unsafe impl Send for CFunction {}
// SAFETY: a call only reads the `Cif`. The manual demands of the function itself that it is thread-safe.
unsafe impl Sync for CFunction {}

/// An argument or a result, as C has it in memory.
#[derive(Clone, Copy)]
#[repr(C)]
union CValue {
    narrow: u32,
    wide: u64,
    text: *const c_char,
}

impl CFunction {
    /// # Safety
    ///
    /// As long as the result lives, `address` is that of a thread-safe function with this signature, which gives a
    /// symbol as a C string or as a null pointer.
    pub unsafe fn new(address: Address, parameters: &[Kind], result: Kind, is_narrow: bool) -> Self {
        let c_type = |kind: &Kind| match (kind, is_narrow) {
            (Kind::Symbol, _) => Type::pointer(),
            (Kind::Number, true) => Type::i32(),
            (Kind::Number, false) => Type::i64(),
            (Kind::Float, true) => Type::f32(),
            (Kind::Float, false) => Type::f64(),
            (Kind::Unsigned | Kind::Record, true) => Type::u32(),
            (Kind::Unsigned | Kind::Record, false) => Type::u64(),
        };
        let signature = Cif::new(parameters.iter().map(c_type), c_type(&result));
        Self { address, signature, parameters: parameters.to_vec(), result, is_narrow }
    }

    /// `copy` takes the text of a symbol, with a zero after it.
    fn argument(&self, kind: Kind, (word, text): (Word, &[u8]), copy: &mut Vec<u8>) -> CValue {
        let bits = match kind {
            Kind::Number => to_number(word) as u64,
            Kind::Float if self.is_narrow => (to_float(word) as f32).to_bits().into(),
            Kind::Float => to_float(word).to_bits(),
            Kind::Unsigned | Kind::Record => word,
            Kind::Symbol => {
                copy.clear();
                copy.extend(text.iter().chain(&[0]));
                return CValue { text: copy.as_ptr().cast() };
            }
        };
        if self.is_narrow { CValue { narrow: bits as u32 } } else { CValue { wide: bits } }
    }

    /// Gives the word of the result, or appends a symbol to `text`.
    fn call(&self, values: &[CValue], text: &mut Vec<u8>) -> Result<Word, NullPointer> {
        let arguments: SmallVec<[Arg; 8]> = values.iter().map(Arg::new).collect();
        let mut result = CValue { wide: 0 };
        // SAFETY: each value holds the field of its parameter's type, and `result` has room for any type, with all its
        // bytes set. The caller of `new` has vouched for the function and for the strings that it gives.
        unsafe {
            self.signature.call_return_into(CodePtr::from_fun(self.address), &arguments, Ret::new(&mut result));
            Ok(match (self.result, self.is_narrow) {
                (Kind::Symbol, _) if result.text.is_null() => return Err(NullPointer),
                (Kind::Symbol, _) => {
                    text.extend_from_slice(CStr::from_ptr(result.text).to_bytes());
                    0
                }
                (Kind::Number, true) => from_number((result.narrow as i32).into()),
                (Kind::Number, false) => from_number(result.wide as i64),
                (Kind::Float, true) => from_float(f32::from_bits(result.narrow).into()),
                (Kind::Float, false) => from_float(f64::from_bits(result.wide)),
                (Kind::Unsigned | Kind::Record, true) => result.narrow.into(),
                (Kind::Unsigned | Kind::Record, false) => result.wide,
            })
        }
    }
}

impl TypedClosure for CFunction {
    fn caller(&self) -> Box<Call<'_>> {
        let mut slots = vec![CValue { wide: 0 }; self.parameters.len()];
        let mut copies = vec![Vec::new(); self.parameters.len()];
        Box::new(move |arguments, text| {
            for (at, &kind) in self.parameters.iter().enumerate() {
                slots[at] = self.argument(kind, arguments[at], &mut copies[at]);
            }
            Ok(self.call(&slots, text)?)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::ffi::CString;
    use std::fmt::Display;

    use super::*;

    thread_local!(static SHOWN: RefCell<CString> = RefCell::default());

    type Text = *const c_char;

    /// Shows nine integers, nine floats and nine strings, which is more of each than the registers hold.
    #[rustfmt::skip]
    extern "C" fn show<I: Display, F: Display>(
        i0: I, f0: F, t0: Text, i1: I, f1: F, t1: Text, i2: I, f2: F, t2: Text,
        i3: I, f3: F, t3: Text, i4: I, f4: F, t4: Text, i5: I, f5: F, t5: Text,
        i6: I, f6: F, t6: Text, i7: I, f7: F, t7: Text, i8: I, f8: F, t8: Text,
    ) -> Text {
        let triples = [
            (i0, f0, t0), (i1, f1, t1), (i2, f2, t2), (i3, f3, t3), (i4, f4, t4),
            (i5, f5, t5), (i6, f6, t6), (i7, f7, t7), (i8, f8, t8),
        ];
        // SAFETY: each symbol comes as a C string.
        let shown = triples.map(|(i, f, t)| format!("{i} {f} {};", unsafe { CStr::from_ptr(t) }.to_str().unwrap()));
        SHOWN.set(CString::new(shown.concat()).unwrap());
        SHOWN.with_borrow(|shown| shown.as_ptr())
    }

    extern "C" fn identity<T>(value: T) -> T {
        value
    }

    extern "C" fn nothing() -> Text {
        std::ptr::null()
    }

    fn function(address: *const (), parameters: &[Kind], result: Kind, is_narrow: bool) -> CFunction {
        // SAFETY: each test names the signature of the function that it gives.
        unsafe { CFunction::new(std::mem::transmute::<*const (), Address>(address), parameters, result, is_narrow) }
    }

    #[test]
    fn mixed_arguments_arrive_in_order_at_both_word_sizes() {
        let wide = (show::<i64, f64> as *const (), false, -1i64 << 40);
        let narrow = (show::<i32, f32> as *const (), true, -1 << 20);
        for (address, is_narrow, step) in [wide, narrow] {
            let triples = (0..9).map(|at| (at * step + 1, at as f64 - 2.5, "é".repeat(at as usize)));
            let triples = Vec::from_iter(triples);
            let arguments = triples.iter().flat_map(|(number, float, text)| {
                [(from_number(*number), &[][..]), (from_float(*float), &[][..]), (0, text.as_bytes())]
            });
            let parameters = [Kind::Number, Kind::Float, Kind::Symbol].repeat(9);
            let mut shown = Vec::new();
            let function = function(address, &parameters, Kind::Symbol, is_narrow);
            function.caller()(&Vec::from_iter(arguments), &mut shown).unwrap();
            let expected: String =
                triples.iter().map(|(number, float, text)| format!("{number} {float} {text};")).collect();
            assert_eq!(String::from_utf8(shown).unwrap(), expected);
        }
    }

    #[test]
    fn each_type_of_result_comes_back() {
        let cases = [
            (identity::<i64> as *const (), Kind::Number, false, from_number(i64::MIN + 1)),
            (identity::<i32> as *const (), Kind::Number, true, from_number(-7)),
            (identity::<u64> as *const (), Kind::Unsigned, false, u64::MAX - 1),
            (identity::<u32> as *const (), Kind::Unsigned, true, u32::MAX.into()),
            (identity::<f64> as *const (), Kind::Float, false, from_float(0.1)),
            (identity::<f32> as *const (), Kind::Float, true, from_float(0.1f32.into())),
        ];
        for (address, kind, is_narrow, word) in cases {
            let function = function(address, &[kind], kind, is_narrow);
            assert_eq!(function.caller()(&[(word, &[])], &mut Vec::new()).unwrap(), word, "{kind} {is_narrow}");
        }
        let function = function(nothing as *const (), &[], Kind::Symbol, false);
        assert!(function.caller()(&[], &mut Vec::new()).unwrap_err().is::<NullPointer>());
    }
}
