//! Brings keys into partial relations, and evicts those that were asked for longest ago.
//!
//! The time of a key is renewed only when it is about to matter, so that most questions write nothing.

use std::borrow::Cow;

use draupnir_cursors::{Result as Stored, Word};
use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::stored::Partial;
use draupnir_runtime::{Change, Execution, Table, View, Views};
use draupnir_storage::{Frozen, Workspace};

/// One partial relation takes this fraction of the budget at most, unless the keys of one question take more.
const BUDGET_SHARE: usize = 4;

/// One partial relation of some views.
struct KeyCache<'a> {
    execution: Execution<'a>,
    partial: &'a Partial,
    views: Cow<'a, Views>,
}

/// Views that have some keys of partial relations, unless `views` have them already.
pub(crate) fn with_keys(
    execution: Execution,
    views: &Views,
    keys: &[(RelationId, Vec<Word>)],
) -> Result<Option<Views>, Error> {
    let workspace = execution.workspace;
    let whole = execution.resources.budget.as_ref().map_or(0, |budget| budget.resources().memory_limit());
    let room = workspace.scaled(whole / BUDGET_SHARE, 4 << 10) as u64;
    let mut next = Cow::Borrowed(views);
    for (id, partial) in &views.catalog.model.partial {
        let words: Vec<Word> =
            keys.iter().filter(|(relation, _)| relation == id).flat_map(|(_, key)| key).copied().collect();
        if !words.is_empty() {
            let mut cache = KeyCache { execution, partial, views: next };
            cache.ask(&words, room)?;
            next = cache.views;
        }
    }
    Ok(if let Cow::Owned(views) = next { Some(views) } else { None })
}

impl KeyCache<'_> {
    /// Brings some keys in, and evicts others until all take no more than `room`.
    fn ask(&mut self, words: &[Word], room: u64) -> Result<(), Error> {
        let workspace = self.execution.workspace;
        let asked = Frozen::of_rows(workspace, self.partial.key.len(), words)?;
        let missing = asked.without(workspace, &self.keys().rows)?;
        if missing.rows() == 0
            && (2 * self.bytes() < room || asked.without(workspace, &self.without_times(&self.warm()?)?)?.rows() == 0)
        {
            return Ok(());
        }
        self.admit(missing)?;
        self.stamp(words)?;
        while self.bytes() > room && self.keys().rows.rows() > asked.rows() {
            self.evict()?;
        }
        Ok(())
    }

    fn keys(&self) -> Table {
        self.views.table(self.partial.keys)
    }

    fn bytes(&self) -> u64 {
        [self.partial.keys, self.partial.cached]
            .iter()
            .flat_map(|&id| self.views.entries[id].tables())
            .map(Table::bytes)
            .sum()
    }

    /// The keys with their times, and the time now.
    fn stamps(&self) -> (Frozen, u64) {
        let View { ranks, clock, .. } = &self.views.entries[self.partial.keys];
        (ranks.as_ref().map_or(Frozen::empty(self.partial.key.len() + 1), |it| it.rows.clone()), *clock)
    }

    fn without_times(&self, stamps: &Frozen) -> Stored<Frozen> {
        stamps.projected(self.execution.workspace, &Vec::from_iter(0..self.partial.key.len()))
    }

    /// The keys with their times, that are to stay at the next eviction.
    fn warm(&self) -> Stored<Frozen> {
        let (stamps, now) = self.stamps();
        let time = self.partial.key.len();
        let mut oldest = now;
        stamps.scan(self.execution.workspace, |batch| {
            oldest = batch.columns[time][..batch.len].iter().copied().fold(oldest, u64::min);
            Ok(())
        })?;
        filtered(self.execution.workspace, &stamps, |row| 2 * row[time] + 1 >= oldest + now)
    }

    fn stamp(&mut self, keys: &[Word]) -> Stored<()> {
        let workspace = self.execution.workspace;
        let arity = self.partial.key.len();
        let (stamps, now) = self.stamps();
        let stale = filtered(workspace, &stamps, |row| keys.chunks(arity).any(|key| row.starts_with(key)))?;
        let fresh: Vec<Word> = keys.chunks(arity).flat_map(|key| key.iter().copied().chain([now])).collect();
        let view = &mut self.views.to_mut().entries[self.partial.keys];
        view.ranks = Some(stamps.changed(workspace, &Frozen::of_rows(workspace, arity + 1, &fresh)?, &stale)?.into());
        view.clock = now + 1;
        Ok(())
    }

    /// The view of the cached rows of some keys alone.
    fn of_keys(&self, keys: Frozen) -> Result<View, Error> {
        let mut alone = Views::clone(&self.views);
        alone.entries[self.partial.keys].table = Some(keys.into());
        let unit = alone.catalog.model.units.iter().find(|unit| unit.members == [self.partial.cached]);
        let computed = unit.map(|unit| alone.compute(self.execution, unit)).transpose()?;
        Ok(computed.and_then(|mut it| it.pop()).unwrap_or_default().1)
    }

    /// The rows of different keys have nothing to do with each other, so they are computed apart and put together.
    fn admit(&mut self, missing: Frozen) -> Result<(), Error> {
        let workspace = self.execution.workspace;
        let grown = |table: Table, added: &Frozen| {
            table.changed(workspace, &Change { added: added.clone(), removed: Frozen::empty(added.arity()) })
        };
        let more = self.of_keys(missing.clone())?;
        let keys = grown(self.keys(), &missing)?;
        let entries = &mut self.views.to_mut().entries;
        entries[self.partial.keys].table = Some(keys);
        let view = &mut entries[self.partial.cached];
        for (table, more) in [(&mut view.table, more.table), (&mut view.ranks, more.ranks)] {
            *table = table.take().zip(more).map(|(table, more)| grown(table, &more.rows)).transpose()?;
        }
        view.clock = view.clock.max(more.clock);
        view.cost += more.cost;
        Ok(())
    }

    fn evict(&mut self) -> Result<(), Error> {
        let workspace = self.execution.workspace;
        let warm = self.warm()?;
        let keys = self.without_times(&warm)?;
        let mut view = self.of_keys(keys.clone())?;
        view.table = view
            .table
            .map(|it| Table::of(workspace, it.rows, Some(&self.views.table(self.partial.cached))))
            .transpose()?;
        let keys = Table::of(workspace, keys, Some(&self.keys()))?;
        let entries = &mut self.views.to_mut().entries;
        entries[self.partial.cached] = view;
        entries[self.partial.keys].table = Some(keys);
        entries[self.partial.keys].ranks = Some(warm.into());
        Ok(())
    }
}

fn filtered(workspace: &Workspace, rows: &Frozen, is_wanted: impl Fn(&[Word]) -> bool) -> Stored<Frozen> {
    let mut row = Vec::new();
    Frozen::collect(workspace, rows.arity(), |sink| {
        rows.scan(workspace, |batch| {
            for at in 0..batch.len {
                row.clear();
                row.extend(batch.columns[..rows.arity()].iter().map(|column| column[at]));
                if is_wanted(&row) {
                    sink.push(&row.chunks(1).collect::<Vec<_>>(), 1)?;
                }
            }
            Ok(())
        })
    })
}
