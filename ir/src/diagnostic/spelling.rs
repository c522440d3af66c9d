//! Finds the name that a misspelt one was meant to be.

/// Longer names are generated, not typed, and comparing them is quadratic.
const LONGEST: usize = 64;

/// Candidates that are compared, which bounds the work for each error in a generated program.
const CANDIDATES: usize = 10_000;

/// The first of the candidates nearest to `name`, if at most a third of it must change. Case is ignored.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest(name, &mut candidates.into_iter())
}

/// The body of [`closest`], which is compiled once for all its callers.
fn nearest<'a>(name: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (name.len() / 3).min(3);
    let candidates = candidates.take(if name.len() > LONGEST { 0 } else { CANDIDATES });
    let alike = candidates.filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed);
    let (distance, nearest) = alike.map(|it| (distance(name, it), it)).min_by_key(|&(distance, _)| distance)?;
    (distance <= allowed).then_some(nearest)
}

/// The nearest candidate for a name that is valid as it stands, so that only one slip is likely. Names that differ in
/// more, as `min_cost` and `max_cost`, or only in digits, or in the instance that they belong to, are told apart on
/// purpose.
pub fn near_miss<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !byte.is_ascii_digit())
    }
    let (instance, own) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
    let siblings = candidates.into_iter().take(CANDIDATES).filter_map(|candidate| candidate.strip_prefix(instance));
    closest(own, siblings.filter(|other| !other.contains('.') && !letters(other).eq(letters(own))))
        .filter(|meant| distance(own, meant) <= 1)
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into the other.
fn distance(from: &str, to: &str) -> usize {
    strsim::osa_distance(&from.to_ascii_lowercase(), &to.to_ascii_lowercase())
}
