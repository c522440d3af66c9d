//! The time and the tuples of each round, and of the rules in it.
//!
//! When the series is full, neighbours that are short are joined into *ranges* of rounds. So a long round stays an entry
//! of its own among a million tiny ones.

use serde::{Serialize, Serializer};

use super::json::JsonId;
use super::rules::RuleId;

/// The series has more entries than a chart has room for bars.
const MOST_RANGES: usize = 512;

/// The rules that a range keeps, the longest first: more than a chart has colours. The others are only in its totals.
const MOST_RULES: usize = 24;

/// The most that the series takes, with the copy from which a profile is written.
pub(super) const BYTES: usize = 2 * MOST_RANGES * (size_of::<RoundRange>() + MOST_RULES * size_of::<RuleShare>());

#[derive(Clone, Copy)]
struct RuleShare {
    rule: RuleId,
    seconds: f64,
    derived: u64,
}

impl Serialize for RuleShare {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (JsonId::<'R'>(self.rule), self.seconds, self.derived).serialize(out)
    }
}

/// Rounds of one stratum that follow each other. Round 0 is the rules that run once.
#[derive(Clone, Default, Serialize)]
struct RoundRange {
    stratum: usize,
    first: u64,
    last: u64,
    start: f64,
    seconds: f64,
    derived: u64,
    tuples: u64,
    rules: Vec<RuleShare>,
}

impl RoundRange {
    fn add(&mut self, rule: RuleId, place: &mut usize, seconds: f64, derived: u64) {
        if self.rules.get(*place).is_none_or(|share| share.rule != rule) {
            *place = self.rules.len();
            self.rules.push(RuleShare { rule, seconds: 0.0, derived: 0 });
        }
        self.rules[*place].seconds += seconds;
        self.rules[*place].derived += derived;
    }

    fn trim(&mut self) {
        self.rules.sort_unstable_by(|one, other| other.seconds.total_cmp(&one.seconds));
        self.rules.truncate(MOST_RULES);
        self.rules.shrink_to_fit();
    }

    fn absorb(&mut self, next: &RoundRange) {
        self.last = next.last;
        self.seconds += next.seconds;
        self.derived += next.derived;
        self.tuples += next.tuples;
        for share in &next.rules {
            let mut place = self.rules.iter().position(|ours| ours.rule == share.rule).unwrap_or(usize::MAX);
            self.add(share.rule, &mut place, share.seconds, share.derived);
        }
        self.trim();
    }
}

#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub(super) struct RoundSeries {
    ranges: Vec<RoundRange>,
    #[serde(skip)]
    open: Option<RoundRange>,
    /// A range takes further rounds until it has lasted this many seconds.
    #[serde(skip)]
    grain: f64,
}

impl RoundSeries {
    pub fn open(&mut self, stratum: usize, round: u64, now: f64) {
        self.open = Some(RoundRange { stratum, first: round, last: round, start: now, ..RoundRange::default() });
    }

    /// Moves on to a round, and says whether that should start a range. If not, the open range takes it.
    pub fn reach(&mut self, round: u64, now: f64) -> bool {
        let Some(range) = &mut self.open else { return false };
        let is_due = now - range.start >= self.grain;
        range.last = if is_due { round - 1 } else { round };
        is_due
    }

    /// Adds to a rule's share of the open range. `place` remembers where that share is.
    #[inline]
    pub fn add(&mut self, rule: RuleId, place: &mut usize, seconds: f64, derived: u64) {
        let Some(range) = &mut self.open else { return };
        range.add(rule, place, seconds, derived);
        range.derived += derived;
    }

    pub fn add_tuples(&mut self, tuples: u64) {
        self.open.iter_mut().for_each(|range| range.tuples += tuples);
    }

    /// Takes back tuples that were counted too early, from the latest ranges.
    pub fn remove_tuples(&mut self, mut tuples: u64) {
        for range in self.open.iter_mut().chain(self.ranges.iter_mut().rev()) {
            let taken = tuples.min(range.tuples);
            range.tuples -= taken;
            tuples -= taken;
        }
    }

    pub fn close(&mut self, now: f64) {
        let Some(mut range) = self.open.take() else { return };
        range.seconds = now - range.start;
        range.trim();
        if self.ranges.len() == MOST_RANGES {
            self.thin();
        }
        self.ranges.push(range);
    }

    /// Frees a quarter of the entries at least.
    fn thin(&mut self) {
        let mean = self.ranges.iter().map(|range| range.seconds).sum::<f64>() / MOST_RANGES as f64;
        // Ranges of two grains stay, so there are few of those once the grain has passed the mean.
        self.grain = self.grain.max(mean / 16.0).max(1e-9);
        while self.ranges.len() > MOST_RANGES * 3 / 4 {
            self.grain *= 1.5;
            let grain = self.grain;
            self.ranges.dedup_by(|next, range| {
                let joins = range.stratum == next.stratum && range.seconds + next.seconds <= grain;
                joins.then(|| range.absorb(next)).is_some()
            });
            // A whole stratum that is this short says no more than its own entry does.
            let strata = self.ranges.chunk_by(|one, other| one.stratum == other.stratum);
            let short: Vec<usize> = (strata.rev().skip(1))
                .filter_map(|ranges| (ranges.len() == 1 && ranges[0].seconds <= grain).then_some(ranges[0].stratum))
                .collect();
            self.ranges.retain(|range| !short.contains(&range.stratum));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_round_stays_apart_among_a_million() {
        let mut rounds = RoundSeries::default();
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
        let ranges = &rounds.ranges;
        assert!((MOST_RANGES / 4..=MOST_RANGES).contains(&ranges.len()), "{}", ranges.len());
        assert!(ranges.windows(2).all(|pair| pair[0].last + 1 == pair[1].first));
        assert_eq!(ranges.iter().flat_map(|range| &range.rules).map(|share| share.derived).sum::<u64>(), 2_000_000);
        assert!(ranges.iter().any(|range| (range.first, range.last) == (100, 100) && range.seconds > 0.49));
    }

    #[test]
    fn short_strata_require_room() {
        let mut rounds = RoundSeries::default();
        for stratum in 1..=5000 {
            rounds.open(stratum, 0, 0.0);
            rounds.close(if stratum == 9 { 1.0 } else { 1e-5 });
        }
        assert!(rounds.ranges.len() <= MOST_RANGES && rounds.ranges.iter().any(|range| range.stratum == 9));
    }
}
