//! Tells when a run reads the same data back from disk again and again, which rule does that, and what would end it.

use draupnir_storage::Budget;
use serde::Serialize;

use super::json::JsonId;
use super::rules::RuleProfiles;

/// A run thrashes once it has read back so many times the most that it has had on disk. Sorts and merges stay below that,
/// since each of their passes is read once.
const REREADS: u64 = 10;

/// What a rule reads must fit in half of the working memory. This leaves an eighth more, since it may still be growing.
const LIMIT_PER_BYTE: f64 = 2.25;

#[derive(Clone, Copy, Serialize)]
pub(super) struct Thrashing {
    /// The rule that has read back the most.
    pub rule: JsonId<'R'>,
    /// The memory budget in which all that it reads would stay in memory.
    pub budget: usize,
}

impl Thrashing {
    pub fn of(budget: &Budget, rules: &RuleProfiles) -> Option<Self> {
        let data = budget.peak_on_disk().max(budget.limit()) as u64;
        let readers = rules.entries.iter().enumerate().filter(|_| budget.bytes_read() > REREADS * data);
        let (rule, worst) = readers.filter(|(_, rule)| rule.read_back > data).max_by_key(|(_, rule)| rule.read_back)?;
        let limit = ((worst.working_set as f64 * LIMIT_PER_BYTE) as usize).max(2 * budget.limit());
        Some(Self { rule: JsonId(rule), budget: budget.advise(limit).bytes().next_multiple_of(1 << 20) })
    }
}
