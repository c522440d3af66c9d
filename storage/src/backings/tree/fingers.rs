//! Finger search: where the latest seeks to a range have ended, so that a seek near one of them starts from there.

use std::ops::{Range, RangeInclusive};

use draupnir_cursors::{Packed, Probes, Word};
use smallvec::SmallVec;

/// How many groups a finger looks to each side before it searches them all. That is a cache line or two.
pub const REACH: usize = 16;

/// Probes take turns among a few keys, as among the classes of intervals, and each layer needs fingers of its own.
const FINGERS: usize = 8;

/// The groups of one key in one block, and a place among them.
pub struct Finger {
    pub layer: usize,
    /// A probe that has the key.
    pub probe: usize,
    pub block: usize,
    pub groups: Range<usize>,
    /// The words after the key in the first and the last of those groups.
    pub ends: [Word; 2],
    pub at: usize,
}

impl Finger {
    /// Whether no other block of the layer can have rows of the key in a range.
    #[inline]
    pub fn encloses(&self, range: &RangeInclusive<Word>) -> bool {
        self.ends[0] < *range.start() && *range.end() < self.ends[1]
    }

    /// Gives the groups in a range that it encloses. `column` is the one after the key.
    #[inline]
    pub fn move_to(&mut self, column: &Packed, range: &RangeInclusive<Word>) -> Range<usize> {
        let least = *range.start();
        let near = self.at.saturating_sub(REACH).max(self.groups.start)..(self.at + REACH).min(self.groups.end - 1);
        let is_near = column.get(near.start) < least && least <= column.get(near.end);
        self.at = column.partition_point(if is_near { near } else { self.groups.clone() }, |word| word < least);
        self.at..column.gallop(self.at..self.groups.end, |word| word <= *range.end())
    }
}

/// The fingers of one batch of probes, at most one for each layer and key.
#[derive(Default)]
pub struct Fingers {
    fingers: SmallVec<[Finger; FINGERS]>,
    /// The place of the next one to make room.
    oldest: usize,
}

impl Fingers {
    /// The finger in a layer for the key of a probe.
    #[inline]
    pub fn find(&mut self, layer: usize, probes: &Probes, probe: usize) -> Option<&mut Finger> {
        let has_key = |finger: &Finger| probes.keys.iter().all(|column| column[finger.probe] == column[probe]);
        self.fingers.iter_mut().find(|finger| finger.layer == layer && has_key(finger))
    }

    pub fn put(&mut self, finger: Finger, probes: &Probes) {
        if let Some(known) = self.find(finger.layer, probes, finger.probe) {
            *known = finger;
        } else if self.fingers.len() < FINGERS {
            self.fingers.push(finger);
        } else {
            self.fingers[self.oldest] = finger;
            self.oldest = (self.oldest + 1) % FINGERS;
        }
    }
}
