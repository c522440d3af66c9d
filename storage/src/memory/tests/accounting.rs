use draupnir_cursors::Error;

use super::{KIB, MIB};
use crate::mock::MockDisk;

#[test]
fn buffers_have_their_length_and_return_their_memory() {
    let budget = MockDisk::new().budget(MIB);
    for len in [0, 1, 8, 9, 4088, 4089, 4096, 4097, 100_000, MIB] {
        budget.allocate(len).unwrap().fill(0xff);
        let buffer = budget.allocate_zeroed(len).unwrap();
        assert_eq!((buffer.len(), buffer.words().len()), (len, len / 8));
        assert!(buffer.iter().all(|&byte| byte == 0));
        assert_eq!(buffer.as_ptr().addr() % if len >= 4096 { 4096 } else { 8 }, 0);
        assert_eq!(budget.used(), buffer.footprint());
        drop(buffer);
        assert_eq!(budget.free(), MIB);
    }
    assert_eq!(budget.peak(), MIB);
}

#[test]
fn truncation_returns_the_tail() {
    let budget = MockDisk::new().budget(MIB);
    let mut buffer = budget.allocate(MIB).unwrap();
    buffer.fill(7);
    buffer.truncate(64 * KIB - 1);
    assert_eq!(budget.used(), 64 * KIB);
    budget.allocate(MIB - 64 * KIB).unwrap().fill(0);
    assert_eq!(*buffer, [7; 64 * KIB - 1]);
    buffer.truncate(0);
    drop(buffer);
    assert_eq!(budget.used(), 0);
}

#[test]
fn what_cannot_fit_is_refused() {
    let budget = MockDisk::new().budget(MIB);
    let mut reservation = budget.reserve(MIB / 2).unwrap();
    for bytes in [MIB / 2 + 1, MIB + 1, usize::MAX] {
        assert!(matches!(budget.allocate(bytes), Err(Error::Budget { .. })));
        assert!(matches!(reservation.grow(bytes), Err(Error::Budget { .. })));
    }
    reservation.shrink(MIB / 4);
    assert_eq!((reservation.bytes(), budget.used()), (MIB / 4, MIB / 4));
    drop(reservation);
    assert_eq!(budget.used(), 0);
}

/// Allocates and frees at random, and shows `after` the addresses of all that was handed out.
#[cfg(target_os = "linux")]
fn churn(limit: usize, reserved: usize, largest: usize, after: impl FnOnce(Vec<(usize, usize)>)) {
    let budget = MockDisk::new().budget(limit);
    let mut ranges = Vec::new();
    let mut live: Vec<(u8, crate::Buffer)> = Vec::new();
    let mut reservation = budget.reserve(0).unwrap();
    for step in 0..400_usize {
        let random = xxhash_rust::xxh3::xxh3_64(&step.to_le_bytes()) as usize;
        let len = 4 * KIB + random % largest;
        if step == 40 {
            live.clear();
            reservation.grow(reserved).unwrap();
        }
        while live.len() > 12 || budget.free() < len + 64 * KIB {
            let (mark, buffer) = live.swap_remove(random % live.len());
            assert!(buffer.iter().step_by(509).all(|&byte| byte == mark), "buffers overlap");
        }
        let mut buffer = budget.allocate_zeroed(len).unwrap();
        assert!(buffer.iter().step_by(509).all(|&byte| byte == 0));
        buffer.fill(step as u8 | 1);
        ranges.push((buffer.as_ptr().addr(), len));
        live.push((step as u8 | 1, buffer));
    }
    after(ranges);
}

#[cfg(target_os = "linux")]
fn resident_bytes(ranges: Vec<(usize, usize)>) -> usize {
    let page = crate::memory::region::system_page();
    let pages = ranges.into_iter().flat_map(|(start, len)| (start..start + len).step_by(page));
    let is_resident = |&address: &usize| {
        let mut flag = 0;
        // SAFETY: `mincore` writes one byte for one page, and does not touch the page.
        assert_eq!(unsafe { libc::mincore(std::ptr::without_provenance_mut(address), page, &mut flag) }, 0);
        flag & 1 == 1
    };
    pages.collect::<std::collections::BTreeSet<_>>().into_iter().filter(is_resident).count() * page
}

#[cfg(target_os = "linux")]
#[test]
fn resident_memory_stays_within_the_limit() {
    churn(4 * MIB, 0, MIB, |ranges| assert!(resident_bytes(ranges) <= 4 * MIB));
    churn(4 * MIB, 2 * MIB, MIB, |ranges| assert!(resident_bytes(ranges) <= 2 * MIB));
}

#[cfg(target_os = "linux")]
#[test]
fn huge_pages_do_not_carry_resident_memory_past_the_limit() {
    churn(1024 * MIB, 1019 * MIB, 2 * MIB, |ranges| assert!(resident_bytes(ranges) <= 5 * MIB));
}
