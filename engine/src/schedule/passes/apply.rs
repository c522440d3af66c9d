//! The pass that calls a function. Each worker takes a range of the calls, and seeks the items of each in turn.

use draupnir_cursors::{Access, BATCH, Backing, Batch, Probes, Result, Sink, Version, Word};
use draupnir_ir::Expr;
use draupnir_planner::{Apply, Flow, FlowId, OrderedGroups, Read};

use crate::compute::Environment;
use crate::functions::{Leaving, Machine, Outbox, Table, item_width};
use crate::scalar::{encode, show};
use crate::schedule::Scheduler;
use crate::schedule::stages::{DOUBTFUL_COST, morsels};

/// The nanoseconds that a call takes, and each of its items, roughly.
const COSTS: (f64, f64) = (200.0, 20.0);

/// One thread's calls.
struct Caller<'a> {
    environment: &'a Environment,
    call: &'a Apply,
    calls: &'a Flow,
    emits: bool,
    machine: Machine<'a>,
    outbox: Outbox<'a>,
    /// The constants among them are filled in once.
    arguments: Vec<Word>,
    out: &'a mut Batch,
    sink: Box<dyn Sink + 'a>,
}

impl Scheduler<'_> {
    /// Fills the target of the pass, and commits it. `flow` has a row for each call.
    pub(super) fn apply(&mut self, flow: FlowId, pass: &OrderedGroups, call: &Apply) -> Result<()> {
        let (target, rows) =
            (&self.graph.flows[pass.target], |flow: FlowId| self.flows.states[flow].rows(Version::All));
        let values = call.items.iter().map(|items| rows(items.flow)).fold(rows(flow), u64::max);
        let last = target.columns.len() - 1;
        if target.columns[last].kind.is_interned()
            && (self.will_spill(values as f64) || self.symbols_on_disk().is_some())
        {
            self.flows.states[pass.target] = self.flows.empty(&Flow { merge: None, ..target.clone() });
            self.make_calls(flow, pass, call, true)?;
            return self.settle_ids(pass.target, target, Some(last));
        }
        self.make_calls(flow, pass, call, false)?;
        self.flows.commit(pass.target).map(drop)
    }

    /// If it `defers`, the values may have provisional ids.
    fn make_calls(&mut self, flow: FlowId, pass: &OrderedGroups, call: &Apply, defers: bool) -> Result<()> {
        let (graph, mut room, mut places) = (self.graph, self.flows.room(), Vec::new());
        let flows: Vec<FlowId> = [flow].into_iter().chain(call.reads().map(|read| read.flow)).collect();
        for &flow in &flows {
            places.push(self.flows.ensure(&Read::sorted(flow, graph.flows[flow].order.clone()))?);
        }
        let backing = |(&flow, at): (&FlowId, usize)| self.flows.states[flow].operators[at].backing.as_ref();
        let backings: Vec<&dyn Backing> = flows.iter().zip(places).map(backing).collect();
        let (own, tables) = backings.split_at(1 + call.items.iter().len());
        let fits = |table: &&dyn Backing| room.checked_sub(table.footprint(Version::All).bytes).map(|left| room = left);
        let accesses: Vec<Access> =
            tables.iter().map(fits).map(|it| it.map_or(Access::Paged, |()| Access::Resident)).collect();

        let (environment, declared) = (self.environment, &self.program.functors[call.function]);
        let (runtime, rows) = (environment.functors.runtime(&environment.symbols)?, own[0].rows(Version::All));
        let items_each = own.get(1).map_or(0.0, |items| items.rows(Version::All) as f64 / rows as f64);
        let each = if declared.function.as_ref().is_some_and(|it| it.may_be_slow()) { DOUBTFUL_COST } else { COSTS.0 };
        let shares = morsels(self.workspace, rows, each + COSTS.1 * items_each);
        let arities: Vec<usize> =
            [pass.target].iter().chain(&flows).map(|&flow| graph.flows[flow].columns.len()).collect();
        let constant =
            |term: &Expr| if let Expr::Constant(it) = term { encode(it, &environment.symbols) } else { Ok(0) };
        let (arguments, function) =
            (call.arguments.iter().map(constant).collect::<Result<Vec<_>>>()?, declared.function.as_deref());
        let work = || {
            self.workspace.share(shares.len(), |tasks| {
                let mut batches = environment.batches.take(&arities)?;
                let ([out, keys], others) = batches.split_first_chunk_mut().expect("there is one for each flow");
                let (found, others) = others.split_at_mut(own.len() - 1);
                let mut machine = Machine::new(&runtime, &environment.warnings)?;
                machine.items.width = function.map_or(0, item_width);
                for (((table, backing), &access), batch) in call.tables.iter().zip(tables).zip(&accesses).zip(others) {
                    let arity = graph.flows[table.1.flow].columns.len();
                    machine.tables.push(Table::new(table, arity, backing.cursor(Version::All, access)?, batch));
                }
                let (sink, emits) =
                    (self.flows.states[pass.target].receiver().backing.sink()?, function.is_some_and(|it| it.emits));
                out.len = 0;
                let mut caller = Caller {
                    environment,
                    call,
                    calls: &graph.flows[flow],
                    emits,
                    outbox: machine.outbox(),
                    machine,
                    arguments: arguments.clone(),
                    out,
                    sink,
                };
                let mut cursors =
                    own.iter().map(|it| it.cursor(Version::All, Access::Paged)).collect::<Result<Vec<_>>>()?;
                let (calls, items) = cursors.split_at_mut(1);
                for task in tasks {
                    calls[0].scan(shares.get(task), arities[1], keys, &mut |keys| {
                        let mut next = 0;
                        if let (Some(cursor), Some(flow)) = (items.first_mut(), &call.items) {
                            let key = keys.leading(flow.key_len);
                            cursor.seek_to_key(
                                &Probes::new(&key, keys.len),
                                arities[2],
                                &mut found[0],
                                &mut |found| {
                                    let mut start = 0;
                                    for same in found.probes[..found.len].chunk_by(|one, other| one == other) {
                                        (std::mem::replace(&mut next, same[0] as usize)..next)
                                            .try_for_each(|row| caller.call(keys, row))?;
                                        caller.machine.items.extend(
                                            found,
                                            start..start + same.len(),
                                            flow,
                                            &environment.budget,
                                        )?;
                                        start += same.len();
                                    }
                                    environment.budget.check_interrupt()
                                },
                            )?;
                        }
                        (next..keys.len).try_for_each(|row| caller.call(keys, row))
                    })?;
                }
                caller.finish()?;
                environment.batches.give_back(batches);
                Ok(())
            })
        };
        if defers { environment.symbols.deferring(work) } else { work() }
    }
}

impl Caller<'_> {
    /// Makes the call of a row, with the items that have been gathered.
    fn call(&mut self, keys: &Batch, row: usize) -> Result<()> {
        let Self { environment, call, calls, machine, outbox, arguments, out, sink, .. } = self;
        environment.budget.check_interrupt()?;
        for (argument, term) in arguments.iter_mut().zip(&call.arguments) {
            if let &Expr::Variable(column) = term {
                *argument = keys.columns[column][row];
            }
        }
        let key = || keys.columns[..calls.columns.len()].iter().map(|column| column[row]);
        let mut give = |value: Leaving| {
            out.columns.iter_mut().zip(key()).for_each(|(column, word)| column[out.len] = word);
            outbox.put(value, &mut out.columns[calls.columns.len()], out.len)?;
            out.len += 1;
            if out.len == BATCH { flush(out, outbox, calls, sink.as_mut()) } else { Ok(()) }
        };
        match machine.call(call.function, arguments, &[], &mut give)? {
            Ok(value) if !self.emits => machine.hand_out(call.function, value, &mut give)?,
            Ok(_) => {}
            Err(mut failure) => {
                let named = calls.columns.iter().zip(key()).filter(|(column, _)| !column.name.starts_with('$'));
                for (at, (column, word)) in named.enumerate() {
                    let value = show(word, column.kind, &environment.symbols)?;
                    failure.refusal.message +=
                        &format!("{} {} = {value}", if at == 0 { ", for" } else { "," }, column.name);
                }
                return Err(environment.functors.fail(Some(failure)));
            }
        }
        machine.items.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        flush(self.out, &mut self.outbox, self.calls, self.sink.as_mut())?;
        self.sink.finish()
    }
}

fn flush(out: &mut Batch, outbox: &mut Outbox, calls: &Flow, sink: &mut dyn Sink) -> Result<()> {
    outbox.deliver(&mut out.columns[calls.columns.len()])?;
    sink.push(&out.leading(calls.columns.len() + 1), out.len)?;
    out.len = 0;
    Ok(())
}
