//! The memory that a program may take while it is checked, lowered and run, which is called its *weight*.

use std::fmt;
use std::sync::Arc;

/// The memory that each byte of text takes: it is held as it was read, and as each of two steps puts it together.
pub const TEXT_WEIGHT: usize = 3;

/// The memory that a program may take.
#[derive(Clone)]
pub struct Room {
    /// The greatest weight that the program may have.
    pub bytes: usize,
    /// Gives the message for one that is heavier.
    pub refusal: Arc<dyn Fn(Weighed) -> String + Send + Sync>,
}

/// What is known of the weight of a program that is refused.
#[derive(Clone, Copy, Debug)]
pub enum Weighed {
    /// The weight of the whole program.
    Whole(usize),
    /// The weight of the part which was written out before the room was used up.
    Part(usize),
}

impl Room {
    /// The longest text that can be read and weighed.
    pub fn text_bytes(&self) -> usize {
        self.bytes / TEXT_WEIGHT
    }
}

impl fmt::Debug for Room {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Room({})", self.bytes)
    }
}

impl Weighed {
    /// The weight of a program, given that of its text. A quarter is added for what it may stand for besides.
    pub fn text(weight: usize) -> Self {
        Self::Whole(weight + weight / 4)
    }
}
