//! The cursor of a step, which is opened when the first row gets there. In a tiny round, most steps get none.

use std::ops::{Deref, DerefMut};

use draupnir_cursors::{Cursor, Result};

/// Opens the cursor at a place among those of the steps of an operator.
pub type CursorOpener<'a> = Box<dyn Fn(usize) -> Result<Box<dyn Cursor + 'a>> + 'a>;

/// It stands for its cursor once it is [open](Self::open).
pub(super) struct StepCursor<'a> {
    place: usize,
    cursor: Option<Box<dyn Cursor + 'a>>,
}

impl<'a> StepCursor<'a> {
    pub fn new(place: usize) -> Self {
        Self { place, cursor: None }
    }

    #[inline]
    pub fn open(&mut self, opener: &CursorOpener<'a>) -> Result<()> {
        if self.cursor.is_none() {
            self.cursor = Some(opener(self.place)?);
        }
        Ok(())
    }
}

impl<'a> Deref for StepCursor<'a> {
    type Target = dyn Cursor + 'a;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.cursor.as_deref().expect("a step opens its cursors first")
    }
}

impl DerefMut for StepCursor<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.cursor.as_deref_mut().expect("a step opens its cursors first")
    }
}
