//! Small sets of columns or of variables, held as lists.

/// The different numbers among some, ascending.
pub(crate) fn sorted_set(numbers: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut set = Vec::from_iter(numbers);
    set.sort_unstable();
    set.dedup();
    set
}

/// The different numbers among some, in the order in which they first come.
pub(crate) fn without_repeats(numbers: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut seen = Vec::new();
    let mut is_new = |&number: &usize| {
        seen.resize(seen.len().max(number + 1), false);
        !std::mem::replace(&mut seen[number], true)
    };
    numbers.into_iter().filter(&mut is_new).collect()
}

/// Whether each number of `part` is in `whole`, which must be ascending.
pub(crate) fn is_subset(part: &[usize], whole: &[usize]) -> bool {
    part.iter().all(|column| whole.binary_search(column).is_ok())
}

/// The numbers that are in either list, ascending.
pub(crate) fn union(one: &[usize], other: &[usize]) -> Vec<usize> {
    sorted_set([one, other].concat())
}
