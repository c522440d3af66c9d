//! `draupnir headers`: writes the C++ headers for `stateful` functors.

use std::path::Path;
use std::{fs, io};

use draupnir::FUNCTOR_HEADERS;

use crate::failure::{Failure, cannot};

/// Replaces only headers that Draupnir has written, since the folder may be one that holds Soufflé's own.
pub fn write(folder: &Path) -> Result<(), Failure> {
    const SIGNATURE: &str = "// Written by `draupnir headers`.\n";
    let headers = FUNCTOR_HEADERS.iter().map(|(name, text)| (folder.join(name), text));
    for (path, _) in headers.clone() {
        if fs::read(&path).is_ok_and(|older| !older.starts_with(SIGNATURE.as_bytes())) {
            return Err(cannot(format!("write {}", path.display()))(io::Error::other(
                "another header is there already",
            )));
        }
    }
    for (path, text) in headers {
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, [SIGNATURE, text].concat()));
        written.map_err(cannot(format!("write {}", path.display())))?;
    }
    Ok(())
}
