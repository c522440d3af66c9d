//! Finds C functions in shared libraries. The libraries are opened when one of their functors is first called.

use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};

use super::Linkage;
use super::signature::Address;

/// A function of a library. It is valid as long as the [`Libraries`] live.
pub(super) struct Found {
    pub address: Address,
    /// Whether the library uses the runtime of C++, and so may throw.
    #[cfg_attr(not(feature = "stateful"), allow(dead_code, reason = "only the shim can catch an exception"))]
    pub may_throw: bool,
    /// The word size that the library was compiled for, if Draupnir's headers have left one in it.
    pub bits: Option<u32>,
}

/// The shared libraries of one run.
#[derive(Default)]
pub(super) struct Libraries {
    /// The library for each name, or else why it could not be opened.
    opened: OnceLock<Vec<Result<Library, String>>>,
}

impl Libraries {
    /// A function, or else why no library has it.
    pub fn find(&self, name: &str, linkage: &Linkage) -> Result<Found, String> {
        if linkage.libraries.is_empty() {
            return Err("no library is named".into());
        }
        let libraries = self.opened.get_or_init(|| open_all(linkage));
        let found = |library: &Library| {
            let address = symbol(library, name)?;
            let sizes =
                [32, 64].into_iter().filter(|bits| symbol(library, &format!("draupnir_word_size_{bits}")).is_some());
            let bits = if let [only] = Vec::from_iter(sizes)[..] { Some(only) } else { None };
            Some(Found { address, may_throw: symbol(library, "__cxa_throw").is_some(), bits })
        };
        libraries.iter().flatten().find_map(found).ok_or_else(|| {
            let reason = |(library, opened): (&String, &Result<Library, String>)| {
                opened.as_ref().err().cloned().unwrap_or(format!("lib{library}.so does not have it"))
            };
            Vec::from_iter(linkage.libraries.iter().zip(libraries).map(reason)).join("; ")
        })
    }
}

/// What a library, or one that it depends on, defines under a name.
fn symbol(library: &Library, name: &str) -> Option<Address> {
    // SAFETY: the symbol is only taken as an address. Whoever calls it gives it its signature.
    unsafe { library.get::<Address>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// A library may use what another defines, in whichever order they are named. So a library that cannot be opened is
/// tried again as long as others have been opened since.
fn open_all(linkage: &Linkage) -> Vec<Result<Library, String>> {
    let mut opened: Vec<_> = linkage.libraries.iter().map(|name| open(name, linkage)).collect();
    let mut has_more = opened.iter().any(Result::is_ok);
    while std::mem::take(&mut has_more) {
        for (library, name) in opened.iter_mut().zip(&linkage.libraries).filter(|(library, _)| library.is_err()) {
            *library = open(name, linkage);
            has_more |= library.is_ok();
        }
    }
    opened
}

/// A library is sought in the folders, or with none in the working directory, and then where the system looks.
fn open(name: &str, linkage: &Linkage) -> Result<Library, String> {
    let file = PathBuf::from(format!("lib{name}.so"));
    let folders = if linkage.folders.is_empty() { &[".".into()] } else { &linkage.folders[..] };
    let path = folders.iter().map(|folder| PathBuf::from(".").join(folder).join(&file)).find(|path| path.exists());
    // A library that is alone keeps its symbols to itself, since other runs in the process may use the same names.
    let scope = if linkage.libraries.len() > 1 { RTLD_GLOBAL } else { RTLD_LOCAL };
    // SAFETY: opening a library runs its code, which whoever names it vouches for.
    unsafe { Library::open(Some(path.unwrap_or(file)), RTLD_LAZY | scope) }
        .map_err(|error| std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string))
}
