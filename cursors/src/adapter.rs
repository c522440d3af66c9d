//! Lets any backing stand behind any property.

use std::sync::Weak;

use crate::{Access, Backing, Batch, Cursor, Footprint, Gauge, Morsel, Property, Result, Sink, Version, Word};

/// Receives rows in one backing, and at each commit sorts, groups and coalesces its delta into a second one that has
/// the properties which the first lacks.
///
/// The choice of a backing therefore changes cost and never the result. It holds every row twice.
pub struct Adapter {
    arity: usize,
    receiver: Box<dyn Backing>,
    organised: Box<dyn Backing>,
}

impl Adapter {
    /// Both backings are empty. `receiver` may drop duplicates only if `organised` would.
    pub fn new(arity: usize, receiver: Box<dyn Backing>, organised: Box<dyn Backing>) -> Self {
        Self { arity, receiver, organised }
    }
}

impl Backing for Adapter {
    fn serves(&self, property: Property) -> bool {
        self.organised.serves(property)
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        self.receiver.sink()
    }

    fn commit(&mut self) -> Result<()> {
        self.receiver.commit()?;
        let mut sink = self.organised.sink()?;
        let mut forward = |batch: &mut Batch| sink.push(&batch.leading(self.arity), batch.len);
        let mut delta = self.receiver.cursor(Version::New, Access::Paged)?;
        delta.scan(Morsel::WHOLE, self.arity, &mut Batch::new(self.arity), &mut forward)?;
        sink.finish()?;
        self.organised.commit()
    }

    fn close(&mut self) -> Result<()> {
        self.organised.close()
    }

    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>> {
        self.organised.cursor(version, access)
    }

    fn rows(&self, version: Version) -> u64 {
        self.organised.rows(version)
    }

    fn footprint(&self, version: Version) -> Footprint {
        self.organised.footprint(version)
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        self.organised.gauge()
    }

    fn set_next_use(&self, distance: u32) {
        self.receiver.set_next_use(u32::MAX);
        self.organised.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        self.organised.sample(version, arity, size)
    }
}
