//! The values that one call makes. They enter the dictionary only if they leave the call.
//!
//! Such a value is a *handle*, a word that no id is. The garbage is found by marking and sweeping. Any word that looks like
//! a handle is taken for one, which can only keep too much. All of it is paid for from the budget before it is allocated.

use std::collections::BTreeMap;
use std::rc::Rc;

use draupnir_cursors::{Error, Result, Word};
use draupnir_storage::{Budget, Reservation};
use smallvec::SmallVec;

use super::admission::{Admission, Claim};
use super::halt::{Halt, Served};
use super::rows::RowReader;
use crate::scalar::ExactSum;

/// Set in each handle, and in no id.
pub(super) const HANDLE_BIT: Word = 1 << 62;

/// The upper half of a handle. The lower is a place among the objects.
const HANDLE: Word = HANDLE_BIT | 0x0d5a_3c96 << 32;

/// The least that is allocated between two collections, and the step in which memory is reserved. It stays in a
/// second-level cache.
const STEP_BYTES: usize = 128 << 10;

/// What `malloc` and a count of references add to an allocation.
const OVERHEAD: usize = 32;

/// What an entry takes in a B-tree whose nodes are half full.
pub(super) const ENTRY_BYTES: usize = 2 * size_of::<(SortKey, [Word; 2])>() + 8;

/// A value as bytes in the order of the values.
pub(super) type SortKey = SmallVec<[u8; 16]>;

pub(super) enum Object {
    Free,
    Text(Rc<[u8]>),
    Record(u32, Rc<[Word]>),
    Vector(Vec<Word>),
    /// Each key with its value.
    Dictionary(BTreeMap<SortKey, [Word; 2]>),
    Sum(Box<ExactSum>),
    Reader(Box<RowReader>),
}

pub(super) struct Heap<'a> {
    objects: Vec<Object>,
    free: Vec<u32>,
    /// The bytes of the objects that the last collection left, and of all since.
    bytes: usize,
    /// A collection is due when `bytes` passes this.
    next: usize,
    /// The most that one call may hold: half of the budget.
    most: usize,
    memory: Reservation,
    /// Covers all of `memory` but its first step.
    claim: Claim<'a>,
}

pub(super) fn is_handle(word: Word) -> bool {
    word >> 32 == HANDLE >> 32
}

impl Object {
    fn bytes(&self) -> usize {
        OVERHEAD
            + match self {
                Object::Free => return 0,
                Object::Text(text) => text.len(),
                Object::Record(_, fields) => size_of_val(&**fields),
                Object::Vector(elements) => size_of::<Word>() * elements.capacity(),
                Object::Dictionary(entries) => 6 * ENTRY_BYTES + entries.keys().map(entry_bytes).sum::<usize>(),
                Object::Sum(_) => size_of::<ExactSum>(),
                Object::Reader(reader) => reader.bytes,
            }
    }
}

pub(super) fn entry_bytes(key: &SortKey) -> usize {
    ENTRY_BYTES + if key.spilled() { OVERHEAD + key.capacity() } else { 0 }
}

impl<'a> Heap<'a> {
    pub fn new(budget: &'a Budget, admission: &'a Admission) -> Result<Self> {
        let memory = budget.reserve(0)?;
        let claim = Claim::new(admission, budget);
        let most = budget.limit() / 2;
        Ok(Self { objects: Vec::new(), free: Vec::new(), bytes: 0, next: STEP_BYTES, most, memory, claim })
    }

    pub fn most_bytes(&self) -> usize {
        self.most
    }

    /// What it means that memory was not granted.
    pub fn refusal(&self, error: Error) -> Halt {
        if let Error::Budget { wanted, .. } = error { Halt::Full(2 * self.most + wanted) } else { Halt::Error(error) }
    }

    #[inline]
    pub fn clear(&mut self) {
        if self.memory.bytes() > STEP_BYTES {
            self.objects = Vec::new();
            self.free = Vec::new();
            self.memory.shrink(self.memory.bytes() - STEP_BYTES);
            self.claim.release();
        }
        self.objects.clear();
        self.free.clear();
        self.bytes = 0;
        self.next = STEP_BYTES;
    }

    /// Pays for bytes that are about to be allocated.
    #[inline]
    pub fn pay(&mut self, bytes: usize) -> Served<()> {
        self.afford(bytes).map(|()| self.bytes += bytes)
    }

    /// Makes sure that bytes can be held for a moment.
    #[inline]
    pub fn afford(&mut self, bytes: usize) -> Served<()> {
        match self.bytes.saturating_add(bytes) {
            total if total <= self.memory.bytes() => Ok(()),
            total if total > self.most => Err(Halt::Full(total.saturating_mul(2))),
            total => self.reserve(total.next_multiple_of(STEP_BYTES)).map_err(|error| self.refusal(error)),
        }
    }

    #[cold]
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.claim.grow_to(bytes - STEP_BYTES)?;
        // With only its first step, the heap has nothing that would make `clear` give the claim back.
        self.memory.grow_to(bytes).inspect_err(|_| {
            if self.memory.bytes() <= STEP_BYTES {
                self.claim.release();
            }
        })
    }

    /// Takes an object. An object that may be large has been [afforded](Self::afford).
    pub fn add(&mut self, object: Object) -> Served {
        self.pay(object.bytes())?;
        if let Some(place) = self.free.pop() {
            self.objects[place as usize] = object;
            return Ok(HANDLE | Word::from(place));
        }
        if self.objects.len() == self.objects.capacity() {
            self.pay(Self::slot_bytes(self.objects.len().max(4)))?;
        }
        self.objects.push(object);
        u32::try_from(self.objects.len() - 1).map(|place| HANDLE | Word::from(place)).or(Err(Halt::Full(2 * self.most)))
    }

    pub fn add_text(&mut self, text: &[u8]) -> Served {
        self.afford(2 * text.len())?;
        self.add(Object::Text(text.into()))
    }

    pub fn push(&mut self, vector: Word, element: Word) -> Served<()> {
        let elements = self.vector(vector);
        if elements.len() == elements.capacity() {
            let old = elements.len();
            let more = 4 + old / 2;
            self.afford(size_of::<Word>() * (old + more))?;
            self.pay(size_of::<Word>() * more)?;
            self.vector(vector).reserve_exact(more);
        }
        self.vector(vector).push(element);
        Ok(())
    }

    /// The bytes of `count` slots for objects, with what a collection needs for them.
    fn slot_bytes(count: usize) -> usize {
        count * (size_of::<Object>() + 12)
    }

    pub fn get(&self, handle: Word) -> &Object {
        &self.objects[handle as u32 as usize]
    }

    fn get_mut(&mut self, handle: Word) -> &mut Object {
        &mut self.objects[handle as u32 as usize]
    }

    pub fn vector(&mut self, handle: Word) -> &mut Vec<Word> {
        if let Object::Vector(elements) = self.get_mut(handle) { elements } else { unreachable!("it is typed as one") }
    }

    /// The elements of a vector, for use where nothing may panic. A word that is no vector's handle has none.
    #[inline]
    pub fn elements(&mut self, handle: Word) -> &mut [Word] {
        let Some(Object::Vector(elements)) = self.objects.get_mut(handle as u32 as usize) else { return &mut [] };
        elements
    }

    pub fn dictionary(&mut self, handle: Word) -> &mut BTreeMap<SortKey, [Word; 2]> {
        if let Object::Dictionary(entries) = self.get_mut(handle) {
            entries
        } else {
            unreachable!("it is typed as one")
        }
    }

    pub fn sum(&mut self, handle: Word) -> &mut ExactSum {
        if let Object::Sum(sum) = self.get_mut(handle) { sum } else { unreachable!("it was made as one") }
    }

    pub fn reader(&mut self, handle: Word) -> &mut RowReader {
        if let Object::Reader(reader) = self.get_mut(handle) { reader } else { unreachable!("it was made as one") }
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.bytes > self.next
    }

    /// Frees what some words do not lead to.
    pub fn collect(&mut self, roots: impl Iterator<Item = Word>) {
        let mut is_live = vec![false; self.objects.len()];
        let mut waiting = Vec::new();
        let mut visits = 0;
        let mut mark = |word: Word, waiting: &mut Vec<u32>| {
            visits += 1;
            if is_handle(word) && is_live.get_mut(word as u32 as usize).is_some_and(|it| !std::mem::replace(it, true)) {
                waiting.push(word as u32);
            }
        };
        roots.for_each(|word| mark(word, &mut waiting));
        while let Some(place) = waiting.pop() {
            match &self.objects[place as usize] {
                Object::Record(_, fields) => fields.iter().for_each(|&word| mark(word, &mut waiting)),
                Object::Vector(elements) => elements.iter().for_each(|&word| mark(word, &mut waiting)),
                Object::Dictionary(entries) => entries.values().flatten().for_each(|&word| mark(word, &mut waiting)),
                _ => {}
            }
        }
        self.free.clear();
        for (place, object) in self.objects.iter_mut().enumerate().filter(|&(place, _)| !is_live[place]) {
            *object = Object::Free;
            self.free.push(place as u32);
        }
        let live: usize = self.objects.iter().map(Object::bytes).sum();
        self.bytes = live + Self::slot_bytes(self.objects.capacity());
        // A collection takes time for each word that it visits, so as much is allocated before the next.
        let room =
            live.max(size_of::<Word>() * (visits + self.objects.len())).min(self.most.saturating_sub(self.bytes) / 2);
        self.next = self.bytes + room.max(STEP_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_is_refused_keeps_no_other_waiting() {
        let budget = crate::fixtures::budget(8 << 20);
        let admission = Admission::new(&budget);
        let taken = budget.reserve(7 << 20).unwrap();
        let mut refused = Heap::new(&budget, &admission).unwrap();
        assert!(matches!(refused.afford(3 << 20), Err(Halt::Full(_))));
        drop(taken);
        // A call that had to wait for its turn would be stopped.
        let impatient = budget.attempt(std::time::Instant::now());
        let other = || Claim::new(&admission, &impatient).grow_to(3 << 20).is_ok();
        assert!(std::thread::scope(|scope| scope.spawn(other).join().unwrap()));
    }
}
