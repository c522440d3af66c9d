//! Tests of the budget as its users see it.

mod accounting;
mod eviction;
mod faults;
mod threads;

use draupnir_cursors::Result;

use super::{Page, PageGroup};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn pattern(seed: usize, len: usize) -> impl Iterator<Item = u8> {
    (0..len).map(move |position| (seed * 31 + position * 7 + (position >> 8)) as u8)
}

fn put(page_group: &PageGroup, seed: usize, len: usize) -> Result<Page> {
    let mut buffer = page_group.budget().allocate(len)?;
    buffer.iter_mut().zip(pattern(seed, len)).for_each(|(byte, value)| *byte = value);
    page_group.put(buffer)
}

fn put_many(page_group: &PageGroup, count: usize, len: usize) -> Vec<Page> {
    (0..count).map(|seed| put(page_group, seed, len).unwrap()).collect()
}

fn check(page: &Page, seed: usize) -> Result<()> {
    assert!(page.pin()?.iter().copied().eq(pattern(seed, page.len())), "page {seed} changed");
    Ok(())
}

fn check_all(pages: &[Page]) {
    pages.iter().enumerate().for_each(|(seed, page)| check(page, seed).unwrap());
}
