//! What `souffle -o` leaves: a shell script that has the whole program after it, and hands itself to this command.

use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{env, fs, io};

use draupnir::Program;

use crate::failure::{Failure, cannot};

/// The last line of the script.
const END: &str = "\n# The program follows.\n";

pub fn write(path: &Path, flags: &[String], program: &Program) -> Result<(), Failure> {
    let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let write = || {
        let own = quoted(&crate::SCRIPT.get().cloned().map_or_else(env::current_exe, Ok)?.display().to_string());
        let flags = flags.iter().map(|flag| quoted(flag)).collect::<Vec<_>>().join(" ");
        let start = format!("#!/bin/sh\ndraupnir={own}\n[ -x \"$draupnir\" ] || draupnir=draupnir\n");
        let script = format!("{start}exec \"$draupnir\" souffle {flags} --executable \"$0\" \"$@\"{END}");
        if let Some(older) = fs::metadata(path).ok().filter(fs::Metadata::is_file) {
            // The older file may be the program itself, or something that it includes.
            if older.len() > 0 && older.permissions().mode() & 0o111 == 0 {
                return Err(io::Error::other("a file that is no executable is there already"));
            }
            // The older file may be running, and a shell reads its script as it goes.
            fs::remove_file(path)?;
        }
        let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o777).open(path)?;
        file.write_all(&[script.as_bytes(), program.expanded_text()].concat())
    };
    write().map_err(cannot(format!("write {}", path.display())))
}

/// The program in a file that [`write`] has left, with blank lines in the place of the script.
pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let read = || {
        let mut text = fs::read(path)?;
        let end = text.windows(END.len()).position(|window| window == END.as_bytes());
        let end = end.ok_or_else(|| io::Error::other("it was not written by `souffle -o`"))? + END.len();
        text[..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        Ok(text)
    };
    read().map_err(cannot(format!("read {}", path.display())))
}
