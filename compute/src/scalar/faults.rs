//! Remembers the first step that failed for each row. It costs nothing until one does.

use super::refusal::Failure;

#[derive(Default)]
pub(crate) struct Faults {
    /// The step of each row. Rows past the end have not failed.
    steps: Vec<Option<u32>>,
    /// The step that is running.
    pub current_step: u32,
    /// Why the latest call of a closure or a function failed.
    pub latest: Option<Failure>,
}

impl Faults {
    pub fn clear(&mut self) {
        self.steps.clear();
    }

    #[cold]
    pub fn mark(&mut self, row: usize) {
        if row >= self.steps.len() {
            self.steps.resize(row + 1, None);
        }
        self.steps[row].get_or_insert(self.current_step);
    }

    /// Marks a row whose call of a closure or a function has failed.
    pub fn mark_call(&mut self, row: usize, failure: Failure) {
        self.mark(row);
        self.latest = Some(failure);
    }

    /// Forgets failures from a step on, for the rows that would have skipped those steps.
    pub fn forgive(&mut self, from_step: usize, skipped: impl Fn(usize) -> bool, rows: usize) {
        for (row, step) in self.steps.iter_mut().enumerate().take(rows) {
            step.take_if(|step| *step as usize >= from_step && skipped(row));
        }
    }

    pub fn step_of(&self, row: usize) -> Option<usize> {
        self.steps.get(row).copied().flatten().map(|step| step as usize)
    }

    /// Marks the rows that pass a test.
    #[cold]
    pub fn mark_where(&mut self, rows: usize, fails: impl Fn(usize) -> bool) {
        (0..rows).filter(|&row| fails(row)).for_each(|row| self.mark(row));
    }

    /// The rows that failed among the first `rows`, ascending.
    pub fn rows(&self, rows: usize) -> impl Iterator<Item = usize> {
        (0..rows.min(self.steps.len())).filter(|&row| self.steps[row].is_some())
    }
}
