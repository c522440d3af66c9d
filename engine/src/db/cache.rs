//! Brings keys into partial relations, and evicts those that were asked for longest ago.
//!
//! The time of a key is renewed only when it is about to matter, so that most questions write nothing.

use draupnir_cursors::{Backing, Merge, Result as Stored, Word};
use draupnir_ir::RelationId;
use draupnir_planner::stored::Partial;
use draupnir_storage::{Frozen, Tree, Workspace};

use super::State;
use super::state::Entry;
use super::work::Work;
use crate::Error;
use crate::table::{Change, Table};

/// One partial relation takes this fraction of the budget at most, unless the keys of one question take more.
const BUDGET_SHARE: usize = 4;

impl State {
    /// A state that has some keys of partial relations, if it differs from this state.
    pub(super) fn with_keys(&self, work: &Work, keys: &[(RelationId, Vec<Word>)]) -> Result<Option<Self>, Error> {
        let (workspace, mut next) = (work.workspace(), None::<Self>);
        let whole = work.site.options.budget.as_ref().map_or(0, |budget| budget.options().memory_limit());
        let room = workspace.scaled(whole / BUDGET_SHARE, 4 << 10) as u64;
        for (id, partial) in &self.design.model.partial {
            let asked = keys.iter().filter(|(relation, _)| relation == id);
            let words: Vec<Word> = asked.flat_map(|(_, key)| key).copied().collect();
            if words.is_empty() {
                continue;
            }
            let (asked, now) =
                (Frozen::of_rows(workspace, partial.key.len(), &words)?, self.entries[partial.keys].clock);
            let missing = asked.without(workspace, &self.rows(partial.keys))?;
            if missing.rows() == 0
                && (2 * self.cached_bytes(partial) < room || !self.any_is_cold(workspace, partial, &asked)?)
            {
                continue;
            }
            let state = next.get_or_insert_with(|| self.clone());
            state.admit(work, partial, missing)?;
            state.stamp(workspace, partial, &words, now)?;
            while state.cached_bytes(partial) > room && state.rows(partial.keys).rows() > asked.rows() {
                state.evict(work, partial)?;
            }
        }
        Ok(next)
    }

    fn cached_bytes(&self, partial: &Partial) -> u64 {
        [partial.keys, partial.cached].iter().flat_map(|&id| self.entries[id].tables()).map(Table::bytes).sum()
    }

    fn stamps(&self, partial: &Partial) -> Frozen {
        self.entries[partial.keys].ranks.as_ref().map_or(Frozen::empty(partial.key.len() + 1), |it| it.rows.clone())
    }

    /// The keys with their times, that are to stay at the next eviction.
    fn warm(&self, workspace: &Workspace, partial: &Partial) -> Stored<Frozen> {
        let (stamps, now) = (self.stamps(partial), self.entries[partial.keys].clock);
        let mut oldest = now;
        filtered(workspace, &stamps, |row| {
            oldest = oldest.min(row[partial.key.len()]);
            false
        })?;
        filtered(workspace, &stamps, |row| 2 * row[partial.key.len()] + 1 >= oldest + now)
    }

    fn any_is_cold(&self, workspace: &Workspace, partial: &Partial, asked: &Frozen) -> Stored<bool> {
        let warm = self.warm(workspace, partial)?.projected(workspace, &Vec::from_iter(0..partial.key.len()))?;
        Ok(asked.without(workspace, &warm)?.rows() > 0)
    }

    fn stamp(&mut self, workspace: &Workspace, partial: &Partial, keys: &[Word], now: u64) -> Stored<()> {
        let (arity, stamps) = (partial.key.len(), self.stamps(partial));
        let stale = filtered(workspace, &stamps, |row| keys.chunks(arity).any(|key| row.starts_with(key)))?;
        let fresh: Vec<Word> = keys.chunks(arity).flat_map(|key| key.iter().copied().chain([now])).collect();
        let stamps = stamps.changed(workspace, &Frozen::of_rows(workspace, arity + 1, &fresh)?, &stale)?;
        (self.entries[partial.keys].ranks, self.entries[partial.keys].clock) = (Some(stamps.into()), now + 1);
        Ok(())
    }

    /// The entry of the cached rows of some keys alone.
    fn of_keys(&self, work: &Work, partial: &Partial, keys: Frozen) -> Result<Entry, Error> {
        let mut alone = self.clone();
        alone.entries[partial.keys].table = Some(keys.into());
        let units = self.design.model.units.iter().filter(|unit| unit.members == [partial.cached]);
        Ok(units
            .map(|unit| alone.compute(work, unit))
            .next()
            .transpose()?
            .and_then(|mut it| it.pop())
            .unwrap_or_default()
            .1)
    }

    /// The rows of different keys have nothing to do with each other, so they are computed apart and put together.
    fn admit(&mut self, work: &Work, partial: &Partial, missing: Frozen) -> Result<(), Error> {
        let grown = |table: Table, added: &Frozen| {
            table.changed(work.workspace(), &Change { added: added.clone(), removed: Frozen::empty(added.arity()) })
        };
        let more = self.of_keys(work, partial, missing.clone())?;
        self.entries[partial.keys].table = Some(grown(self.table(partial.keys), &missing)?);
        let entry = &mut self.entries[partial.cached];
        for (table, more) in [(&mut entry.table, more.table), (&mut entry.ranks, more.ranks)] {
            *table = table.take().zip(more).map(|(table, more)| grown(table, &more.rows)).transpose()?;
        }
        (entry.clock, entry.cost) = (entry.clock.max(more.clock), entry.cost + more.cost);
        Ok(())
    }

    fn evict(&mut self, work: &Work, partial: &Partial) -> Result<(), Error> {
        let (workspace, warm) = (work.workspace(), self.warm(work.workspace(), partial)?);
        let keys = warm.projected(workspace, &Vec::from_iter(0..partial.key.len()))?;
        let mut entry = self.of_keys(work, partial, keys.clone())?;
        entry.table =
            entry.table.map(|it| Table::of(workspace, it.rows, Some(&self.table(partial.cached)))).transpose()?;
        self.entries[partial.cached] = entry;
        self.entries[partial.keys].table = Some(Table::of(workspace, keys, Some(&self.table(partial.keys)))?);
        self.entries[partial.keys].ranks = Some(warm.into());
        Ok(())
    }
}

fn filtered(workspace: &Workspace, rows: &Frozen, mut passes: impl FnMut(&[Word]) -> bool) -> Stored<Frozen> {
    let (tree, mut row) = (Tree::new(workspace, rows.arity(), Merge::Distinct), Vec::new());
    let mut sink = tree.sink_of_new_rows()?;
    rows.scan(workspace, |batch| {
        for at in 0..batch.len {
            row.clear();
            row.extend(batch.columns[..rows.arity()].iter().map(|column| column[at]));
            if passes(&row) {
                sink.push(&row.chunks(1).collect::<Vec<_>>(), 1)?;
            }
        }
        Ok(())
    })?;
    sink.finish()?;
    tree.freeze()
}
