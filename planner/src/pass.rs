//! Work that depends on the order of rows, which no query can do.

use draupnir_datalog::program::Expr;

use crate::FlowId;

/// Takes the rows of a complete flow group by group, each group in the order of its values, and adds to another flow.
///
/// Groups are independent, so they run in parallel. Both flows store their columns in the declared order.
#[derive(Clone, Debug)]
pub struct Pass {
    /// The leading columns that make a group.
    pub key_len: usize,
    /// What becomes of the rows.
    pub action: Action,
    /// Takes the result. Unless the action is [`Action::Append`], it is made anew, and lives as long as the source.
    pub target: FlowId,
}

/// What a [`Pass`] does. In a term, variable 0 is the value so far and variable 1 the item.
#[derive(Clone, Debug)]
pub enum Action {
    /// Gives each row with a number after it, going on from the size of the target. With several groups the numbers
    /// depend on the threads.
    Append,
    /// Gives each row with the first of this many values of the program's one counter.
    Count(u64),
    /// Gives the first row of each group.
    First,
    /// Gives each row that agrees on none of these keys with a row that was given before.
    Choose(Vec<Vec<usize>>),
    /// Gives one row for each group, with each column after the key folded by its term.
    Join(Vec<Expr>),
    /// The key ends in an initial value, and an item and its number of occurrences follow. It gives the rest of the
    /// key, and the fold of the items.
    Fold(Expr),
}

impl Action {
    /// For `explain`.
    pub fn describe(&self) -> &'static str {
        match self {
            Self::Append => "number the new values in order",
            Self::Count(_) => "count the bindings in order",
            Self::First => "take the least row of each key",
            Self::Choose(_) => "take in order each row whose keys are free",
            Self::Join(_) => "join the values of each key",
            Self::Fold(_) => "fold the items of each group in order",
        }
    }
}
