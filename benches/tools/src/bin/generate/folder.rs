//! A folder of `.facts` files that are being written.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::PathBuf;

/// The open files, by relation. There are few, so a list finds one as fast as a map would.
pub struct Folder {
    path: PathBuf,
    files: Vec<(&'static str, BufWriter<File>)>,
}

impl Folder {
    pub fn create(path: &str) -> Result<Self> {
        std::fs::create_dir_all(path)?;
        Ok(Self { path: path.into(), files: Vec::new() })
    }

    /// The file of `relation`. A set calls this for a relation that may get no row at a small scale.
    pub fn file(&mut self, relation: &'static str) -> Result<&mut BufWriter<File>> {
        let place = self.files.iter().position(|(name, _)| *name == relation).unwrap_or(self.files.len());
        if place == self.files.len() {
            let file = File::create(self.path.join(format!("{relation}.facts")))?;
            self.files.push((relation, BufWriter::with_capacity(1 << 16, file)));
        }
        Ok(&mut self.files[place].1)
    }

    pub fn row(&mut self, relation: &'static str, fields: &[&dyn Display]) -> Result<()> {
        let file = self.file(relation)?;
        for (column, field) in fields.iter().enumerate() {
            write!(file, "{field}")?;
            file.write_all(if column + 1 == fields.len() { b"\n" } else { b"\t" })?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.files.iter_mut().try_for_each(|(_, file)| file.flush())
    }
}

/// Appends one row: `row!(folder, "edge", from, to)`.
macro_rules! row {
    ($folder:expr, $relation:expr, $($field:expr),+) => {
        $folder.row($relation, &[$(&$field),+])?
    };
}
pub(crate) use row;
