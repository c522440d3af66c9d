//! Calls a function once for each row of a flow, with the items that a `Sorted` cursor has for that row.

use draupnir_cursors::{BATCH, Batch, Cursor, Morsel, Probes, Result, Sink, Word};
use draupnir_ir::{Column, Expr, ShapeId, Type};
use draupnir_planner::{Apply, Flow, Ordered};
use draupnir_storage::FetchedTexts;

use crate::foreign::Returned;
use crate::functions::{Machine, Outbox, RelationReader};
use crate::operator::Environment;
use crate::scalar::encode;

/// The calls of one function, which all threads share.
pub struct GroupCalls<'a> {
    environment: &'a Environment,
    call: &'a Apply,
    flows: &'a [Flow],
    /// The columns of a row that asks for a call.
    key: &'a [Column],
    /// The constants among the arguments.
    arguments: Vec<Word>,
}

/// One thread's calls.
struct GroupCaller<'a> {
    calls: &'a GroupCalls<'a>,
    machine: Machine<'a>,
    outbox: Outbox<'a>,
    arguments: Vec<Word>,
    out: &'a mut Batch,
    sink: Box<dyn Sink + 'a>,
}

impl<'a> GroupCalls<'a> {
    /// `flows` are those of the graph, and `key` the columns of the one that has a row for each call.
    pub fn new(environment: &'a Environment, call: &'a Apply, flows: &'a [Flow], key: &'a [Column]) -> Result<Self> {
        environment.functors.prepare(&environment.symbols)?;
        let constant =
            |term: &Expr| if let Expr::Constant(it) = term { encode(it, &environment.symbols) } else { Ok(0) };
        let arguments = call.arguments.iter().map(constant).collect::<Result<_>>()?;
        Ok(Self { environment, call, flows, key, arguments })
    }

    /// For each stream, the places after the key of the symbols and records that the function takes of an item, each
    /// with its type if it is a record.
    fn taken_texts(&self) -> Vec<Vec<(usize, Option<ShapeId>)>> {
        let Some(items) = &self.call.items else { return Vec::new() };
        let kinds = self.environment.functors.declared(self.call.function).function.iter().flat_map(|it| &it.streams);
        let shape_of = |of: &Type| if let &Type::Record(shape) = of { Some(shape) } else { None };
        let texts = |(taken, types): (&Vec<usize>, &Vec<Type>)| {
            taken
                .iter()
                .zip(types)
                .filter(|(_, of)| of.kind().is_interned())
                .map(|(&at, of)| (at, shape_of(of)))
                .collect()
        };
        items.taken.iter().zip(kinds).map(texts).collect()
    }

    /// Whether an item has a symbol or a record.
    pub fn takes_texts(&self) -> bool {
        self.taken_texts().iter().any(|texts| !texts.is_empty())
    }

    /// Asks for the strings of the items of a morsel of `rows`, in the order in which its calls take them.
    pub fn request_texts(
        &self,
        rows: &mut dyn Cursor,
        morsel: Morsel,
        cursor: &mut dyn Cursor,
        mut ask: impl FnMut(u64, Word, Option<ShapeId>) -> Result<()>,
    ) -> Result<()> {
        let Some(items) = &self.call.items else { return Ok(()) };
        let arity = self.flows[items.flow].columns.len();
        let texts = self.taken_texts();
        let mut batches = self.environment.batches.take(&[self.key.len(), arity])?;
        let [keys, found] = &mut batches[..] else { unreachable!("there is one for each width") };
        let mut position = 0;
        let mut request = |found: &mut Batch| {
            for row in 0..found.len {
                let stream = items.tag.map_or(0, |tag| found.columns[tag][row] as usize);
                texts[stream].iter().try_for_each(|&(at, shape)| ask(position, found.columns[at][row], shape))?;
                position += 1;
            }
            Ok(())
        };
        rows.scan(morsel, self.key.len(), keys, &mut |keys| {
            cursor.seek_to_key(&Probes::new(&keys.leading(items.key_len), keys.len), arity, found, &mut request)
        })?;
        self.environment.batches.give_back(batches);
        Ok(())
    }

    /// Makes the calls of some morsels of `rows`, and gives `sink` each row with each value of its call.
    ///
    /// `cursors` has one for each of the call's [reads](Apply::reads). `texts` are those that were
    /// [requested](Self::request_texts), if any were.
    pub fn run(
        &self,
        rows: &mut dyn Cursor,
        morsels: impl Iterator<Item = Morsel>,
        cursors: Vec<Box<dyn Cursor + '_>>,
        sink: Box<dyn Sink + '_>,
        texts: Option<&FetchedTexts>,
    ) -> Result<()> {
        let Self { environment, call, flows, key, .. } = *self;
        let arity = |read: &Ordered| flows[read.flow].columns.len();
        let widths: Vec<usize> = [key.len() + 1, key.len()].into_iter().chain(call.reads().map(arity)).collect();
        let mut batches = environment.batches.take(&widths)?;
        let ([out, keys], others) = batches.split_first_chunk_mut().expect("there is one for each flow");
        out.len = 0;
        let mut reads = cursors.into_iter().zip(others);
        let mut items = call.items.as_ref().and_then(|items| Some((items, reads.next()?)));

        let mut machine = Machine::new(environment.context(), call.function)?;
        for ((lookup, flow), (cursor, batch)) in call.tables.iter().zip(reads) {
            machine.inputs.relations.push(RelationReader {
                lookup,
                flow,
                arity: arity(flow),
                cursor,
                batch,
                latest: None,
            });
        }
        let outbox = Outbox::new(&environment.symbols);
        let mut caller = GroupCaller { calls: self, machine, outbox, arguments: self.arguments.clone(), out, sink };
        for morsel in morsels {
            caller.machine.inputs.items.position = texts.map(|_| 0);
            let mut scan = || {
                rows.scan(morsel, key.len(), keys, &mut |keys| {
                    let mut called = 0;
                    if let Some((items, (cursor, found))) = &mut items {
                        let sought = keys.leading(items.key_len);
                        let gather = &mut |found: &mut Batch| caller.gather(keys, &mut called, found, items);
                        cursor.seek_to_key(&Probes::new(&sought, keys.len), arity(items), found, gather)?;
                    }
                    (called..keys.len).try_for_each(|row| caller.call(keys, row))
                })
            };
            match texts {
                Some(texts) => texts.during(&environment.symbols, morsel.index, scan),
                None => scan(),
            }?;
        }
        caller.finish()?;
        environment.batches.give_back(batches);
        Ok(())
    }
}

impl GroupCaller<'_> {
    /// Takes the items that a seek has found, and makes the call of each row whose items are then complete.
    fn gather(&mut self, keys: &Batch, called: &mut usize, found: &Batch, items: &Ordered) -> Result<()> {
        let budget = &self.calls.environment.budget;
        let mut start = 0;
        for same in found.probes[..found.len].chunk_by(|one, other| one == other) {
            (std::mem::replace(called, same[0] as usize)..*called).try_for_each(|row| self.call(keys, row))?;
            self.machine.inputs.items.extend(found, start..start + same.len(), items, budget)?;
            start += same.len();
        }
        budget.check_interrupt()
    }

    /// Makes the call of a row, with the items that have been gathered.
    fn call(&mut self, keys: &Batch, row: usize) -> Result<()> {
        let GroupCalls { environment, call, key: columns, .. } = *self.calls;
        let Self { machine, outbox, arguments, out, sink, .. } = self;
        environment.budget.check_interrupt()?;
        for (argument, term) in arguments.iter_mut().zip(&call.arguments) {
            if let &Expr::Variable(column) = term {
                *argument = keys.columns[column][row];
            }
        }
        let key = || keys.columns[..columns.len()].iter().map(|column| column[row]);
        let mut give = |value: Returned| {
            out.columns.iter_mut().zip(key()).for_each(|(column, word)| column[out.len] = word);
            outbox.put(value, &mut out.columns[columns.len()], out.len)?;
            out.len += 1;
            if out.len == BATCH { flush(out, outbox, columns.len(), sink.as_mut()) } else { Ok(()) }
        };
        match machine.call(arguments, &[], &mut give)? {
            Ok(value) if !machine.function.emits => machine.hand_out(value, &mut give)?,
            Ok(_) => {}
            Err(mut failure) => {
                failure.refusal.message += &environment.for_row(columns.iter().zip(key()))?;
                return Err(environment.functors.fail(Some(failure)));
            }
        }
        machine.inputs.items.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        flush(self.out, &mut self.outbox, self.calls.key.len(), self.sink.as_mut())?;
        self.sink.finish()
    }
}

fn flush(out: &mut Batch, outbox: &mut Outbox, key_len: usize, sink: &mut dyn Sink) -> Result<()> {
    outbox.deliver(&mut out.columns[key_len])?;
    sink.push(&out.leading(key_len + 1), out.len)?;
    out.len = 0;
    Ok(())
}
