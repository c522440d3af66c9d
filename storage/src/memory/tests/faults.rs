use std::sync::Arc;

use draupnir_cursors::{Error, Result};

use super::{KIB, MIB, check, check_all, put, put_many};
use crate::memory::{Budget, BudgetOptions, Page};
use crate::mock::MockDisk;
use crate::scratch::TempDisk;

fn job(budget: &Budget, pages: &mut Vec<Page>) -> Result<()> {
    let page_group = budget.page_group();
    for seed in 0..20 {
        pages.push(put(&page_group, seed, 3 * KIB + 2000 * seed)?);
    }
    pages.iter().enumerate().try_for_each(|(seed, page)| check(page, seed))
}

#[test]
fn any_failed_call_is_an_error_that_loses_nothing() {
    for make in [MockDisk::budget, MockDisk::budget_spilling_everything] {
        let sound = MockDisk::new();
        job(&make(&sound, 256 * KIB), &mut Vec::new()).unwrap();
        assert!(sound.calls() > 10);
        for call in 0..sound.calls() {
            let budget = make(&MockDisk::failing_call(call), 256 * KIB);
            let mut pages = Vec::new();
            assert!(matches!(job(&budget, &mut pages), Err(Error::Io { .. })), "call {call}");
            check_all(&pages);
            drop(pages);
            assert_eq!(budget.used(), 0);
        }
    }
}

#[test]
fn a_flipped_bit_is_caught() {
    let disk = MockDisk::new();
    let page = put(&disk.budget_spilling_everything(MIB).page_group(), 3, 100).unwrap();
    for offset in 0..100 {
        disk.flip_bit(offset);
        assert!(matches!(page.pin(), Err(Error::Damaged { .. })));
        disk.flip_bit(offset);
    }
    check(&page, 3).unwrap();
}

#[test]
fn a_real_folder_shows_no_file_and_a_missing_one_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let on =
        |path| Budget::new(BudgetOptions { limit: MIB, disk: Arc::new(TempDisk::new(path)), spill_everything: false });
    let budget = on(folder.path().to_owned());
    let pages = put_many(&budget.page_group(), 2000, 100);
    budget.allocate(budget.free() + 150 * KIB).unwrap();
    check_all(&pages);
    assert!(budget.bytes_read() > 0);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let page_group = on(folder.path().join("missing")).page_group();
    let _fits = put(&page_group, 0, MIB / 2).unwrap();
    let message = put(&page_group, 1, MIB / 2).err().unwrap().to_string();
    assert!(message.starts_with("cannot create a scratch file in") && message.contains("missing"), "{message}");
}
