//! Lists against a `Vec`, in budgets that they outgrow.

use super::*;
use crate::memory::PageGroup;
use crate::mock::MockDisk;

type List = PageList<(u64, Page)>;

fn content(key: u64) -> Vec<u8> {
    key.to_le_bytes().repeat(key as usize % 40)
}

fn list_of(group: &PageGroup, keys: impl IntoIterator<Item = u64>) -> Result<List> {
    let mut list = List::default();
    for key in keys {
        let mut buffer = group.budget().allocate(content(key).len())?;
        buffer.copy_from_slice(&content(key));
        list.push((key, group.put(buffer)?))?;
    }
    Ok(list)
}

fn keys_of(list: List) -> Result<Vec<u64>> {
    let mut keys = Vec::new();
    list.try_for_each(|(key, page)| {
        assert_eq!(page.pin()?[..], content(key));
        keys.push(key);
        Ok(())
    })?;
    Ok(keys)
}

fn budgets() -> [Budget; 2] {
    [MockDisk::new().budget(64 << 10), MockDisk::new().budget_spilling_everything(1 << 20)]
}

fn assert_all_is_free(group: &PageGroup) {
    let budget = group.budget();
    assert_eq!((budget.used(), budget.bytes_on_disk(), group.stored_bytes(), group.spilled()), (0, 0, 0, false));
}

#[test]
fn a_list_with_room_stays_in_memory() {
    let disk = MockDisk::new();
    let list = list_of(&disk.budget(1 << 20).page_group(), 0..1500).unwrap();
    assert_eq!((list.in_memory().len(), disk.calls()), (1500, 0));
}

#[test]
fn any_item_is_found_by_index_and_by_search() {
    for budget in budgets() {
        let group = budget.page_group();
        for len in [0, 1, 2, 5, 16, 17, 18, 64, 65, 66, 3000] {
            let mut list = list_of(&group, (0..len).map(|index| 3 * index)).unwrap();
            if len % 2 == 0 {
                list.finish().unwrap();
            }
            assert!(len < 3000 || list.in_memory().is_empty());
            let mut reader = list.reader();
            for step in 0..3 * len + 2 {
                let key = if step % 4 == 0 { word::scramble(step) % (3 * len + 2) } else { step };
                let index = reader.partition_point(|words| words[0] < key).unwrap() as u64;
                assert_eq!(index, key.div_ceil(3).min(len));
                if index < len {
                    assert_eq!(reader.pin(index as usize).unwrap()[..], content(3 * index));
                }
            }
        }
        assert_all_is_free(&group);
    }
}

#[test]
fn a_drain_frees_what_it_has_given_and_what_is_left() {
    for budget in budgets() {
        let group = budget.page_group();
        let mut items = list_of(&group, 0..4000).unwrap().drain().unwrap();
        let full = group.stored_bytes();
        (0..3000).for_each(|key| assert_eq!(items.pop().unwrap().unwrap().0, key));
        assert!(group.stored_bytes() < full / 3);
        drop(items);
        assert_all_is_free(&group);
    }
}

#[test]
fn parts_share_the_items_at_their_boundaries_and_are_joined_unread() {
    for budget in budgets() {
        let group = budget.page_group();
        let reach =
            |&(key, _): &(u64, Page), _: Option<&_>| key.saturating_sub(1) as usize / 1000..key as usize / 1000 + 1;
        let mut joined = List::default();
        list_of(&group, 0..3000)
            .unwrap()
            .split(3, reach)
            .unwrap()
            .into_iter()
            .for_each(|it| joined.append(it).unwrap());
        assert_eq!(keys_of(joined).unwrap(), Vec::from_iter((0..=1000).chain(1000..=2000).chain(2000..3000)));
        assert_all_is_free(&group);
    }
}

#[test]
fn lent_items_outlive_their_list() {
    let group = MockDisk::new().budget_spilling_everything(1 << 20).page_group();
    let lent = Arc::new(list_of(&group, 0..100).unwrap()).lend().unwrap();
    let mut copy = list_of(&group, 500..600).unwrap();
    copy.append(lent.into()).unwrap();
    assert_eq!(keys_of(copy).unwrap(), Vec::from_iter((500..600).chain(0..100)));
    assert_all_is_free(&group);
}

#[test]
fn a_bag_gives_its_lists_back_in_order() {
    for budget in budgets() {
        let group = budget.page_group();
        let keys = |number: u64| 10 * number..10 * number + 1 + number % 7;
        let mut bag = ListBag::default();
        let mut taken = 0..;
        for number in 0..3000 {
            bag.push(list_of(&group, keys(number)).unwrap(), |_, _| false).unwrap();
            for list in bag.take(if number % 500 == 499 { 200 } else { 0 }).unwrap() {
                assert_eq!(keys_of(list).unwrap(), Vec::from_iter(keys(taken.next().unwrap())));
            }
        }
        assert_eq!(bag.len(), 1800);
        drop(bag);
        assert_all_is_free(&group);
    }
}

#[test]
fn a_failed_push_leaves_the_list_as_it_was() {
    for call in 0..200 {
        let group = MockDisk::failing_call(call).budget_spilling_everything(1 << 20).page_group();
        let mut list = List::default();
        let mut push = |key| list.push(list_of(&group, [key])?.tail.remove(0));
        let pushed: Vec<u64> = (0..60).filter(|&key| push(key).is_ok()).collect();
        assert!(pushed.len() >= 59);
        if let Ok(keys) = keys_of(list) {
            assert_eq!(keys, pushed);
        }
        assert_eq!(group.budget().used(), 0);
    }
}
