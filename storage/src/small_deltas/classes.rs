//! Unites the classes of an equivalence pair by pair, where a reconciliation takes a score of queries for each round.
//!
//! It keeps what the reconciliation does: values are numbered as they come, and the label of a class is its least number.

use draupnir_cursors::{Cursor, Probes, Result, Sink, Version, Word, word};

use super::DeltaTable;
use crate::words::Words;

/// Takes pairs of values, and adds to the tables of their labels and their numbers.
pub struct ClassSink<'c> {
    classes: &'c DeltaTable<'c>,
    numbers: &'c DeltaTable<'c>,
    /// The known rows of the classes.
    known: Option<Box<dyn Cursor + 'c>>,
    /// The values of a label, as of the last commit.
    by_label: Box<dyn Cursor + 'c>,
    next_number: u64,
    members: Words,
}

impl<'c> ClassSink<'c> {
    /// `numbered` values have a number so far. The `known` rows of the classes come by value and by label.
    pub fn new(
        [classes, numbers]: [&'c DeltaTable<'c>; 2],
        numbered: u64,
        known: Option<[Box<dyn Cursor + 'c>; 2]>,
    ) -> Result<Self> {
        let (known, by_label) = known.map(|[by_value, by_label]| (by_value, by_label)).unzip();
        let by_label = classes.cursor(&[1, 0], 1, Version::All, by_label)?;
        Ok(Self { classes, numbers, known, by_label, next_number: numbered, members: Words::new(classes.budget) })
    }

    /// The label of a value after the pairs so far, if it has one.
    #[inline]
    fn label(&mut self, value: Word) -> Result<Option<Word>> {
        let log = self.classes.log.borrow();
        let mut label = log.indexes[0].find(&log.words, |_| value).newest.map(|row| log.row(row)[1]);
        if let Some(known) = self.known.as_mut().filter(|_| label.is_none()) {
            known.sets(&Probes::new(&[&[value]], 1), &mut |_, set| {
                set.for_each(|known| label = Some(known));
                Ok(())
            })?;
        }
        Ok(label)
    }

    /// Numbers a new value, and puts it in the class of a label or else in one of its own. It gives its label.
    fn add(&mut self, value: Word, label: Option<Word>) -> Result<Word> {
        let number = word::from_number(self.next_number as i64);
        self.next_number += 1;
        let label = label.unwrap_or(number);
        offer(self.numbers, [value, number])?;
        offer(self.classes, [value, label]).map(|()| label)
    }

    /// Moves the values of one class to another.
    fn relabel(&mut self, from: Word, to: Word) -> Result<()> {
        let Self { classes, by_label, members, .. } = self;
        members.clear();
        by_label.sets(&Probes::new(&[&[from]], 1), &mut |_, set| {
            classes.quota.spend_work(set.count())?;
            members.extend_from_set(set).map(drop)
        })?;
        let log = classes.log.borrow();
        classes.quota.spend_work(log.len - log.delta.end)?;
        let pending = (log.delta.end..log.len).map(|row| log.row(row));
        pending.filter(|row| row[1] == from).try_for_each(|row| members.push(row[0]))?;
        drop(log);
        members.iter().try_for_each(|&value| offer(classes, [value, to]))
    }
}

fn offer(table: &DeltaTable, row: [Word; 2]) -> Result<()> {
    table.log.borrow_mut().offer(table.quota, |column| row[column])
}

impl Sink for ClassSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.classes.quota.spend_work(rows)?;
        for (&one, &other) in columns[0][..rows].iter().zip(columns[1]) {
            match (self.label(one)?, self.label(other)?) {
                (Some(ours), Some(theirs)) if ours == theirs => {}
                (Some(ours), Some(theirs)) => self.relabel(ours.max(theirs), ours.min(theirs))?,
                (label @ Some(_), None) => _ = self.add(other, label)?,
                (None, label) => {
                    let shared = self.add(one, label)?;
                    if label.is_none() && other != one {
                        self.add(other, Some(shared))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
