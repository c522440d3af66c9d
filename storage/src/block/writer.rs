//! Cuts ascending rows and sets into blocks.
//!
//! Two blocks, and two groups of one key, never share a cell of the last column, so a merge can cut sets at any cell
//! without looking inside a mask. The writer holds one block's worth of rows.

use std::ops::Range;

use draupnir_cursors::{Bitmap, Result, Set, Word};

use super::bitmap::{self, BitmapForm};
use super::encode::{BlockIndex, GroupedSets, encode};
use super::{BlockHeader, Leaf, LeafList, LeafRef, Row};
use crate::words::{RowBuffer, Words};
use crate::{Budget, Buffer, PageGroup, Workspace, kernels};

/// A bitmap that is waiting for its block. One staged row stands for it, with its least value.
struct StagedBitmap {
    row: usize,
    words: Range<usize>,
    values: usize,
    greatest: Word,
}

/// Builds the blocks of a run.
pub struct BlockWriter {
    pub page_group: PageGroup,
    full_rows: usize,
    short_rows: usize,
    most_words: usize,
    rows: RowBuffer,
    staged: Vec<StagedBitmap>,
    staged_words: Words,
    /// The parts of the grouped block that is being sealed.
    grouped: RowBuffer,
    grouped_bitmaps: Words,
    blocks: LeafList,
    /// Says that the blocks are going to be merged, and not searched.
    pub intermediate: bool,
    /// The blocks after so many bytes are taken to be read from disk, and so are short and have a coarse directory.
    pub on_disk_from: usize,
    /// For a hash table, the number of columns that are hashed.
    pub hashed_len: Option<usize>,
}

impl BlockWriter {
    pub fn new(workspace: &Workspace, page_group: &PageGroup, arity: usize) -> Self {
        let budget = workspace.budget();
        Self {
            page_group: page_group.clone(),
            full_rows: workspace.block_rows(arity),
            short_rows: workspace.short_block_rows(arity),
            most_words: workspace.block_bitmap_words(),
            rows: RowBuffer::new(budget, arity),
            staged: Vec::new(),
            staged_words: Words::new(budget),
            grouped: RowBuffer::new(budget, arity),
            grouped_bitmaps: Words::new(budget),
            blocks: LeafList::default(),
            intermediate: false,
            on_disk_from: usize::MAX,
            hashed_len: None,
        }
    }

    pub fn budget(&self) -> &Budget {
        self.page_group.budget()
    }

    /// Appends rows that come after all earlier ones.
    pub fn push_rows(&mut self, columns: &[&[Word]], mut range: Range<usize>) -> Result<()> {
        while !range.is_empty() {
            let end = range.end.min(range.start + self.room());
            self.rows.extend(columns, range.start..end)?;
            range.start = end;
            self.seal_if_full()?;
        }
        Ok(())
    }

    /// Appends a set that starts in a later cell than all earlier rows.
    pub fn push_set(&mut self, key: &[Word], mut set: Set<'_>) -> Result<()> {
        if let (Set::Bitmap(whole), true) = (set, self.may_group()) {
            let whole = bitmap::trim(&whole);
            let (values, cells) = kernels::count_bits(whole.masks);
            if values > 0
                && let Some(form) = bitmap::choose(values, cells, bitmap::span(&whole))
            {
                return self.push_bitmap(key, whole, form, values);
            }
        }
        while set.entries() > 0 {
            let per_entry = if matches!(set, Set::Bitmap(_)) { 64 } else { 1 };
            let entries = set.entries().min(self.room().div_ceil(per_entry));
            self.rows.extend_from_set(key, set.slice(0..entries))?;
            set = set.slice(entries..set.entries());
            self.seal_if_full()?;
        }
        Ok(())
    }

    fn push_bitmap(&mut self, key: &[Word], whole: Bitmap<'_>, form: BitmapForm, whole_values: usize) -> Result<()> {
        let mut rest = whole;
        while !rest.masks.is_empty() {
            // Half a block at most, so that a piece never takes a block far past its size.
            let most = self.most_words / 2;
            let end = match form {
                BitmapForm::Dense => rest.index_from(rest.cell(0) + most as u64),
                BitmapForm::Sparse => rest.masks.len().min(most),
            };
            let piece = bitmap::trim(&rest.slice(0..end));
            rest = bitmap::trim(&rest.slice(end..rest.masks.len()));
            let values = if end == whole.masks.len() { whole_values } else { kernels::count_bits(piece.masks).0 };
            let (least, greatest) = bitmap::ends(&piece);
            let start = self.staged_words.len();
            bitmap::write(&piece, form, &mut self.staged_words)?;
            self.staged.push(StagedBitmap {
                row: self.rows.len(),
                words: start..self.staged_words.len(),
                values,
                greatest,
            });
            self.rows.extend_from_set(key, Set::of_words(&[least]))?;
            if self.staged_words.len() >= self.most_words || self.rows.len() >= self.most_rows() {
                self.seal(self.rows.len())?;
            }
        }
        Ok(())
    }

    /// Appends rows in any order as blocks of their own, which can only be scanned.
    pub fn push_unsorted(&mut self, rows: &RowBuffer) -> Result<()> {
        for start in (0..rows.len()).step_by(self.most_rows()) {
            let columns = rows.slice(start..rows.len().min(start + self.most_rows()));
            let first: Row = rows.row(start).collect();
            let buffer = encode(self.budget(), &columns, None, BlockIndex::None)?;
            let page = self.page_group.put_described(buffer, Leaf::bytes(&first))?;
            let leaf = Leaf {
                page,
                rows: columns[0].len(),
                is_direct: false,
                is_intermediate: true,
                last: first.clone(),
                first,
            };
            self.blocks.push(LeafRef::new(leaf))?;
        }
        Ok(())
    }

    /// Appends a finished block as it is.
    pub fn push_block(&mut self, block: LeafRef) -> Result<()> {
        self.seal(self.rows.len())?;
        self.blocks.push(block)
    }

    /// The blocks so far. The writer starts afresh, at any row.
    pub fn finish(&mut self) -> Result<LeafList> {
        self.seal(self.rows.len())?;
        Ok(std::mem::take(&mut self.blocks))
    }

    /// Whether the last column may be stored as sets. A column that is hashed cannot.
    fn may_group(&self) -> bool {
        self.hashed_len != Some(self.rows.arity())
    }

    fn index(&self) -> BlockIndex {
        let radix = if self.is_for_disk() { BlockIndex::CoarseRadix } else { BlockIndex::Radix };
        if self.intermediate { BlockIndex::None } else { self.hashed_len.map_or(radix, BlockIndex::Hash) }
    }

    fn is_for_disk(&self) -> bool {
        self.blocks.bytes() >= self.on_disk_from
    }

    fn most_rows(&self) -> usize {
        if self.is_for_disk() { self.short_rows } else { self.full_rows }
    }

    fn room(&self) -> usize {
        self.most_rows().saturating_sub(self.rows.len()).max(1)
    }

    /// Seals all but the last rows, which later ones may continue: a whole first column if that is short, else a
    /// whole key, else one cell.
    fn seal_if_full(&mut self) -> Result<()> {
        let len = self.rows.len();
        if len < self.most_rows() {
            return Ok(());
        }
        let last: Row = self.rows.row(len - 1).collect();
        let key_len = last.len() - 1;
        let of_lead = self.rows.find(0..len, &last[..key_len.min(1)]).start;
        let of_key = self.rows.find(of_lead..len, &last[..key_len]).start;
        let of_cell = of_key + self.rows.columns[key_len][of_key..].partition_point(|v| v / 64 < last[key_len] / 64);
        let end = [of_lead, of_key].into_iter().find(|&end| end >= len / 2).unwrap_or(of_cell);
        self.seal(end.max(self.staged.last().map_or(0, |staged| staged.row + 1)))
    }

    /// Makes a block of the first `len` rows, which include those of all staged bitmaps.
    fn seal(&mut self, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let first: Row = self.rows.row(0).collect();
        let mut last: Row = self.rows.row(len - 1).collect();
        if let Some(staged) = self.staged.last().filter(|staged| staged.row == len - 1) {
            last[first.len() - 1] = staged.greatest;
        }
        let rows = len + self.staged.iter().map(|staged| staged.values - 1).sum::<usize>();
        let buffer = match self.encode_grouped(len)? {
            Some(buffer) => buffer,
            None => encode(self.budget(), &self.rows.slice(0..len), None, self.index())?,
        };
        let is_direct = !self.intermediate && BlockHeader::from_words(buffer.words()).shift == 0;
        self.blocks.push(LeafRef::new(Leaf {
            page: self.page_group.put_described(buffer, Leaf::bytes(&first))?,
            rows,
            is_direct,
            is_intermediate: self.intermediate,
            first,
            last,
        }))?;
        self.rows.drop_front(len);
        self.staged.clear();
        self.staged_words.clear();
        Ok(())
    }

    /// Encodes the rows as groups, unless a flat block is as good.
    fn encode_grouped(&mut self, len: usize) -> Result<Option<Buffer>> {
        let key_len = self.rows.arity() - 1;
        let mut opens = vec![false; len];
        kernels::mark_changes(&self.rows.slice(0..len)[..key_len], &mut opens);
        // Groups of under three rows save too little to pay for the extra step in each seek.
        if !self.may_group() || self.staged.is_empty() && 3 * opens.iter().filter(|&&opens| opens).count() > len {
            return Ok(None);
        }
        for staged in &self.staged {
            opens[staged.row..len.min(staged.row + 2)].fill(true);
        }
        self.grouped.truncate(0);
        self.grouped_bitmaps.clear();
        let mut starts = vec![0];
        let mut marks = vec![0];
        let mut staged = self.staged.iter().peekable();
        let mut start = 0;
        while start < len {
            let end = opens[start + 1..].iter().position(|&opens| opens).map_or(len, |more| start + 1 + more);
            let values = &self.rows.columns[key_len][start..end];
            if let Some(staged) = staged.next_if(|staged| staged.row == start) {
                self.grouped_bitmaps.extend(&self.staged_words[staged.words.clone()])?;
            } else if !bitmap::write_values(values, &mut self.grouped_bitmaps)? {
                self.grouped.columns[key_len].extend(values)?;
            }
            for column in 0..key_len {
                self.grouped.columns[column].push(self.rows.columns[column][start])?;
            }
            starts.push(self.grouped.columns[key_len].len() as u16);
            marks.push(self.grouped_bitmaps.len() as u16);
            start = end;
        }
        if key_len == 0 && self.grouped_bitmaps.is_empty() {
            // Only a flat block gives a lone column a directory.
            return Ok(None);
        }
        let columns: draupnir_cursors::Columns = self.grouped.columns.iter().map(|column| &column[..]).collect();
        let groups = GroupedSets { starts: &starts, marks: &marks, bitmaps: &self.grouped_bitmaps };
        encode(self.budget(), &columns, Some(groups), self.index()).map(Some)
    }
}
