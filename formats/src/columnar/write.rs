//! Writes a file of columns from any number of threads.

use std::io;

use super::Container;
use crate::Layout;

/// Takes the next bytes of the file.
pub(super) type Out<'a> = &'a mut dyn FnMut(&[u8]);

/// The writer of one format. It calls `out` under a lock of its own.
pub(super) trait Encoder: Send + Sync {
    fn write(&self, cells: &[u8], out: Out) -> io::Result<()>;

    fn finish(self: Box<Self>, out: Out) -> io::Result<()>;

    /// What it may hold until the next call of `write` has ended.
    fn bytes(&self) -> usize;
}

/// A file of Parquet or Arrow, while it is written.
pub struct ColumnWriter(Box<dyn Encoder>);

impl ColumnWriter {
    /// A call of [`Self::write`] holds this many times the size of its rows.
    pub const GROWTH: usize = 6;

    /// It tries to keep within `bytes`, and lets up to `threads` encode at once.
    pub fn new(container: Container, layout: &Layout, bytes: usize, threads: usize) -> io::Result<Self> {
        match container {
            #[cfg(feature = "parquet")]
            Container::Parquet => Ok(Self(Box::new(super::parquet::Writer::new(layout, bytes, threads)?))),
            #[cfg(feature = "arrow")]
            Container::Arrow | Container::ArrowStream => {
                Ok(Self(Box::new(super::ipc::Writer::new(layout, container)?)))
            }
            #[cfg(not(feature = "parquet"))]
            _ => Err(crate::error::lacks_feature(container.feature())),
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
