//! Writes a file of columns from any number of threads.

use std::io;

use super::codec::{Container, FileEncoder};
use crate::Layout;

/// A file of Parquet or Arrow, while it is written.
pub struct ColumnWriter(Box<dyn FileEncoder>);

impl ColumnWriter {
    /// A call of [`Self::write`] holds this many times the size of its rows.
    pub const GROWTH: usize = 6;

    /// It tries to keep within `bytes`, and lets up to `threads` encode at once.
    pub fn new(container: Container, layout: &Layout, bytes: usize, threads: usize) -> io::Result<Self> {
        match container {
            #[cfg(feature = "parquet")]
            Container::Parquet => super::parquet::create(layout, bytes, threads).map(Self),
            #[cfg(feature = "arrow")]
            Container::Arrow | Container::ArrowStream => super::ipc::create(layout, container).map(Self),
            #[cfg(not(feature = "parquet"))]
            _ => Err(container.refusal()),
        }
    }

    /// Takes whole rows in the syntax [`Flat`](crate::Syntax::Flat), and gives `out` what is ready of the file.
    ///
    /// The rows of calls that do not overlap keep their order.
    pub fn write(&self, cells: &[u8], out: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.0.write(cells, out)
    }

    /// Gives `out` the rest of the file.
    pub fn finish(self, out: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        self.0.finish(out)
    }

    /// The memory that it needs now. That grows slowly, with the index at the end of the file.
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }
}
