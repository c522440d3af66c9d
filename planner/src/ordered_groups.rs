//! Work that depends on the order of rows, which no query can do.

use draupnir_cursors::End;
use draupnir_ir::{Expr, FunctorId, Lookup};
use serde::{Deserialize, Serialize};

use crate::{FlowId, Summary};

/// An operator that takes the rows of a complete flow group by group, each group in the order of its values, and adds
/// to another flow.
///
/// Groups are independent, so they run in parallel. Both flows store their columns in the declared order.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct OrderedGroups {
    /// The leading columns that make a group.
    pub key_len: usize,
    /// What becomes of the rows.
    pub action: GroupAction,
    /// Takes the result. Unless the action is [`GroupAction::Append`], it is made anew, and lives as long as the source.
    pub target: FlowId,
}

/// What an [`OrderedGroups`] operator does. In a term, variable 0 is the value so far and variable 1 the item.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum GroupAction {
    /// Gives each row with a number after it, going on from the size of the target. With several groups the numbers
    /// depend on the threads.
    Append,
    /// Gives each row with its place in the order.
    Number,
    /// Gives each symbol with its place in the order that inequalities have, in which every byte of a long one counts.
    Rank,
    /// Gives each row with the first of this many values of the program's one counter.
    Count(u64),
    /// Gives the first row of each group.
    First,
    /// One symbol follows the key. It gives the row with the least or the greatest of each group.
    BestSymbol(End),
    /// Gives each row that agrees on none of these keys with a row that was given before.
    Choose(Vec<Vec<usize>>),
    /// Gives one row for each group, with each column after the key folded by its term.
    Join(Vec<Expr>),
    /// The key ends in an initial value, and an item and its number of occurrences follow. It gives the rest of the
    /// key, and the fold of the items.
    Fold(Expr),
    /// A position and a value follow the key, and the flow folds the values. It gives their summary.
    Summarise(Summary),
    /// Calls a function for each row, in any order, and gives the row with each value of that call.
    Apply(Box<Apply>),
}

/// The call of a function that reads streams or relations.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Apply {
    /// What is called.
    pub function: FunctorId,
    /// The function's name, for people.
    pub name: String,
    /// Constants, and variables that stand for columns.
    pub arguments: Vec<Expr>,
    /// The items of all its streams. Their key is that of the operator.
    pub items: Option<Ordered>,
    /// What it looks up.
    pub tables: Vec<(Lookup, Ordered)>,
}

/// A flow in which the order of the words is the order in which a function takes the rows of each key.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Ordered {
    /// The flow, which stores its columns in the declared order.
    pub flow: FlowId,
    /// The leading columns that are sought.
    pub key_len: usize,
    /// If it has several streams, the place after the key of the column that says which a row is of.
    pub tag: Option<usize>,
    /// For each stream, the places after the key of the columns that the function takes.
    pub taken: Vec<Vec<usize>>,
}

impl Apply {
    /// The flows that it reads.
    pub fn reads(&self) -> impl Iterator<Item = &Ordered> {
        self.items.iter().chain(self.tables.iter().map(|(_, table)| table))
    }
}

impl GroupAction {
    /// The action in words, for `explain`.
    pub fn describe(&self) -> String {
        String::from(match self {
            Self::Apply(call) if call.items.is_some() => {
                return format!("run @{} on the items of each group in order", call.name);
            }
            Self::Apply(call) => return format!("run @{} for each row", call.name),
            Self::Number => "number the values in order",
            Self::Rank => "rank the symbols",
            Self::Append => "number the new values in order",
            Self::Count(_) => "count the bindings in order",
            Self::First => "take the least row of each key",
            Self::BestSymbol(End::Least) => "take the least symbol of each key",
            Self::BestSymbol(End::Greatest) => "take the greatest symbol of each key",
            Self::Choose(_) => "take in order each row whose keys are free",
            Self::Join(_) => "join the values of each key",
            Self::Summarise(Summary::Running) => "fold the items up to each position",
            Self::Summarise(Summary::Blocks) => "fold the items in a tree of blocks",
            Self::Fold(_) => "fold the items of each group in order",
        })
    }
}
