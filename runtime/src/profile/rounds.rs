//! The time and the tuples of each round, and of the rules in it.
//!
//! When the series is full, neighbours that are short are joined into *spans* of rounds. So a long round stays an entry
//! of its own among a million tiny ones.

use super::record::RuleId;

/// More than a chart has room for.
const MOST_SPANS: usize = 512;

/// The rules that a span keeps, the longest first. The others are in its totals only.
const MOST_RULES: usize = 24;

/// The most that the series takes, with the copy from which a profile is written.
pub(super) const BYTES: usize = 2 * MOST_SPANS * (size_of::<Span>() + MOST_RULES * size_of::<Share>());

#[derive(Clone, Copy)]
pub(super) struct Share {
    pub rule: RuleId,
    pub seconds: f64,
    pub derived: u64,
}

/// Rounds of one stratum that follow each other. Round 0 is the rules that run once.
#[derive(Clone, Default)]
pub(crate) struct Span {
    pub stratum: usize,
    pub first: u64,
    pub last: u64,
    pub start: f64,
    pub seconds: f64,
    pub derived: u64,
    pub tuples: u64,
    pub rules: Vec<Share>,
}

impl Span {
    fn trim(&mut self) {
        self.rules.sort_unstable_by(|one, other| other.seconds.total_cmp(&one.seconds));
        self.rules.truncate(MOST_RULES);
        self.rules.shrink_to_fit();
    }

    fn absorb(&mut self, next: &Span) {
        self.last = next.last;
        self.seconds = self.seconds + next.seconds;
        self.derived = self.derived + next.derived;
        self.tuples = self.tuples + next.tuples;
        for share in &next.rules {
            match self.rules.iter_mut().find(|ours| ours.rule == share.rule) {
                Some(ours) => {
                    (ours.seconds, ours.derived) = (ours.seconds + share.seconds, ours.derived + share.derived)
                }
                None => self.rules.push(*share),
            }
        }
        self.trim();
    }
}

#[derive(Clone, Default)]
pub(super) struct Rounds {
    pub spans: Vec<Span>,
    open: Option<Span>,
    /// A span takes further rounds until it has lasted this many seconds.
    grain: f64,
}

impl Rounds {
    pub fn open(&mut self, stratum: usize, round: u64, now: f64) {
        self.open = Some(Span { stratum, first: round, last: round, start: now, ..Span::default() });
    }

    /// Moves on to a round, and says whether that should start a span. If not, the open span takes it.
    pub fn reach(&mut self, round: u64, now: f64) -> bool {
        let Some(span) = &mut self.open else { return false };
        let is_due = now - span.start >= self.grain;
        span.last = if is_due { round - 1 } else { round };
        is_due
    }

    /// Adds to a rule's share. `place` remembers where that is.
    #[inline]
    pub fn add(&mut self, rule: RuleId, place: &mut usize, seconds: f64, derived: u64) {
        let Some(span) = &mut self.open else { return };
        if span.rules.get(*place).is_none_or(|share| share.rule != rule) {
            *place = span.rules.len();
            span.rules.push(Share { rule, seconds: 0.0, derived: 0 });
        }
        let share = &mut span.rules[*place];
        share.seconds = share.seconds + seconds;
        share.derived = share.derived + derived;
        span.derived += derived;
    }

    pub fn add_tuples(&mut self, tuples: u64) {
        self.open.iter_mut().for_each(|span| span.tuples += tuples);
    }

    /// Takes back tuples that were counted too early, from the latest spans.
    pub fn remove_tuples(&mut self, mut tuples: u64) {
        for span in self.open.iter_mut().chain(self.spans.iter_mut().rev()) {
            let taken = tuples.min(span.tuples);
            (span.tuples, tuples) = (span.tuples - taken, tuples - taken);
        }
    }

    pub fn close(&mut self, now: f64) {
        let Some(mut span) = self.open.take() else { return };
        span.seconds = now - span.start;
        span.trim();
        if self.spans.len() == MOST_SPANS {
            self.thin();
        }
        self.spans.push(span);
    }

    /// Frees a quarter of the entries at least.
    fn thin(&mut self) {
        let mean = self.spans.iter().map(|span| span.seconds).sum::<f64>() / MOST_SPANS as f64;
        // Spans of two grains stay, so there are few of those once the grain has passed the mean.
        self.grain = self.grain.max(mean / 16.0).max(1e-9);
        while self.spans.len() > MOST_SPANS * 3 / 4 {
            self.grain *= 1.5;
            let grain = self.grain;
            self.spans.dedup_by(|next, span| {
                let joins = span.stratum == next.stratum && span.seconds + next.seconds <= grain;
                joins.then(|| span.absorb(next)).is_some()
            });
            // A whole stratum that is this short says no more than its own entry does.
            let strata = self.spans.chunk_by(|one, other| one.stratum == other.stratum);
            let short: Vec<usize> = (strata.rev().skip(1))
                .filter_map(|spans| (spans.len() == 1 && spans[0].seconds <= grain).then_some(spans[0].stratum))
                .collect();
            self.spans.retain(|span| !short.contains(&span.stratum));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_round_stays_apart_among_a_million() {
        let mut rounds = Rounds::default();
        let mut now = 0.0;
        let mut place = 0;
        rounds.open(1, 0, now);
        for round in 1..=1_000_000 {
            if rounds.reach(round, now) {
                rounds.close(now);
                rounds.open(1, round, now);
            }
            let seconds = if round == 100 { 0.5 } else { 1e-6 };
            rounds.add(7, &mut place, seconds, 2);
            now += seconds;
        }
        rounds.close(now);
        let spans = &rounds.spans;
        assert!((MOST_SPANS / 4..=MOST_SPANS).contains(&spans.len()), "{}", spans.len());
        assert!(spans.windows(2).all(|pair| pair[0].last + 1 == pair[1].first));
        assert_eq!(spans.iter().flat_map(|span| &span.rules).map(|share| share.derived).sum::<u64>(), 2_000_000);
        assert!(spans.iter().any(|span| (span.first, span.last) == (100, 100) && span.seconds > 0.49));
    }

    #[test]
    fn short_strata_make_way() {
        let mut rounds = Rounds::default();
        for stratum in 1..=5000 {
            rounds.open(stratum, 0, 0.0);
            rounds.close(if stratum == 9 { 1.0 } else { 1e-5 });
        }
        assert!(rounds.spans.len() <= MOST_SPANS && rounds.spans.iter().any(|span| span.stratum == 9));
    }
}
