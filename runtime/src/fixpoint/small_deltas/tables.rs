//! The tables that stand in front of the flows of a [`Schedule`], and their cursors and sinks.

use draupnir_cursors::{Access, Backing, Batch, Cursor, Merge, Result, Sink, Version};
use draupnir_planner::{FlowId, Kernel, Read, Stratum};
use draupnir_storage::{ClassSink, DeltaTable, Keep, Quota};

use super::schedule::Schedule;
use crate::flows::Flows;

/// A member of so few rows is copied to its table, which takes as long as some ordinary rounds, and spares each probe the
/// backing.
const MOST_COPIED_ROWS: usize = 1024;

/// Those copies take about this fraction of the budget at most, at a guess of 256 bytes for a row.
const COPIED_SHARE: usize = 32;
const COPIED_ROW_BYTES: usize = 256;

/// Where the known rows of a flow are: those that are older than the delta with which the loop starts.
#[derive(Clone, Copy)]
struct KnownRows {
    version: Version,
    is_copied: bool,
}

pub(super) struct Tables<'t> {
    flows: &'t Flows<'t>,
    stratum: &'t Stratum,
    schedule: &'t Schedule,
    pub tables: &'t [DeltaTable<'t>],
    known: Vec<KnownRows>,
}

/// A sink, with the members that it adds to.
pub(super) struct Target<'t> {
    pub sink: Box<dyn Sink + 't>,
    pub members: Vec<usize>,
}

/// The read by which the kernel of an equivalence finds the values of a class.
pub(super) fn by_label(classes: FlowId) -> Read {
    Read::sorted(classes, vec![1, 0])
}

/// The table of a flow, with no rows yet.
pub(super) fn empty_table<'t>(
    flows: &Flows<'t>,
    stratum: &Stratum,
    flow: FlowId,
    quota: &'t Quota,
) -> Result<DeltaTable<'t>> {
    let declared = &flows.graph.flows[flow];
    let choice = stratum.reconciliations.iter().find_map(|it| match it.kernel {
        Some(Kernel::Choice { member, key_len }) if member == flow => Some(key_len),
        _ => None,
    });
    let keep = choice.map_or(Keep::Merged(declared.merge.unwrap_or(Merge::Distinct)), |key_len| Keep::First {
        key_len,
        by_words: !declared.order[key_len..].iter().any(|&at| declared.columns[at].kind.is_interned()),
    });
    DeltaTable::new(flows.workspace.budget(), quota, declared.order.len().max(1), keep)
}

impl<'t> Tables<'t> {
    /// The `changed` members and the followers have a delta.
    pub fn new(
        flows: &'t Flows,
        stratum: &'t Stratum,
        schedule: &'t Schedule,
        tables: &'t [DeltaTable<'t>],
        changed: &[FlowId],
    ) -> Self {
        let mut room = flows.workspace.budget().limit() / COPIED_SHARE / COPIED_ROW_BYTES;
        let known = |(place, &flow): (usize, &FlowId)| {
            let has_delta = changed.contains(&flow) || schedule.is_follower(place);
            let version = if has_delta { Version::Old } else { Version::All };
            let rows = flows.receiver(flow).rows(version) as usize;
            let is_copied = rows <= flows.workspace.scaled(MOST_COPIED_ROWS, 2).min(room);
            room -= if is_copied { rows } else { 0 };
            KnownRows { version, is_copied }
        };
        Self { flows, stratum, schedule, tables, known: schedule.flows.iter().enumerate().map(known).collect() }
    }

    /// A cursor of one of the data operators of a table's flow on the known rows, unless those are in the table.
    fn known(&self, table: usize, backing: &'t dyn Backing, access: Access) -> Result<Option<Box<dyn Cursor + 't>>> {
        let KnownRows { version, is_copied } = self.known[table];
        (!is_copied).then(|| backing.cursor(version, access)).transpose()
    }

    /// The cursor of a read, which `backing` would serve in an ordinary round.
    pub fn cursor(&self, read: &Read, backing: &'t dyn Backing) -> Result<Box<dyn Cursor + 't>> {
        let Some(table) = self.schedule.place(read.flow()) else {
            return backing.cursor(read.version(), Access::Resident);
        };
        let known = if read.version() == Version::New { None } else { self.known(table, backing, Access::Resident)? };
        let stored = &self.flows.graph.flows[read.flow()].order;
        let place = |column: &usize| stored.iter().position(|other| other == column);
        let order: Vec<usize> = read.index.order.iter().filter_map(place).collect();
        self.tables[table].cursor(&order, read.key_len(), read.version(), known)
    }

    /// Opens the sink of a flow that a query adds to. `indexes` has the place of the index [`by_label`] of each equivalence.
    pub fn target(&self, flow: FlowId, indexes: &[(FlowId, usize)]) -> Result<Target<'t>> {
        let place = |flow: FlowId| self.schedule.place(flow).expect("a table for each flow that changes");
        let received = |flow: FlowId| self.known(place(flow), self.flows.receiver(flow), Access::Paged);
        let reconciliation = self.stratum.reconciliations.iter().find(|it| it.candidates == flow);
        let flow = match reconciliation.and_then(|it| it.kernel) {
            None => flow,
            Some(Kernel::Choice { member, .. }) => member,
            Some(Kernel::Equivalence { classes, numbers }) => {
                let index = indexes.iter().find(|it| it.0 == classes).expect("an index for each equivalence").1;
                let index = self.flows.states[classes].operators[index].backing.as_ref();
                let known = received(classes)?.zip(self.known(place(classes), index, Access::Paged)?);
                let members = [classes, numbers].map(place);
                let tables = members.map(|table| &self.tables[table]);
                let sink = ClassSink::new(tables, self.flows.rows(numbers), known.map(Into::into))?;
                return Ok(Target { sink: Box::new(sink), members: members.into() });
            }
        };
        let table = place(flow);
        let members = Vec::from_iter((table < self.stratum.members.len()).then_some(table));
        Ok(Target { sink: self.tables[table].sink(received(flow)?), members })
    }

    /// Copies to the table of each member its delta, after the known rows if those are few.
    pub fn load(&self, batch: &mut Batch) -> Result<()> {
        for ((&member, table), known) in self.stratum.members.iter().zip(self.tables).zip(&self.known) {
            let mut copy =
                |version| table.copy_from(self.flows.receiver(member).cursor(version, Access::Paged)?.as_mut(), batch);
            if known.is_copied {
                copy(known.version)?;
            }
            if known.version == Version::Old { copy(Version::New) } else { table.commit() }?;
        }
        Ok(())
    }
}
