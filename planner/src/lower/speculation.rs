//! Computes parts of a rule ahead of it, on the bet that they do not overflow.
//!
//! Such a part also sees bindings that the rest of the rule rejects, for which an overflow is no error. So each task that
//! reads one is lowered a second time with nothing ahead of it, and that runs if the bet is lost.

use super::{Groups, Lowering};
use crate::{Query, Stratum, Task};

impl Lowering<'_> {
    /// Adds the stratum of a task that fills a flow ahead of the rule that needs it.
    pub(super) fn add_stratum_ahead(&mut self, task: Task) {
        let member = task.query.target;
        let is_speculative =
            self.program.is_checked && (task.queries().any(Query::may_overflow) || self.speculates(&task));
        self.speculative.extend(is_speculative.then_some(member));
        self.graph.strata.push(Stratum {
            members: vec![member],
            once: vec![task],
            is_speculative,
            ..Stratum::default()
        });
    }

    /// Lowers a rule, and gives it a fallback if it needs one.
    pub(super) fn with_fallback(&mut self, lower: impl Fn(&mut Self) -> Task) -> Task {
        let mut task = lower(self);
        if self.speculates(&task) {
            let groups = std::mem::replace(&mut self.groups, Groups::Guarded);
            task.fallback = Some(Box::new(lower(self)));
            self.groups = groups;
        }
        task
    }

    pub(super) fn speculates(&self, task: &Task) -> bool {
        task.reads().any(|flow| self.speculative.contains(&flow))
    }
}
