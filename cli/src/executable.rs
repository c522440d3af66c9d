//! What `souffle -o` leaves: a shell script that has the image of the program after it, and hands itself to this command.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use draupnir::{Program, Settings};

use crate::failure::{Failure, cannot};

/// The last line of the script.
const END: &str = "\n# The image of the program follows.\n";

/// The last line of a script from release 0.1.0, which the expanded text of the program follows.
const END_BEFORE_TEXT: &str = "\n# The program follows.\n";

fn own_path() -> io::Result<PathBuf> {
    crate::SCRIPT.get().cloned().map_or_else(env::current_exe, Ok)
}

/// Tells this build of the command from others, since installing one writes its file anew.
fn build() -> io::Result<String> {
    let path = own_path()?;
    let file = fs::metadata(&path)?;
    Ok(format!("{} {} {}.{}", path.display(), file.len(), file.mtime(), file.mtime_nsec()))
}

pub fn write(path: &Path, flags: &[String], program: &Program) -> Result<(), Failure> {
    let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let write = || {
        let own = own_path()?;
        let subcommand = if own.ends_with("souffle") { "" } else { " souffle" };
        let own = quoted(&own.display().to_string());
        let flags = flags.iter().map(|flag| quoted(flag)).collect::<Vec<_>>().join(" ");
        let start = format!("#!/bin/sh\nset -- {flags} --executable \"$0\" \"$@\"\n");
        let script = format!("{start}[ -x {own} ] && exec {own}{subcommand} \"$@\"\nexec draupnir souffle \"$@\"{END}");
        if let Some(older) = fs::metadata(path).ok().filter(fs::Metadata::is_file) {
            // The older file may be the program itself, or something that it includes.
            if older.len() > 0 && older.permissions().mode() & 0o111 == 0 {
                return Err(io::Error::other("a file that is no executable is there already"));
            }
            // The older file may be running, and a shell reads its script as it goes.
            fs::remove_file(path)?;
        }
        let mut file = fs::File::options().write(true).create(true).truncate(true).mode(0o777).open(path)?;
        file.write_all(&[script.as_bytes(), &program.image(&build()?)].concat())
    };
    write().map_err(cannot(format!("write {}", path.display())))
}

/// The program in a file that [`write`] has left.
pub fn read(path: &Path, settings: &Settings) -> Result<Program, Failure> {
    let unreadable = cannot(format!("read {}", path.display()));
    let mut bytes = fs::read(path).map_err(&unreadable)?;
    let end_at =
        |start: usize| [END, END_BEFORE_TEXT].into_iter().find(|end| bytes[start..].starts_with(end.as_bytes()));
    let found = (0..bytes.len()).find_map(|start| end_at(start).map(|end| (start + end.len(), end)));
    match found.ok_or_else(|| unreadable(io::Error::other("it was not written by `souffle -o`")))? {
        // A command whose file has just been replaced is like no other build.
        (rest, END) => Ok(Program::from_image(&bytes[rest..], &build().unwrap_or_default(), settings)?),
        (rest, _) => {
            bytes[..rest].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            Ok(Program::parse_with(&path.display().to_string(), bytes, settings)?)
        }
    }
}
