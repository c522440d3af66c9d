//! The items of a list that have spilled: a B+-tree in the scratch file, which grows at its right edge.
//!
//! A node is an array of *entries*. An entry is the place of a page or of a lower node, and then the words of the first
//! item there. All nodes but those of the right edge are full, so the path to an item follows from its index.
//!
//! The tree owns the places of its nodes and pages. It holds no memory, but its page group caches what is read.

use draupnir_cursors::Result;

use super::Described;
use crate::memory::page::Keeper;
use crate::memory::{Page, PageGroup, Pin};
use crate::scratch::{ScratchPlace, ScratchSpace};

/// The words of a place, and the length of what is there.
const PLACE_WORDS: usize = ScratchPlace::WORDS + 1;

/// The least that a disk reads at once.
const NODE_BYTES: usize = 4096;

/// A node is at most this fraction of the limit, since each input of a merge pins one.
const NODE_SHARE: usize = 256;

const LEAST_FAN_OUT: usize = 4;

/// The pages that are pinned for one write take about this fraction of the limit: half of what an eviction writes.
const WRITE_SHARE: usize = 64;

/// What a node says of a page or of a lower node.
#[derive(Clone, Copy)]
pub struct Entry<'a>(&'a [u64]);

impl<'a> Entry<'a> {
    fn place(self) -> ScratchPlace {
        ScratchPlace::from_words(self.0)
    }

    fn len(self) -> usize {
        self.0[ScratchPlace::WORDS] as usize
    }

    pub fn words(self) -> &'a [u64] {
        &self.0[PLACE_WORDS..]
    }
}

/// The node of the lowest level that a reader has used last, with the index of its first item.
pub type OpenNode = Option<(usize, Pin)>;

pub struct PageTree {
    group: PageGroup,
    root: Option<ScratchPlace>,
    /// The number of levels above the lowest.
    height: u32,
    len: usize,
    /// The pages before this one have been given away.
    start: usize,
    entry_words: usize,
    /// All nodes have this size, so that each fits the place of the one that it replaces.
    node_words: usize,
    fan_out: usize,
    /// The bytes of the pages that it has.
    bytes: usize,
}

/// Places with their lengths, which are freed on drop.
struct Places<'a> {
    scratch: &'a ScratchSpace,
    places: Vec<(ScratchPlace, usize)>,
}

impl Places<'_> {
    /// Keeps the places to which some pages were written.
    fn keep(&mut self, pages: &[&[u8]], places: Vec<ScratchPlace>) -> Vec<ScratchPlace> {
        self.places.extend(places.iter().zip(pages).map(|(&place, page)| (place, page.len())));
        places
    }
}

impl Drop for Places<'_> {
    fn drop(&mut self) {
        self.places.iter().for_each(|(place, len)| self.scratch.free(place, *len));
    }
}

impl PageTree {
    /// An empty tree for items like this one, in its page group.
    pub fn new(item: &impl Described) -> Self {
        let group = item.page().group();
        let budget = group.budget();
        let entry_words = PLACE_WORDS + item.words().len();
        let node_bytes = if budget.spills_everything() { 0 } else { NODE_BYTES.min(budget.limit() / NODE_SHARE) };
        let node_words = (node_bytes / size_of::<u64>()).max(LEAST_FAN_OUT * entry_words);
        let fan_out = node_words / entry_words;
        group.count_tree(true);
        Self { group, root: None, height: 0, len: 0, start: 0, entry_words, node_words, fan_out, bytes: 0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Takes over the pages of some items, which the caller must then drop. A failure changes nothing.
    pub fn append<T: Described>(&mut self, items: &[T]) -> Result<()> {
        let group = self.group.clone();
        let mut written = Places { scratch: &group.budget().pool.scratch, places: Vec::new() };
        let sole_place = |item: &T| item.page().sole_place().filter(|_| !item.is_shared());
        let taken: Vec<_> = items.iter().map(sole_place).collect();
        let others = items.iter().zip(&taken).filter(|(_, taken)| taken.is_none());
        let mut copies = self.copy(others.map(|(item, _)| item.page()), &mut written)?.into_iter();
        let mut entries = Vec::with_capacity(items.len() * self.entry_words);
        for (item, place) in items.iter().zip(taken.iter().filter_map(|taken| taken.or_else(|| copies.next()))) {
            entries.extend(place.to_words());
            entries.push(item.page().len() as u64);
            entries.extend_from_slice(&item.words());
        }

        let mut replaced = Vec::new();
        let mut height = self.height;
        let mut top = self.extend(self.root, height, self.len, &entries, &mut written, &mut replaced)?;
        while top.len() > self.entry_words {
            top = self.write_nodes(&top, &mut written)?;
            height += 1;
        }

        written.places.clear();
        replaced.into_iter().for_each(|node| self.free(node, self.node_bytes()));
        items.iter().zip(taken).filter(|(_, taken)| taken.is_some()).for_each(|(item, _)| item.page().give_up_place());
        let bytes = items.iter().map(|item| item.page().len()).sum();
        self.group.count_stored(bytes, true);
        self.bytes += bytes;
        self.root = Some(Entry(&top).place());
        self.height = height;
        self.len += items.len();
        Ok(())
    }

    /// Writes the bytes of some pages to new places.
    fn copy<'p>(&self, pages: impl Iterator<Item = &'p Page>, written: &mut Places) -> Result<Vec<ScratchPlace>> {
        let mut pages = pages.peekable();
        let mut places = Vec::new();
        while pages.peek().is_some() {
            let mut pins = Vec::new();
            let mut bytes = 0;
            while let Some(page) = pages.next_if(|_| bytes <= self.group.budget().limit() / WRITE_SHARE) {
                pins.push(page.pin()?);
                bytes += page.len();
            }
            let pages: Vec<_> = pins.iter().map(|pin| &pin[..]).collect();
            places.extend(written.keep(&pages, self.group.budget().pool.write(&pages)?));
        }
        Ok(places)
    }

    /// Writes a node of `len` items again with the entries of some more, and gives the entries of what replaces it.
    fn extend(
        &self,
        node: Option<ScratchPlace>,
        height: u32,
        len: usize,
        new: &[u64],
        written: &mut Places,
        replaced: &mut Vec<ScratchPlace>,
    ) -> Result<Vec<u64>> {
        let mut entries = node.map_or(Ok(Vec::new()), |node| self.read(node, height, len))?;
        replaced.extend(node);
        if height == 0 {
            entries.extend_from_slice(new);
        } else {
            let last = Entry(&entries.split_off(entries.len() - self.entry_words)).place();
            let in_last = (len - 1) % self.span(height) + 1;
            entries.extend(self.extend(Some(last), height - 1, in_last, new, written, replaced)?);
        }
        self.write_nodes(&entries, written)
    }

    /// Writes entries as nodes, and gives an entry for each node.
    fn write_nodes(&self, entries: &[u64], written: &mut Places) -> Result<Vec<u64>> {
        let mut above = Vec::new();
        for own in entries.chunks(self.fan_out * self.entry_words) {
            let mut node = own.to_vec();
            node.resize(self.node_words, 0);
            // A node is not compressed, so that reading it takes nothing from the budget.
            let pages = [bytemuck::cast_slice(&node)];
            above.extend(written.keep(&pages, self.scratch().write(&pages, &mut [])?)[0].to_words());
            above.push(self.node_bytes() as u64);
            above.extend_from_slice(self.entry_at(own, 0).words());
        }
        Ok(above)
    }

    /// The entries of a node of `len` items. They are read without the budget, which may be full or stopped.
    fn read(&self, node: ScratchPlace, height: u32, len: usize) -> Result<Vec<u64>> {
        let mut entries = vec![0; self.node_words];
        self.scratch().read(&node, bytemuck::cast_slice_mut(&mut entries), &mut [])?;
        entries.truncate(len.div_ceil(self.span(height)) * self.entry_words);
        Ok(entries)
    }

    /// The entry of an item that exists.
    pub fn entry<'n>(&self, index: usize, open: &'n mut OpenNode) -> Result<Entry<'n>> {
        let (first, node) = match open.take().filter(|&(first, _)| (first..first + self.fan_out).contains(&index)) {
            Some(node) => open.insert(node),
            None => open.insert(self.descend(|_, first, height| (index - first) / self.span(height))?),
        };
        Ok(self.entry_at(node.words(), index - *first))
    }

    /// The number of items whose words are `before`. Those come first.
    pub fn partition_point(&self, open: &mut OpenNode, before: impl Fn(&[u64]) -> bool) -> Result<usize> {
        let count = |node: &[u64], first: usize, height: u32| {
            let mut low = 0;
            let mut high = (self.len - first).div_ceil(self.span(height)).min(self.fan_out);
            while low < high {
                let middle = low.midpoint(high);
                if before(self.entry_at(node, middle).words()) { low = middle + 1 } else { high = middle }
            }
            low
        };
        if let Some((first, node)) = open.as_ref() {
            let inside = count(node.words(), *first, 0);
            if (inside > 0 || *first == 0) && (inside < self.fan_out || first + inside == self.len) {
                return Ok(first + inside);
            }
        }
        *open = None;
        let (first, node) = open.insert(self.descend(|node, first, height| count(node, first, height).max(1) - 1)?);
        Ok(*first + count(node.words(), *first, 0))
    }

    /// Goes down to a node of the lowest level. `choose` takes a node, its first item and its height, and picks an entry.
    fn descend(&self, choose: impl Fn(&[u64], usize, u32) -> usize) -> Result<(usize, Pin)> {
        let Some(root) = self.root else { unreachable!("a list keeps no empty tree") };
        let mut node = self.group.pin_cached(root, self.node_bytes())?;
        let mut first = 0;
        for height in (1..=self.height).rev() {
            let chosen = choose(node.words(), first, height);
            first += chosen * self.span(height);
            node = self.group.pin_cached(self.entry_at(node.words(), chosen).place(), self.node_bytes())?;
        }
        Ok((first, node))
    }

    pub fn pin(&self, entry: Entry) -> Result<Pin> {
        self.group.pin_cached(entry.place(), entry.len())
    }

    pub fn read_ahead(&self, entry: Entry) {
        self.scratch().read_ahead(&entry.place(), entry.len());
    }

    /// A copy of an item, which holds on to the `keeper` of this tree.
    pub fn lend<T: Described>(&self, entry: Entry, keeper: Keeper) -> Result<T> {
        T::restore(entry.words(), |beside| Page::lent(&self.group, entry.place(), entry.len(), beside, keeper))
    }

    /// Gives away the first item that it still has, with its place.
    pub fn pop_front<T: Described>(&mut self, open: &mut OpenNode) -> Result<Option<T>> {
        if self.start == self.len {
            return Ok(None);
        }
        let entry = self.entry(self.start, open)?;
        let item = T::restore(entry.words(), |beside| Page::stored(&self.group, entry.place(), entry.len(), beside))?;
        self.group.forget_cached(entry.place());
        self.start += 1;
        self.bytes -= entry.len();
        Ok(Some(item))
    }

    /// Frees a node whose first item is `first`, and all below it.
    fn free_node(&self, node: ScratchPlace, height: u32, first: usize) -> Result<()> {
        let len = (self.len - first).min(self.span(height + 1));
        if height > 0 || first + len > self.start {
            for (at, entry) in self.read(node, height, len)?.chunks(self.entry_words).map(Entry).enumerate() {
                match height.checked_sub(1) {
                    Some(lower) => self.free_node(entry.place(), lower, first + at * self.span(height))?,
                    None if first + at >= self.start => self.free(entry.place(), entry.len()),
                    None => {}
                }
            }
        }
        self.free(node, self.node_bytes());
        Ok(())
    }

    fn free(&self, place: ScratchPlace, len: usize) {
        self.group.forget_cached(place);
        self.scratch().free(&place, len);
    }

    fn entry_at<'n>(&self, node: &'n [u64], at: usize) -> Entry<'n> {
        Entry(&node[at * self.entry_words..][..self.entry_words])
    }

    /// The items under one entry of a node at this height.
    fn span(&self, height: u32) -> usize {
        self.fan_out.pow(height)
    }

    fn node_bytes(&self) -> usize {
        self.node_words * size_of::<u64>()
    }

    fn scratch(&self) -> &ScratchSpace {
        &self.group.budget().pool.scratch
    }
}

impl Drop for PageTree {
    fn drop(&mut self) {
        // Nobody wants these pages any more, so a node that cannot be read costs only the reuse of their places.
        if self.root.is_some_and(|root| self.free_node(root, self.height, 0).is_err()) {
            self.group.clear_cache();
        }
        self.group.count_stored(self.bytes, false);
        self.group.count_tree(false);
    }
}
