//! Calls a plain C function, with the signature that the program declares for it.

use std::ffi::{CStr, c_char};

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::Kind;

use super::closure::{Call, NullPointer, TypedClosure};
use super::signature::{Address, CType, CValue, Guard, TypedAddress};

/// A C function with its declared types.
#[derive(Debug)]
pub(super) struct CFunction {
    function: TypedAddress,
    parameters: Vec<Kind>,
    result: Kind,
    /// Whether numbers have 32 bits.
    is_narrow: bool,
}

impl CFunction {
    /// # Safety
    ///
    /// As long as the result lives, `address` is that of a thread-safe function with this signature, which gives a
    /// symbol as a C string or as a null pointer.
    pub unsafe fn new(
        address: Address,
        parameters: &[Kind],
        result: Kind,
        is_narrow: bool,
        guard: Option<Guard>,
    ) -> Self {
        let c_type = |kind: &Kind| match (kind, is_narrow) {
            (Kind::Symbol, _) => CType::Pointer,
            (Kind::Number, true) => CType::I32,
            (Kind::Number, false) => CType::I64,
            (Kind::Float, true) => CType::F32,
            (Kind::Float, false) => CType::F64,
            (Kind::Unsigned | Kind::Record, true) => CType::U32,
            (Kind::Unsigned | Kind::Record, false) => CType::U64,
        };
        let function =
            TypedAddress::new(address, &Vec::from_iter(parameters.iter().map(c_type)), c_type(&result), guard);
        Self { function, parameters: parameters.to_vec(), result, is_narrow }
    }

    /// `copy` takes the text of a symbol, with a zero after it.
    #[inline]
    fn argument(&self, kind: Kind, (word, text): (Word, &[u8]), copy: &mut Vec<u8>) -> CValue {
        let bits = match kind {
            Kind::Number => to_number(word) as u64,
            Kind::Float if self.is_narrow => (to_float(word) as f32).to_bits().into(),
            Kind::Float => to_float(word).to_bits(),
            Kind::Unsigned | Kind::Record => word,
            Kind::Symbol => {
                copy.clear();
                copy.extend_from_slice(text);
                copy.push(0);
                return CValue::of_pointer(copy.as_ptr());
            }
        };
        CValue::of_bits(bits, self.is_narrow)
    }

    /// Gives the word of a result, or appends a symbol to `text`.
    #[inline]
    fn result(&self, value: CValue, text: &mut Vec<u8>) -> Result<Word, NullPointer> {
        let bits = value.bits(self.is_narrow);
        Ok(match (self.result, self.is_narrow) {
            (Kind::Symbol, _) if value.pointer::<c_char>().is_null() => return Err(NullPointer),
            (Kind::Symbol, _) => {
                // SAFETY: the caller of `new` has vouched for the strings that the function gives.
                text.extend_from_slice(unsafe { CStr::from_ptr(value.pointer()) }.to_bytes());
                0
            }
            (Kind::Number, true) => from_number((bits as i32).into()),
            (Kind::Number, false) => from_number(bits as i64),
            (Kind::Float, true) => from_float(f32::from_bits(bits as u32).into()),
            (Kind::Float, false) => from_float(f64::from_bits(bits)),
            (Kind::Unsigned | Kind::Record, _) => bits,
        })
    }
}

impl TypedClosure for CFunction {
    fn caller(&self) -> Box<Call<'_>> {
        let mut slots = vec![CValue::ZERO; self.parameters.len()];
        let mut copies = vec![Vec::new(); self.parameters.len()];
        Box::new(move |arguments, text| {
            for (at, &kind) in self.parameters.iter().enumerate() {
                slots[at] = self.argument(kind, arguments[at], &mut copies[at]);
            }
            // SAFETY: each slot holds its parameter's type, and the caller of `new` has vouched for the function.
            let value = unsafe { self.function.call(&slots) }?;
            Ok(self.result(value, text)?)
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
        unsafe {
            CFunction::new(std::mem::transmute::<*const (), Address>(address), parameters, result, is_narrow, None)
        }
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
    fn as_many_integers_as_fit_in_registers_arrive_in_order() {
        extern "C" fn digits(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32) -> i32 {
            [a, b, c, d, e, f].into_iter().fold(0, |number, digit| 10 * number + digit)
        }
        let arguments = [-1, -2, -3, -4, -5, -6].map(|digit| (from_number(digit), &[][..]));
        let function = function(digits as *const (), &[Kind::Number; 6], Kind::Number, true);
        assert_eq!(function.caller()(&arguments, &mut Vec::new()).unwrap(), from_number(-123456));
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
