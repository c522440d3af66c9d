//! What each columnar format implements, and what it is given.

use std::any::Any;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use draupnir_cursors as cursors;

use crate::format::abort::Abort;
use crate::{Consumer, Layout};

/// How the columns are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// Row groups of compressed pages.
    Parquet,
    /// Arrow's file format, which is also Feather. A reader takes its stream format too.
    Arrow,
    /// Arrow's stream format.
    ArrowStream,
}

impl Container {
    /// The refusal of a build that lacks the format.
    #[cfg(not(feature = "parquet"))]
    pub(super) fn refusal(self) -> io::Error {
        crate::error::lacks_feature(if self == Container::Parquet { "parquet" } else { "arrow" })
    }
}

/// What the reading of a file may take.
#[derive(Clone, Copy)]
pub struct ReadBudget<'a> {
    /// Is told that the file is about to hold this many bytes in all, besides those of the threads.
    pub hold: &'a (dyn Fn(usize) -> cursors::Result<()> + Sync),
    /// The most that the file or one thread could be given. What needs more is refused with the way out.
    pub most: usize,
    /// The memory budget under which this many bytes could be given.
    pub budget_for: &'a (dyn Fn(usize) -> cursors::Advice + Sync),
    /// The folder for the copy of a pipe, since both formats are read out of order.
    pub scratch: &'a Path,
}

impl ReadBudget<'_> {
    /// Refuses `what`, if it takes too many bytes.
    pub(super) fn check(&self, bytes: usize, what: &str, way_out: &str) -> Result<usize, Abort> {
        if bytes <= self.most { Ok(bytes) } else { Err(self.refusal(bytes, what, way_out)) }
    }

    /// Reserves so many bytes in all for the file, or refuses `what`.
    pub(super) fn reserve(&self, bytes: usize, what: &str, way_out: &str) -> Result<(), Abort> {
        Ok((self.hold)(self.check(bytes, what, way_out)?)?)
    }

    /// Says which budget would have room for `what`, which takes so many bytes.
    pub(super) fn refusal(&self, bytes: usize, what: &str, way_out: &str) -> Abort {
        let budget = (self.budget_for)(bytes);
        cursors::Error::Limit(format!("{what} needs a memory budget of {budget}; allow that, or {way_out}")).into()
    }
}

/// A file of one format, whose columns have been matched to those of a layout.
pub(super) trait FileDecoder: Sync {
    /// The layout, with the field that each column is read from.
    fn layout(&self) -> &Layout;

    /// How many threads can work on it, and about how many bytes each would hold.
    fn parallelism(&self) -> (usize, usize);

    /// Claims the next split and hands its rows over, at most `batch_rows` at a time. False if none is left.
    fn read_split(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Abort>;
}

/// Takes the next bytes of the file.
pub(super) type Out<'a> = &'a mut dyn FnMut(&[u8]);

/// The writer of one format. It calls `out` under a lock of its own.
pub(super) trait FileEncoder: Send + Sync {
    /// Takes whole rows in the syntax [`Flat`](crate::Syntax::Flat).
    fn write(&self, cells: &[u8], out: Out) -> io::Result<()>;

    fn finish(self: Box<Self>, out: Out) -> io::Result<()>;

    /// The memory that the encoder may hold until the next call of `write` has ended.
    fn bytes(&self) -> usize;
}

/// Turns a panic into an error, since the decoders of Arrow and Parquet assert some of what a damaged file breaks.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, Abort>) -> Result<T, Abort> {
    let message = |panic: Box<dyn Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Abort::damaged(text.unwrap_or("it cannot be decoded"))
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(message)?
}

/// Names the file in the error of a limit.
pub(super) fn naming(path: &Path, abort: Abort) -> Abort {
    let Abort::Consumer(cursors::Error::Limit(message)) = abort else { return abort };
    cursors::Error::Limit(format!("cannot read {}: {message}", path.display())).into()
}
