//! Compiles functions with Cranelift.
//!
//! Every value is a 64-bit integer there: a number as the processor has it, the bits of a float, or an id or a handle. In
//! arguments, results and rows it is a [`Word`](draupnir_cursors::Word).

mod arithmetic;
mod control;
mod emitter;
mod vectors;

use std::sync::Arc;

use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError, default_libcall_names};
use draupnir_cursors::{Error, Result};
use draupnir_ir::{Constant, Function};
use parking_lot::Mutex;

use super::{Entry, NativeCode, Site};
use crate::dictionary::Dictionary;
use crate::scalar::Arithmetic;

/// A frame that is larger than a page touches each, so that it cannot step over the end of a stack.
const FLAGS: [(&str, &str); 4] = [
    ("opt_level", "speed"),
    ("enable_verifier", "false"),
    ("enable_probestack", "true"),
    ("probestack_strategy", "inline"),
];

/// What the functions of a program share while they are compiled.
struct Unit<'a> {
    module: &'a mut JITModule,
    functions: &'a [Option<Arc<Function>>],
    ids: Vec<Option<FuncId>>,
    arithmetic: Arithmetic,
    sites: Vec<Site>,
    constants: Vec<Constant>,
}

/// Frees the machine code when it is dropped.
struct Pages(Mutex<Option<JITModule>>);

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the entries are only in the `NativeCode` that holds this, and each call borrows that.
        self.0.get_mut().take().into_iter().for_each(|module| unsafe { module.free_memory() });
    }
}

/// The signature, in the platform's convention, of a function from some words to one.
fn signature(module: &JITModule, parameters: usize) -> Signature {
    let word = AbiParam::new(types::I64);
    Signature { params: vec![word; parameters], returns: vec![word], ..module.make_signature() }
}

fn refusal(error: ModuleError) -> Error {
    Error::Limit(format!("cannot compile the functions to native code: {error}"))
}

/// The last step only makes the pages of the code executable.
fn denial(_: ModuleError) -> Error {
    Error::Limit(
        "a `.fun` runs as native code, and the system denies this process executable memory (lift systemd's \
         `MemoryDenyWriteExecute`, allow SELinux's `execmem`, or write the function as rules)"
            .into(),
    )
}

pub(super) fn compile(
    functions: Vec<Option<Arc<Function>>>,
    arithmetic: Arithmetic,
    symbols: &Dictionary,
) -> Result<NativeCode> {
    let builder = JITBuilder::with_flags(&FLAGS, default_libcall_names()).map_err(refusal)?;
    let mut pages = Pages(Mutex::new(None));
    let module = pages.0.get_mut().insert(JITModule::new(builder));
    let signature = signature(module, 2);
    let mut context = module.make_context();
    let mut scratch = FunctionBuilderContext::new();
    let mut declare = |_| module.declare_anonymous_function(&signature).map_err(refusal);
    let ids =
        functions.iter().map(|function| function.as_ref().map(&mut declare).transpose()).collect::<Result<_>>()?;
    let mut unit = Unit { module, functions: &functions, ids, arithmetic, sites: Vec::new(), constants: Vec::new() };
    for (function, id) in functions.iter().flatten().zip(unit.ids.clone().into_iter().flatten()) {
        symbols.check_interrupt()?;
        context.func.signature = signature.clone();
        emitter::emit(&mut unit, function, &mut context.func, &mut scratch);
        unit.module.define_function(id, &mut context).map_err(refusal)?;
        unit.module.clear_context(&mut context);
    }
    let Unit { module, ids, sites, constants, .. } = unit;
    module.finalize_definitions().map_err(denial)?;
    // SAFETY: each was declared with the platform's convention, two addresses and a word.
    let entry = |id| unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    let entries = ids.into_iter().map(|id| id.map(entry)).collect();
    Ok(NativeCode { functions, entries, sites, constants, _pages: Box::new(pages) })
}
