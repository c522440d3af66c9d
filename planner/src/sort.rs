//! A stable sort that is compiled once.
//!
//! The sorts of the standard library are compiled anew for each element type and comparison, and are large. The planner
//! sorts short lists in many places, so it sorts their places through one function and then moves the elements.

use std::cmp::Ordering;

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, &|one, other| key(one).cmp(&key(other)));
}

pub(crate) fn sort_by<T>(items: &mut [T], compare: &dyn Fn(&T, &T) -> Ordering) {
    let swaps = swaps_that_sort(items.len(), &|one, other| compare(&items[one], &items[other]));
    swaps.into_iter().enumerate().for_each(|(place, other)| items.swap(place, other));
}

/// For each place in turn, the place to swap it with.
fn swaps_that_sort(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|&one, &other| compare(one, other));
    for place in 0..count {
        // An element that started at an earlier place has been swapped away from there.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_stable_sort_of_the_standard_library() {
        for seed in 0..5_usize.pow(5) {
            let mut items: Vec<(usize, u32)> = (0..5).map(|at| (seed / 5_usize.pow(at) % 5, at)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
