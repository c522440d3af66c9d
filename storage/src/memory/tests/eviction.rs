use std::sync::Arc;
use std::time::Duration;

use draupnir_cursors::Error;
use parking_lot::Mutex;

use super::{KIB, MIB, check, check_all, put, put_many};
use crate::memory::overhead::OverheadGauge;
use crate::memory::{Page, Pin, Release};
use crate::mock::MockDisk;

#[test]
fn with_room_to_spare_nothing_touches_the_disk() {
    let disk = MockDisk::new();
    let page_group = disk.budget(MIB).page_group();
    let pages = put_many(&page_group, 8, 64 * KIB);
    check_all(&pages);
    assert_eq!((disk.calls(), page_group.spilled(), page_group.resident_bytes()), (0, false, 512 * KIB));
}

#[test]
fn repeated_scans_keep_a_part_resident_and_write_each_page_once() {
    let budget = MockDisk::new().budget(MIB);
    let page_group = budget.page_group();
    let pages = put_many(&page_group, 24, 64 * KIB);
    assert!(page_group.spilled());
    (0..10).for_each(|_| check_all(&pages));
    assert!(budget.bytes_written() <= 24 * 64 * KIB as u64);
    assert!(budget.bytes_read() <= 10 * 12 * 64 * KIB as u64);
    drop(pages);
    assert_eq!((budget.used(), page_group.spilled(), page_group.resident_bytes()), (0, false, 0));
}

#[test]
fn the_page_group_needed_last_goes_first() {
    let budget = MockDisk::new().budget(MIB);
    let soon = budget.page_group();
    let late = budget.page_group();
    let _pages = (put_many(&late, 2, 64 * KIB), put_many(&soon, 12, 64 * KIB));
    late.set_next_use(5);
    budget.allocate(192 * KIB).unwrap();
    assert_eq!((soon.spilled(), late.resident_bytes()), (false, 0));
}

#[test]
fn among_equals_clean_pages_go_first_and_then_the_larger_page_group() {
    let budget = MockDisk::new().budget(MIB);
    let clean = budget.page_group();
    let small = budget.page_group();
    let large = budget.page_group();
    let clean_pages = put_many(&clean, 5, 64 * KIB);
    budget.allocate(MIB - 64 * KIB).unwrap();
    check_all(&clean_pages);
    let _pages = (put_many(&small, 2, 64 * KIB), put_many(&large, 8, 64 * KIB));
    budget.allocate(64 * KIB).unwrap();
    assert_eq!([&clean, &small, &large].map(|page_group| page_group.spilled()), [true, false, false]);
    budget.allocate(384 * KIB).unwrap();
    assert_eq!([&small, &large].map(|page_group| page_group.spilled()), [false, true]);
}

#[test]
fn a_pin_holds_its_bytes_against_eviction_and_past_its_page() {
    let budget = MockDisk::new().budget(MIB);
    let page = put(&budget.page_group(), 1, 512 * KIB).unwrap();
    let pin = page.pin().unwrap();
    let bytes = pin.to_vec();
    assert!(matches!(budget.allocate(768 * KIB), Err(Error::Budget { .. })));
    drop(page);
    budget.allocate(512 * KIB).unwrap().fill(0);
    assert_eq!(*pin, bytes);
    drop(pin);
    assert_eq!(budget.used(), 0);
}

struct RowCache(Mutex<Option<Pin>>);

impl Release for RowCache {
    fn release(&self) {
        self.0.lock().take();
    }
}

#[test]
fn cached_pins_are_released_under_pressure() {
    let disk = MockDisk::new();
    for budget in [disk.budget(MIB), disk.budget_spilling_everything(MIB)] {
        let page_group = budget.page_group();
        let page = put(&page_group, 1, 512 * KIB).unwrap();
        let cache = Arc::new(RowCache(Mutex::new(None)));
        page_group.on_pressure(Arc::<RowCache>::downgrade(&cache));
        for _ in 0..2 {
            *cache.0.lock() = Some(page.pin().unwrap());
            budget.allocate(768 * KIB).unwrap();
            assert!(!page.is_resident());
        }
        check(&page, 1).unwrap();
    }
}

#[test]
fn a_search_passes_any_number_of_pinned_page_groups() {
    let budget = MockDisk::new().budget(MIB);
    let loose: Vec<Page> = (0..200).map(|seed| put(&budget.page_group(), seed, 8).unwrap()).collect();
    let page_groups: Vec<_> = (0..200).map(|_| budget.page_group()).collect();
    page_groups.iter().for_each(|page_group| page_group.set_next_use(1));
    let pages: Vec<Page> = page_groups.iter().map(|page_group| put(page_group, 0, 8).unwrap()).collect();
    let _pins: Vec<Pin> = pages.iter().map(|page| page.pin().unwrap()).collect();
    budget.reserve(budget.free() + 1).unwrap();
    assert!(loose.iter().any(|page| !page.is_resident()));
    assert!(pages.iter().all(Page::is_resident));
}

#[test]
fn spilling_everything_reads_at_every_pin_and_reuses_the_file() {
    let disk = MockDisk::new();
    let budget = disk.budget_spilling_everything(MIB);
    for len in [1000, 0, 10, 999] {
        let pages = put_many(&budget.page_group(), 10, len);
        let before = budget.bytes_read();
        (0..2).for_each(|_| check_all(&pages));
        assert_eq!(budget.bytes_read() - before, 20 * len as u64);
        assert!(!pages.iter().any(Page::is_resident));
    }
    assert_eq!(disk.file_length(), 10_000);
}

#[test]
fn overhead_that_is_measured_evicts_sooner_and_refuses_nothing() {
    let budget = MockDisk::new().budget(18 * MIB);
    let ledger = Arc::downgrade(&budget.pool.ledger);
    let gauge = OverheadGauge::new(32 * MIB, move || Some(ledger.upgrade()?.used() + 16 * MIB));
    assert!(budget.pool.ledger.gauge.set(gauge).is_ok());
    let pages = put_many(&budget.page_group(), 400, 64 * KIB);
    check_all(&pages);
    assert!((13 * MIB..=16 * MIB).contains(&budget.peak()), "{}", budget.peak());
    let all: Vec<_> = (0..17).map(|_| budget.reserve(MIB).unwrap()).collect();
    drop(all);
    check_all(&pages);
}

#[test]
fn a_slow_disk_turns_compression_on_and_its_buffers_are_counted() {
    let disk = MockDisk::new();
    disk.slow_down(Duration::from_nanos(6));
    let budget = disk.budget(18 * MIB);
    let page_group = budget.page_group();
    // The speed is first judged after 64 MiB.
    while budget.bytes_written() < 64 << 20 {
        drop((page_group.put(budget.allocate(16 * MIB).unwrap()).unwrap(), budget.allocate(16 * MIB).unwrap()));
    }
    let filler = budget.reserve(16 * MIB).unwrap();
    let pages = put_many(&page_group, 160, 64 * KIB);
    check_all(&pages);
    assert!(budget.bytes_on_disk() < page_group.stored_bytes() / 4, "{}", budget.bytes_on_disk());
    drop((pages, filler));
    assert_eq!(budget.used(), crate::scratch::STAGING_BYTES.next_multiple_of(budget.pool.ledger.system_page));
    assert!(budget.reserve(18 * MIB).is_ok());
    let _held = budget.reserve(17 * MIB).unwrap();
    assert!(matches!(budget.reserve(2 * MIB), Err(Error::Budget { .. })));
}
