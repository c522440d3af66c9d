//! Overflows in the parts of a rule that are computed ahead of it, which are errors only if the rule needs those rows.

use std::collections::HashSet;

use draupnir_planner::{FlowId, Stratum, Task};

/// What has come of the [speculative](Stratum::is_speculative) strata.
#[derive(Default)]
pub(crate) struct Speculation {
    /// The member of the one that is running.
    running: Option<FlowId>,
    /// The members of those in which something has overflowed.
    spoiled: HashSet<FlowId>,
}

impl Speculation {
    /// Notes that a stratum starts.
    pub fn begin(&mut self, stratum: &Stratum) {
        self.running = stratum.is_speculative.then(|| stratum.members[0]);
        if stratum.once.iter().any(|task| self.reads_spoiled(task)) {
            self.spoil();
        }
    }

    /// Takes an overflow upon the stratum that is running, if that is speculative, and says whether it is.
    pub fn spoil(&mut self) -> bool {
        self.spoiled.extend(self.running);
        self.running.is_some()
    }

    pub fn has_spoiled(&self) -> bool {
        !self.spoiled.is_empty()
    }

    pub fn reads_spoiled(&self, task: &Task) -> bool {
        !self.spoiled.is_empty() && task.reads().any(|flow| self.spoiled.contains(&flow))
    }

    /// The task, or its fallback if it cannot be trusted.
    pub fn variant<'t>(&self, task: &'t Task) -> &'t Task {
        task.fallback.as_deref().filter(|_| self.reads_spoiled(task)).unwrap_or(task)
    }
}
