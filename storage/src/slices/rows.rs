//! One thread's slices: some [`Lanes`], and the sink that their finished keys go to.

use draupnir_cursors::{Batch, Error, Result, Sink, Word};

use super::Lanes;

/// As a sink it takes the rows that were derived from those it gave out.
pub struct SliceRows<'a> {
    lanes: Box<dyn Lanes>,
    sink: Box<dyn Sink + 'a>,
    overflowed: bool,
}

impl<'a> SliceRows<'a> {
    /// Finished keys go to `sink`.
    pub fn new(lanes: Box<dyn Lanes>, sink: Box<dyn Sink + 'a>) -> Self {
        Self { lanes, sink, overflowed: false }
    }

    /// See [`Lanes::admit`]. Once it has overflowed it takes any rows, and drops them.
    pub fn admit(&mut self, seeds: &[&[Word]]) -> Result<usize> {
        Ok(self.attempt(|lanes| lanes.admit(seeds))?.unwrap_or(seeds[0].len()))
    }

    /// See [`Lanes::pop`]. Once it has overflowed there are no rows.
    #[inline]
    pub fn pop(&mut self, batch: &mut Batch) -> Result<()> {
        if self.attempt(|lanes| lanes.pop(batch))?.is_none() {
            batch.len = 0;
        }
        Ok(())
    }

    /// See [`Lanes::retire`].
    pub fn retire(&mut self) -> Result<()> {
        if self.overflowed { self.lanes.salvage(self.sink.as_mut()) } else { self.lanes.retire(self.sink.as_mut()) }
    }

    /// Hands all keys so far to the backing.
    fn flush(&mut self) -> Result<()> {
        self.retire()?;
        if self.overflowed { Ok(()) } else { self.lanes.flush(self.sink.as_mut()) }
    }

    /// Whether a slice outgrew its memory and was given up. All later ones are too. What was handed over is sound.
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// What some work on the lanes gives, unless they have overflowed before it or do in it.
    #[inline]
    fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn Lanes) -> Result<T>) -> Result<Option<T>> {
        match (!self.overflowed).then(|| work(self.lanes.as_mut())) {
            Some(Err(Error::Stopped)) => {
                self.overflowed = true;
                Ok(None)
            }
            outcome => outcome.transpose(),
        }
    }
}

impl Sink for SliceRows<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.attempt(|lanes| lanes.push(columns, rows)).map(drop)
    }

    fn end_range(&mut self) -> Result<()> {
        self.flush()?;
        self.sink.end_range()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()?;
        self.sink.finish()
    }
}
