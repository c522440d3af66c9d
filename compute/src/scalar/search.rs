//! Searches a text for another, which may differ from row to row.

/// In a text up to this length, `memmem` takes longer to prepare its search than comparing at each place does.
const SHORT_TEXT: usize = 512;

/// The places that are ruled out together, in vector registers.
const STRETCH: usize = 32;

/// The first place at which `part` is in `text`.
pub(crate) fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    let ([first, .., last], ..=SHORT_TEXT) = (part, text.len()) else { return memchr::memmem::find(text, part) };
    let lasts = text.get(part.len() - 1..)?;
    let stretches = text[..lasts.len()].chunks(STRETCH).zip(lasts.chunks(STRETCH)).zip((0..).step_by(STRETCH));
    stretches.into_iter().find_map(|((firsts, lasts), start)| {
        let mut ends_match = firsts.iter().zip(lasts).map(|(one, other)| (one == first) & (other == last));
        ends_match.clone().fold(false, |any, both| any | both).then_some(())?;
        (start..).zip(&mut ends_match).find(|&(at, both)| both && text[at..].starts_with(part)).map(|(at, _)| at)
    })
}

#[cfg(test)]
mod tests {
    use draupnir_cursors::word::scramble;

    #[test]
    fn it_finds_what_memmem_does() {
        let text = |seed: u64, len: u64| Vec::from_iter((0..len).map(|at| (scramble(seed * 999 + at) >> 40) as u8 % 2));
        for seed in 0..5000 {
            let (whole, part) = (text(seed, seed % 101), text(seed + 7000, seed % 9));
            assert_eq!(super::find(&whole, &part), memchr::memmem::find(&whole, &part), "seed {seed}");
        }
    }
}
