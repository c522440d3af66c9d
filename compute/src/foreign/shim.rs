//! Loads the C++ of `shim/shim.cpp`, which the build has left in this crate as the bytes of a shared library.
//!
//! It is loaded when a run first calls into a C++ library, and stays until the process ends.

use std::error::Error;
use std::ffi::c_void;
use std::io::Write;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::signature::Guard;

static NARROW: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim32"));
static WIDE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim64"));

/// The functions through which the tables reach the dictionary. Each takes `store` first.
#[repr(C)]
pub(super) struct Host {
    pub store: *mut c_void,
    pub contains: unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut bool) -> bool,
    pub encode: unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut i64) -> bool,
    pub pack: unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut i64) -> bool,
    pub decode: unsafe extern "C" fn(*mut c_void, i64, *mut *const u8, *mut usize) -> bool,
    pub unpack: unsafe extern "C" fn(*mut c_void, i64, usize, *mut *const u8) -> bool,
}

/// One C++ object, as itself, as a `SymbolTable` and as a `RecordTable`.
#[repr(C)]
pub(super) struct TablePointers {
    pub whole: *mut c_void,
    pub symbols: *mut c_void,
    pub records: *mut c_void,
}

/// The functions of the shim of one word size.
pub(super) struct Shim {
    pub guard: Guard,
    pub new_tables: unsafe extern "C" fn(*const Host) -> TablePointers,
    /// Frees what some tables have lent.
    pub forget: unsafe extern "C" fn(*mut c_void),
    pub delete_tables: unsafe extern "C" fn(*mut c_void),
    _library: Library,
}

impl Shim {
    /// The shim, or else why it cannot be loaded.
    pub fn get(is_narrow: bool) -> Result<&'static Self, String> {
        static LOADED: [OnceLock<Shim>; 2] = [const { OnceLock::new() }; 2];
        let loaded = &LOADED[usize::from(is_narrow)];
        if let Some(shim) = loaded.get() {
            return Ok(shim);
        }
        let shim = Self::load(if is_narrow { NARROW } else { WIDE })
            .map_err(|error| format!("the support for C++ cannot be loaded: {}", error.source().unwrap_or(&*error)))?;
        Ok(loaded.get_or_init(|| shim))
    }

    fn load(image: &[u8]) -> Result<Self, Box<dyn Error>> {
        let library = open_from_memory(image).or_else(|_| open_from_file(image))?;
        // SAFETY: each field has the type that `shim.cpp` gives the function, and the library stays open beside them.
        unsafe {
            Ok(Self {
                guard: *library.get(b"draupnir_guard")?,
                new_tables: *library.get(b"draupnir_new_tables")?,
                forget: *library.get(b"draupnir_forget")?,
                delete_tables: *library.get(b"draupnir_delete_tables")?,
                _library: library,
            })
        }
    }
}

fn open(path: &std::path::Path) -> Result<Library, Box<dyn Error>> {
    // SAFETY: the library is the shim, whose start-up only initialises the C++ runtime.
    Ok(unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?)
}

/// It needs no folder from which code may run.
#[cfg(target_os = "linux")]
fn open_from_memory(image: &[u8]) -> Result<Library, Box<dyn Error>> {
    use std::os::fd::{AsRawFd, IntoRawFd};
    let mut file = std::fs::File::from(rustix::fs::memfd_create("draupnir-shim", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(image)?;
    let library = open(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())?;
    // The loader knows a library by its path, so no other file may ever get this number.
    let _stays_open = file.into_raw_fd();
    Ok(library)
}

#[cfg(not(target_os = "linux"))]
fn open_from_memory(_: &[u8]) -> Result<Library, Box<dyn Error>> {
    Err(std::io::Error::from(std::io::ErrorKind::Unsupported).into())
}

fn open_from_file(image: &[u8]) -> Result<Library, Box<dyn Error>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(image)?;
    open(file.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_file_serves_where_memory_does_not() {
        // SAFETY: the symbol is only taken as an address.
        assert!(unsafe { open_from_file(WIDE).unwrap().get::<*const ()>(b"draupnir_guard") }.is_ok());
    }
}
