//! Numbers, picks or folds the rows of each group, which come in the order of their values.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{BATCH, Batch, Cursor, Morsel, Result, Sink, Word, word};
use draupnir_planner::{GroupAction, OrderedGroups};

use crate::expr::{Evaluator, Term};
use crate::operator::Environment;

/// One thread's operator for any [`GroupAction`] but a call, a summary, the best symbol and a choice with several keys.
pub struct GroupFold<'a> {
    environment: &'a Environment,
    groups: &'a OrderedGroups,
    counter: &'a AtomicU64,
    terms: Vec<Term>,
    evaluator: Evaluator<'a>,
    /// The two operands of a term, and its value.
    operands: [Vec<Word>; 3],
    /// The first row of the group at hand, with the folds so far.
    group: Option<Vec<Word>>,
    /// One batch of the rows of the target.
    out: Vec<Batch>,
    arity: usize,
    sink: Box<dyn Sink + 'a>,
}

impl<'a> GroupFold<'a> {
    /// `counter` gives the next number, and `arity` is that of the rows that `sink` takes.
    pub fn new(
        environment: &'a Environment,
        groups: &'a OrderedGroups,
        counter: &'a AtomicU64,
        arity: usize,
        sink: Box<dyn Sink + 'a>,
    ) -> Result<Self> {
        let terms = match &groups.action {
            GroupAction::Join(terms) => &terms[..],
            GroupAction::Fold(term) => std::slice::from_ref(term),
            _ => &[],
        };
        let terms =
            terms.iter().map(|term| Term::compile(term, &|at| at, environment.context())).collect::<Result<_>>()?;
        let evaluator = Evaluator::new(environment.context());
        let operands = [(); 3].map(|()| vec![0]);
        let mut out = environment.batches.take(&[arity])?;
        out[0].len = 0;
        Ok(Self { environment, groups, counter, terms, evaluator, operands, group: None, out, arity, sink })
    }

    /// Takes a morsel of a cursor that is sorted by group and value, and whose morsels part no group.
    pub fn scan(&mut self, cursor: &mut dyn Cursor, morsel: Morsel, arity: usize) -> Result<()> {
        let mut batches = self.environment.batches.take(&[arity])?;
        let mut row = vec![0; arity];
        cursor.scan(morsel, arity, &mut batches[0], &mut |batch| {
            (0..batch.len).try_for_each(|at| {
                row.iter_mut().zip(&batch.columns).for_each(|(word, column)| *word = column[at]);
                self.take(&row)
            })
        })?;
        self.environment.batches.give_back(batches);
        Ok(())
    }

    fn take(&mut self, row: &[Word]) -> Result<()> {
        let number = |step: u64| word::from_number(self.counter.fetch_add(step, Relaxed) as i64);
        match self.groups.action {
            GroupAction::Apply(_) | GroupAction::Summarise(_) | GroupAction::BestSymbol(_) | GroupAction::Choose(_) => {
                unreachable!("it has an operator of its own")
            }
            GroupAction::Append | GroupAction::Number | GroupAction::Rank => {
                self.give(row.iter().copied().chain([number(1)]))
            }
            GroupAction::Count(step) => self.give(row.iter().copied().chain([number(step)])),
            GroupAction::First | GroupAction::Join(_) | GroupAction::Fold(_) => self.fold(row),
        }
    }

    fn fold(&mut self, row: &[Word]) -> Result<()> {
        let key_len = self.groups.key_len;
        let (mut group, opens) = match self.group.take() {
            Some(group) if group[..key_len] == row[..key_len] => (group, false),
            Some(mut group) => {
                self.give_group(&group)?;
                group.copy_from_slice(row);
                (group, true)
            }
            None => (row.to_vec(), true),
        };
        if let GroupAction::Fold(_) = self.groups.action {
            // The fold takes the place of the first item, and starts from the end of the key.
            let mut value = group[key_len - usize::from(opens)];
            for _ in 0..word::to_number(row[key_len + 1]) {
                value = self.apply(0, value, row[key_len])?;
            }
            group[key_len] = value;
        } else if !opens {
            for term in 0..self.terms.len() {
                group[key_len + term] = self.apply(term, group[key_len + term], row[key_len + term])?;
            }
        }
        self.group = Some(group);
        Ok(())
    }

    fn apply(&mut self, term: usize, so_far: Word, item: Word) -> Result<Word> {
        self.environment.budget.check_interrupt()?;
        let (operands, value) = self.operands.split_at_mut(2);
        operands[0][0] = so_far;
        operands[1][0] = item;
        let mut failed = Vec::new();
        self.evaluator.eval(&self.terms[term], operands, 1, &mut value[0], &mut failed)?;
        if !failed.is_empty() {
            return Err(self.environment.functors.fail(self.evaluator.failure(&self.terms[term], operands, 0)?));
        }
        Ok(value[0][0])
    }

    fn give_group(&mut self, group: &[Word]) -> Result<()> {
        let key_len = self.groups.key_len;
        match self.groups.action {
            GroupAction::Fold(_) => self.give(group[..key_len - 1].iter().copied().chain([group[key_len]])),
            _ => self.give(group.iter().copied()),
        }
    }

    fn give(&mut self, row: impl Iterator<Item = Word>) -> Result<()> {
        let out = &mut self.out[0];
        out.columns.iter_mut().zip(row).for_each(|(column, word)| column[out.len] = word);
        out.len += 1;
        if out.len == BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let out = &mut self.out[0];
        self.sink.push(&out.leading(self.arity), out.len)?;
        out.len = 0;
        Ok(())
    }

    /// Ends the last group, and finishes the sink.
    pub fn finish(mut self) -> Result<()> {
        self.group.take().map_or(Ok(()), |group| self.give_group(&group))?;
        self.flush()?;
        self.environment.batches.give_back(self.out);
        self.sink.finish()
    }
}
