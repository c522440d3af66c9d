use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{KIB, check, put, put_many};
use crate::mock::MockDisk;

#[test]
fn threads_under_a_small_limit_never_fail_or_mix_up_pages() {
    const THREADS: u64 = 8;
    // Each thread holds one buffer of at most 32 KiB at a time, so there is always something to evict.
    let budget = MockDisk::new().budget(512 * KIB);
    let common_page_group = budget.page_group();
    let common = put_many(&common_page_group, 64, 20 * KIB);
    let work = |thread| {
        let page_groups = [budget.page_group(), common_page_group.clone()];
        let mut own = Vec::new();
        for step in 0..3000_usize {
            let random = xxh3_64_with_seed(&step.to_le_bytes(), thread) as usize;
            let choice = random % 8;
            let pick = random >> 8;
            match choice {
                0 | 1 if own.len() < 40 => {
                    own.push((step, put(&page_groups[choice], step, pick % (32 * KIB)).unwrap()))
                }
                2 if !own.is_empty() => drop(own.swap_remove(pick % own.len())),
                3 | 4 if !own.is_empty() => {
                    let (seed, page) = &own[pick % own.len()];
                    check(page, *seed).unwrap();
                }
                5 => page_groups[0].set_next_use(pick as u32 % 3),
                6 => drop(budget.reserve(pick % (32 * KIB)).unwrap()),
                _ => check(&common[pick % 64], pick % 64).unwrap(),
            }
        }
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    assert!(budget.bytes_read() > 0 && budget.peak() <= budget.limit());
    drop(common);
    assert_eq!(budget.used(), 0);
}

#[test]
fn pages_that_workers_keep_for_themselves_serve_all_when_memory_is_short() {
    let budget = MockDisk::new().budget(128 * super::MIB);
    let rest = budget.reserve(127 * super::MIB).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.broadcast(|worker| {
        for step in 0..20_000 {
            let mut buffer = budget.allocate((1 + (step * 7 + worker.index()) % 60) * 4 * KIB).unwrap();
            buffer[0] = worker.index() as u8;
            std::thread::yield_now();
            assert_eq!(buffer[0], worker.index() as u8);
        }
    });
    assert_eq!(budget.used(), rest.bytes());
    assert!(budget.reserve(super::MIB).is_ok() && budget.peak() <= budget.limit());
}

#[test]
fn what_threads_keep_for_themselves_is_had_back_before_a_refusal() {
    const LIMIT: usize = 128 << 20;
    let budget = crate::mock::MockDisk::new().budget(LIMIT);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.broadcast(|_| {
        for round in 1..200 {
            let buffers = Vec::from_iter((0..20).map(|at| budget.allocate(at * round * 13).unwrap()));
            assert!(budget.used() >= buffers.iter().map(|buffer| buffer.len()).sum());
        }
    });
    assert!((1..LIMIT / 16).contains(&budget.used()));
    drop(budget.reserve(LIMIT).unwrap());
    assert_eq!(budget.used(), 0);
}
