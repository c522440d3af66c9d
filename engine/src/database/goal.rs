//! What a snapshot is asked to account for.

/// A fact for [`Snapshot::why_with`](crate::Snapshot::why_with), and how much of its proof is wanted.
#[derive(Clone, Debug)]
#[must_use]
pub struct Goal {
    pub(super) form: GoalForm,
    pub(super) depth: usize,
}

#[derive(Clone, Debug)]
pub(super) enum GoalForm {
    Fact(String),
    /// The name of a relation, and a line.
    Row(String, Vec<u8>),
}

impl Goal {
    /// A fact as a program has it, such as `path(1, 9)`.
    pub fn fact(text: impl Into<String>) -> Self {
        Self { form: GoalForm::Fact(text.into()), depth: usize::MAX }
    }

    /// A row of a relation as `draupnir query` prints it: its values in [`Notation::Tsv`](crate::Notation::Tsv), with tabs
    /// between.
    pub fn row(relation: impl Into<String>, line: impl Into<Vec<u8>>) -> Self {
        Self { form: GoalForm::Row(relation.into(), line.into()), depth: usize::MAX }
    }

    /// Ends a proof at this [depth](crate::Step::depth). A step there that has more below it is
    /// [`Cut`](crate::StepKind::Cut), and costs nothing to prove. Why a fact does not hold is always told in full.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}
