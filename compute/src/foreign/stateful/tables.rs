//! The C++ tables of one call at a time, and the functions through which they reach their store.

use std::ffi::c_void;
use std::ptr::NonNull;

use draupnir_cursors::Result;

use super::store::Store;
use crate::dictionary::Dictionary;
use crate::foreign::closure::Cause;
use crate::foreign::shim::{Host, Shim, TablePointers};

/// What C++ holds for a text or a record beside its bytes: a node of a hash table, its buckets, and two allocations.
const COPY_OVERHEAD: usize = 112;

/// A `SymbolTable` and a `RecordTable`.
pub(super) struct Tables {
    shim: &'static Shim,
    object: TablePointers,
    /// It is owned here, but C++ has its address too, so it is no `Box`.
    store: NonNull<Store>,
}

// SAFETY: the object and the store are owned, and neither belongs to a thread.
unsafe impl Send for Tables {}

impl Tables {
    pub fn new(shim: &'static Shim, dictionary: &Dictionary, is_narrow: bool) -> Result<Self> {
        let store = NonNull::from(Box::leak(Box::new(Store::new(dictionary, is_narrow)?)));
        let host = Host { store: store.as_ptr().cast(), contains, encode, pack, decode, unpack };
        // SAFETY: the object copies `host`, whose functions take a `Store`, and that outlives the object.
        Ok(Self { shim, object: unsafe { (shim.new_tables)(&host) }, store })
    }

    /// The first two arguments of a functor. No borrow of the store may last while it runs.
    pub fn pointers(&self) -> [*const c_void; 2] {
        [self.object.symbols, self.object.records]
    }

    pub fn store(&mut self) -> &mut Store {
        // SAFETY: C++ reaches the store only while a functor runs.
        unsafe { self.store.as_mut() }
    }

    /// Frees what has been lent to earlier calls, and gives back all that the store has been charged for.
    pub fn forget(&mut self) {
        // SAFETY: the object is alive, and what it lends holds only until a functor returns.
        unsafe { (self.shim.forget)(self.object.whole) };
        self.store().release();
    }
}

impl Drop for Tables {
    fn drop(&mut self) {
        // SAFETY: both were made by `new`, and the object that points to the store goes first.
        unsafe {
            (self.shim.delete_tables)(self.object.whole);
            drop(Box::from_raw(self.store.as_ptr()));
        }
    }
}

/// Does some work for C++, and says whether it has succeeded. The store keeps the first failure of a call.
///
/// # Safety
///
/// `store` is that of a [`Host`] made by [`Tables::new`], whose object has locked it.
unsafe fn serve(store: *mut c_void, work: impl FnOnce(&mut Store) -> Result<(), Cause>) -> bool {
    // SAFETY: the caller has the store to itself.
    let store = unsafe { &mut *store.cast::<Store>() };
    let outcome = store.dictionary.check_interrupt().map_err(Cause::from).and_then(|()| work(store));
    outcome.map_err(|cause| _ = store.failure.get_or_insert(cause)).is_ok()
}

/// # Safety
///
/// Unless `count` is zero, so many bytes can be read at `start`.
unsafe fn lent<'a>(start: *const u8, count: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for the bytes.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

unsafe extern "C" fn contains(store: *mut c_void, text: *const u8, bytes: usize, found: *mut bool) -> bool {
    // SAFETY: the shim has locked the store, and lends the text and the place of the answer.
    unsafe { serve(store, |store| Ok(store.dictionary.find(lent(text, bytes)).map(|id| found.write(id.is_some()))?)) }
}

unsafe extern "C" fn encode(store: *mut c_void, text: *const u8, bytes: usize, id: *mut i64) -> bool {
    // SAFETY: the shim has locked the store, and lends the text and the place of the answer.
    unsafe { serve(store, |store| store.encode(lent(text, bytes)).map(|raw| id.write(raw))) }
}

unsafe extern "C" fn pack(store: *mut c_void, fields: *const u8, bytes: usize, id: *mut i64) -> bool {
    // SAFETY: the shim has locked the store, and lends the fields and the place of the answer.
    unsafe { serve(store, |store| store.pack_bytes(lent(fields, bytes)).map(|raw| id.write(raw))) }
}

unsafe extern "C" fn decode(store: *mut c_void, id: i64, text: *mut *const u8, bytes: *mut usize) -> bool {
    // SAFETY: the shim has locked the store and lends the places of the answer. It copies the text before it calls again.
    unsafe {
        serve(store, |store| {
            let found = store.decode(id)?;
            text.write(found.as_ptr());
            bytes.write(found.len());
            Ok(store.charge(*bytes + COPY_OVERHEAD)?)
        })
    }
}

unsafe extern "C" fn unpack(store: *mut c_void, id: i64, arity: usize, fields: *mut *const u8) -> bool {
    // SAFETY: the shim has locked the store and lends the place of the answer. It copies the fields before it calls again.
    unsafe {
        serve(store, |store| {
            let found = store.unpack_bytes(id, arity)?;
            let bytes = found.len();
            fields.write(found.as_ptr());
            Ok(store.charge(bytes + COPY_OVERHEAD)?)
        })
    }
}
