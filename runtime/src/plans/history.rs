//! What the plans of a query have cost, and whether another is worth its planning.
//!
//! A query is planned again only when its work has paid for that many times over, or is about to.

use std::time::Duration;

use draupnir_planner::FanOut;

/// A size has shifted when it has changed by this factor.
const SHIFT: u64 = 4;

/// Sizes have also shifted when all of them together have grown by this factor. In a long body, small shifts multiply.
const JOINT_SHIFT: f64 = 64.0;

/// Added to sizes before they are compared, since the plan hardly matters below it.
const NEGLIGIBLE_ROWS: u64 = 256;

/// The work for each unit of planning that revises a plan, which keeps revisions near a twentieth of the time.
const WORK_PER_REVISION: u32 = 16;

/// A plan that takes as long for far fewer rows is revised sooner, since most of that time is waste.
const WASTE_PER_REVISION: u32 = 2;

/// What a run may take under any plan, for its cursors and sinks.
const LEAST_RUN: Duration = Duration::from_micros(20);

#[derive(Default)]
pub(crate) struct History {
    /// The rows of each joined flow when the present plan was made.
    sizes: Vec<u64>,
    /// The work, and the waste, that pay for revising the present plan.
    worth: Duration,
    tolerated: Duration,
    pub runs: u64,
    /// The time of the present plan's first run, of its last, of all its runs, and of all runs.
    first: Option<Duration>,
    last: Duration,
    pub spent: Duration,
    pub total: Duration,
    /// The time of the present plan's runs that had far fewer rows than its first, and yet took about as long.
    wasted: Duration,
    /// The plans that were given up while they ran.
    pub given_up: u32,
    pub observed: Vec<FanOut>,
}

impl History {
    pub fn note_plan(&mut self, sizes: Vec<u64>, planning: Duration) {
        self.sizes = sizes;
        self.worth = planning * WORK_PER_REVISION;
        self.tolerated = planning * WASTE_PER_REVISION;
        self.first = None;
        self.spent = Duration::ZERO;
        self.wasted = Duration::ZERO;
    }

    pub fn note_run(&mut self, sizes: impl Iterator<Item = u64>, time: Duration) {
        let first = *self.first.get_or_insert(time);
        if time > LEAST_RUN && 2 * time > first && sizes.zip(&self.sizes).any(|(now, &then)| SHIFT * now < then) {
            self.wasted += time - LEAST_RUN;
        }
        self.runs += 1;
        self.last = time;
        self.spent += time;
        self.total += time;
    }

    /// Whether the present plan should give way, now that the joined flows have these sizes.
    pub fn is_due(&self, sizes: impl Iterator<Item = u64>) -> bool {
        let worth = self.worth;
        // Each time that the work has doubled, an index may have come to pay, and the probes have told more.
        if self.spent > worth && self.spent > self.total - self.spent && self.runs > 1 {
            return true;
        }
        if self.wasted > self.tolerated {
            return true;
        }
        let mut has_shifted = false;
        let mut growth = 1.0;
        for (now, &then) in sizes.zip(&self.sizes) {
            has_shifted |= now.max(then) + NEGLIGIBLE_ROWS > SHIFT * (now.min(then) + NEGLIGIBLE_ROWS);
            growth *= (now as f64 / then as f64).max(1.0);
        }
        // At worst, the time of a run grows with all its inputs at once.
        (has_shifted || growth > JOINT_SHIFT) && self.last.as_secs_f64() * growth > worth.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs before which a query is planned again, if a plan takes 10 µs.
    fn revisions(runs: impl Iterator<Item = (u64, u64)>) -> Vec<u64> {
        let mut history = History::default();
        let mut revisions = Vec::new();
        for (rows, micros) in runs {
            if history.runs == 0 || history.is_due([rows].into_iter()) {
                revisions.push(history.runs);
                history.note_plan(vec![rows], Duration::from_micros(10));
            }
            history.note_run([rows].into_iter(), Duration::from_micros(micros));
        }
        revisions
    }

    #[test]
    fn steady_work_is_planned_once_for_each_doubling() {
        assert_eq!(revisions((0..1000).map(|_| (100, 2))), [0, 81, 163, 327, 655]);
    }

    #[test]
    fn a_shift_counts_only_where_it_may_cost_time() {
        assert_eq!(revisions([(1000, 1), (9000, 9), (10, 1)].into_iter()), [0]);
        assert_eq!(revisions([(1000, 100), (9000, 900)].into_iter()), [0, 1]);
    }

    #[test]
    fn a_plan_that_does_not_follow_a_smaller_delta_is_revised() {
        assert_eq!(revisions([(1000, 50), (10, 45), (10, 1)].into_iter()), [0, 2]);
        assert_eq!(revisions([(1000, 50), (10, 2), (10, 1)].into_iter()), [0]);
    }
}
