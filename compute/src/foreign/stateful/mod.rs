//! Calls a `stateful` functor, which takes Soufflé's symbol table and record table, and words that may be their ids.
//!
//! Each call has tables to itself, from a pool. They remember what earlier calls have read, within a share of the budget.

mod layout;
mod store;
mod tables;

use std::fmt;
use std::sync::Arc;

use draupnir_cursors::{Result, Word};
use draupnir_ir::{Kind, Shape, ShapeId, UserFunctor};
use parking_lot::Mutex;

use self::layout::Translator;
use self::tables::Tables;
use super::closure::{Call, Cause, TypedClosure};
use super::shim::Shim;
use super::signature::{Address, CType, CValue, TypedAddress};
use crate::dictionary::Dictionary;

/// Between calls, one thread remembers this fraction of the budget at most, so that 64 threads hold an eighth.
const REMEMBERED_SHARE: usize = 512;

/// More than this would not stay in cache, and be no quicker than the dictionary.
const MOST_REMEMBERED: usize = 8 << 20;

/// What the `stateful` functors of one run share.
pub(super) struct TablePool {
    shim: &'static Shim,
    dictionary: Dictionary,
    shapes: Arc<[Shape]>,
    is_narrow: bool,
    idle: Mutex<Vec<CallState>>,
}

/// The state of one thread's calls.
struct CallState {
    tables: Tables,
    translator: Translator,
    arguments: Vec<CValue>,
}

/// The state of some calls, which goes back to its pool when this is dropped.
struct Lease<'a> {
    pool: &'a TablePool,
    state: Option<CallState>,
}

impl TablePool {
    pub fn new(shim: &'static Shim, dictionary: &Dictionary, shapes: Arc<[Shape]>, is_narrow: bool) -> Self {
        Self { shim, dictionary: dictionary.clone(), shapes, is_narrow, idle: Mutex::default() }
    }

    fn take(&self) -> Result<CallState> {
        let idle = self.idle.lock().pop();
        if let Some(state) = idle {
            return Ok(state);
        }
        let tables = Tables::new(self.shim, &self.dictionary, self.is_narrow)?;
        Ok(CallState { tables, translator: Translator::new(self.shapes.clone()), arguments: Vec::new() })
    }
}

impl Lease<'_> {
    fn state(&mut self) -> Result<&mut CallState> {
        Ok(match &mut self.state {
            Some(state) => state,
            none => none.insert(self.pool.take()?),
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.state.take());
    }
}

/// A `stateful` functor with its declared types.
pub(super) struct StatefulFunction {
    function: TypedAddress,
    parameters: Vec<(Kind, Option<ShapeId>)>,
    result: (Kind, Option<ShapeId>),
    pool: Arc<TablePool>,
}

impl fmt::Debug for StatefulFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.function.fmt(formatter)
    }
}

impl StatefulFunction {
    /// # Safety
    ///
    /// As long as the result lives, `address` is that of a thread-safe function that takes the two tables and one word
    /// for each declared parameter, and gives a word.
    pub unsafe fn new(address: Address, declared: &UserFunctor, pool: Arc<TablePool>) -> Self {
        let word = if pool.is_narrow { CType::I32 } else { CType::I64 };
        let types = [vec![CType::Pointer; 2], vec![word; declared.parameters.len()]].concat();
        let function = TypedAddress::new(address, &types, word, Some(pool.shim.guard));
        let parameters = declared.parameters.iter().copied().zip(declared.parameter_shapes.iter().copied()).collect();
        Self { function, parameters, result: (declared.result, declared.result_shape), pool }
    }

    fn call(&self, state: &mut CallState, arguments: &[(Word, &[u8])], text: &mut Vec<u8>) -> Result<Word, Cause> {
        let CallState { tables, translator, arguments: values } = state;
        let is_narrow = self.pool.is_narrow;
        translator.start_call();
        values.clear();
        values.extend(tables.pointers().map(CValue::of_pointer));
        let store = tables.store();
        for (&(word, text), &(kind, shape)) in arguments.iter().zip(&self.parameters) {
            let raw = match kind {
                Kind::Symbol => store.encode(text)?,
                _ => translator.export(store, word, kind, shape)?,
            };
            values.push(CValue::of_bits(raw as u64, is_narrow));
        }
        // SAFETY: the caller of `new` has vouched for the function, and nothing else uses the tables meanwhile.
        let outcome = unsafe { self.function.call(values) };
        let store = tables.store();
        // The functor may have caught the exception that a failure of the tables became.
        store.failure.take().map_or(Ok(()), Err)?;
        let raw = store.signed(outcome?.bits(is_narrow));
        match self.result {
            (Kind::Symbol, _) => {
                text.extend_from_slice(store.decode(raw)?);
                Ok(0)
            }
            (kind, shape) => translator.import(store, raw, kind, shape),
        }
    }
}

impl TypedClosure for StatefulFunction {
    fn caller(&self) -> Box<Call<'_>> {
        let most = (self.pool.dictionary.budget().limit() / REMEMBERED_SHARE).min(MOST_REMEMBERED);
        let mut lease = Lease { pool: &self.pool, state: None };
        Box::new(move |arguments, text| {
            let state = lease.state()?;
            let outcome = self.call(state, arguments, text);
            if state.tables.store().held_bytes() > most {
                state.tables.forget();
                state.translator.forget();
            }
            outcome
        })
    }
}
