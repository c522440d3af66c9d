//! Calls the machine code of a library with a signature that is known only at run time, and catches what it throws.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use libffi::middle::{Cif, Type};
use libffi::raw::{ffi_call, ffi_cif};
use smallvec::SmallVec;

/// The address of a C function of any signature.
pub(super) type Address = unsafe extern "C-unwind" fn();

/// Runs its first argument on its last. If that throws a C++ exception, it hands the message to its second argument.
pub(super) type Guard = unsafe extern "C" fn(
    unsafe extern "C-unwind" fn(*mut c_void),
    unsafe extern "C" fn(*mut c_void, *const c_char),
    *mut c_void,
);

/// On these processors an integer or a pointer takes one register whatever its type, and its unused bits are ignored.
const HAS_UNIFORM_REGISTERS: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// The registers for integer arguments on x86-64, which has fewer than AArch64.
const ARGUMENT_REGISTERS: usize = 6;

/// The type of an argument or a result in C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CType {
    I32,
    I64,
    U32,
    U64,
    F32,
    F64,
    Pointer,
}

impl CType {
    fn for_libffi(self) -> Type {
        match self {
            Self::I32 => Type::i32(),
            Self::I64 => Type::i64(),
            Self::U32 => Type::u32(),
            Self::U64 => Type::u64(),
            Self::F32 => Type::f32(),
            Self::F64 => Type::f64(),
            Self::Pointer => Type::pointer(),
        }
    }
}

/// An argument or a result, as C has it in memory. All its bytes are set.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) union CValue {
    narrow: u32,
    wide: u64,
    address: usize,
}

impl CValue {
    pub const ZERO: Self = Self { wide: 0 };

    /// A number of one word, from its bits.
    #[inline]
    pub fn of_bits(bits: u64, is_narrow: bool) -> Self {
        let mut value = Self { wide: bits };
        if is_narrow {
            value.narrow = bits as u32;
        }
        value
    }

    #[inline]
    pub fn of_pointer<T>(pointer: *const T) -> Self {
        let mut value = Self::ZERO;
        value.address = pointer.expose_provenance();
        value
    }

    /// The bits of a number of one word.
    #[inline]
    pub fn bits(self, is_narrow: bool) -> u64 {
        // SAFETY: all bytes are set, and any bytes are an integer.
        unsafe { if is_narrow { self.narrow.into() } else { self.wide } }
    }

    #[inline]
    pub fn pointer<T>(self) -> *const T {
        // SAFETY: all bytes are set, and any bytes are an integer.
        std::ptr::with_exposed_provenance(unsafe { self.address })
    }
}

/// A C++ exception that has left a function, with its message.
#[derive(Debug, thiserror::Error)]
#[error("it threw a C++ exception{}", .0.iter().map(|what| format!(": {what}")).collect::<String>())]
pub(super) struct Exception(Option<String>);

/// A function of a library, with its signature.
#[derive(Debug)]
pub(super) struct TypedAddress {
    address: Address,
    /// A function whose arguments and result are all in integer registers needs none.
    interface: Option<Cif>,
    /// A function that cannot throw needs none.
    guard: Option<Guard>,
}

// SAFETY: a `Cif` owns the types that it points to, and none of them belongs to a thread.
unsafe impl Send for TypedAddress {}
// SAFETY: a call only reads the `Cif`. The manual demands of the function itself that it is thread-safe.
unsafe impl Sync for TypedAddress {}

/// A call under a [`Guard`].
struct GuardedCall<'a> {
    function: &'a TypedAddress,
    arguments: &'a [CValue],
    outcome: Result<CValue, Exception>,
}

impl TypedAddress {
    pub fn new(address: Address, parameters: &[CType], result: CType, guard: Option<Guard>) -> Self {
        let has_floats = parameters.iter().chain([&result]).any(|it| matches!(it, CType::F32 | CType::F64));
        let is_direct = HAS_UNIFORM_REGISTERS && !has_floats && parameters.len() <= ARGUMENT_REGISTERS;
        let interface =
            (!is_direct).then(|| Cif::new(parameters.iter().map(|it| it.for_libffi()), result.for_libffi()));
        Self { address, interface, guard }
    }

    /// # Safety
    ///
    /// The address is still that of a function with the signature given to [`Self::new`], which may be called with these
    /// arguments from this thread.
    #[inline]
    pub unsafe fn call(&self, arguments: &[CValue]) -> Result<CValue, Exception> {
        unsafe extern "C-unwind" fn work(call: *mut c_void) {
            // SAFETY: the guard hands back the call that it was given, which the caller of `call` has vouched for.
            unsafe {
                let call = &mut *call.cast::<GuardedCall>();
                call.outcome = Ok(call.function.call_unguarded(call.arguments));
            }
        }
        unsafe extern "C" fn report(call: *mut c_void, what: *const c_char) {
            // SAFETY: the guard hands back the call that it was given, and lends a C string or a null pointer.
            unsafe {
                let what = (!what.is_null()).then(|| CStr::from_ptr(what).to_string_lossy().into_owned());
                (*call.cast::<GuardedCall>()).outcome = Err(Exception(what));
            }
        }
        let Some(guard) = self.guard else {
            // SAFETY: the caller vouches for the function and its arguments.
            return Ok(unsafe { self.call_unguarded(arguments) });
        };
        let mut call = GuardedCall { function: self, arguments, outcome: Ok(CValue::ZERO) };
        // SAFETY: both functions take a `GuardedCall`, and an exception only passes frames that allow unwinding.
        unsafe { guard(work, report, (&raw mut call).cast()) };
        call.outcome
    }

    /// # Safety
    ///
    /// As for [`Self::call`].
    #[inline]
    unsafe fn call_unguarded(&self, arguments: &[CValue]) -> CValue {
        macro_rules! direct {
            ($($argument:ident: $register:ty),*) => {{
                // SAFETY: the function takes so many integers or pointers and gives one, each in a whole register.
                unsafe {
                    let function = transmute::<Address, unsafe extern "C-unwind" fn($($register),*) -> u64>(self.address);
                    CValue { wide: function($($argument.wide),*) }
                }
            }};
        }
        match (&self.interface, arguments) {
            // SAFETY: the caller vouches for the function and its arguments.
            (Some(interface), _) => unsafe { call_through(interface, self.address, arguments) },
            (None, []) => direct!(),
            (None, [a]) => direct!(a: u64),
            (None, [a, b]) => direct!(a: u64, b: u64),
            (None, [a, b, c]) => direct!(a: u64, b: u64, c: u64),
            (None, [a, b, c, d]) => direct!(a: u64, b: u64, c: u64, d: u64),
            (None, [a, b, c, d, e]) => direct!(a: u64, b: u64, c: u64, d: u64, e: u64),
            (None, [a, b, c, d, e, f]) => direct!(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64),
            (None, _) => unreachable!("a function with more arguments has an interface"),
        }
    }
}

/// # Safety
///
/// `address` is that of a function with this interface, which may be called with these arguments.
unsafe fn call_through(interface: &Cif, address: Address, arguments: &[CValue]) -> CValue {
    type Unwinding = unsafe extern "C-unwind" fn(*mut ffi_cif, Address, *mut CValue, *mut *const CValue);
    let mut arguments: SmallVec<[*const CValue; 8]> = arguments.iter().map(std::ptr::from_ref).collect();
    let mut result = CValue::ZERO;
    // SAFETY: libffi lets exceptions pass, though its binding does not say so. Each argument holds the field of its type,
    // and `result` has room for any type.
    unsafe {
        let call = transmute::<*const (), Unwinding>(ffi_call as *const ());
        call(interface.as_raw_ptr(), address, &raw mut result, arguments.as_mut_ptr());
    }
    result
}
