//! A database stores its program as text, and has a front end read that.

use std::sync::Arc;

use draupnir_ir::report::Error;
use draupnir_ir::{Room, Sources};
use draupnir_runtime::{Definition, Dialect};

/// A front end.
pub trait Compiler: Send + Sync {
    /// Checks a text that needs no preprocessing, inside the memory that a program may take.
    fn compile(&self, sources: Sources, file: u32, dialect: &Dialect, room: &Room) -> Result<Definition, Error>;
}

/// A front end, as one database uses it.
#[derive(Clone)]
pub struct FrontEnd {
    pub(crate) compiler: Arc<dyn Compiler>,
    pub(crate) room: Room,
}

impl FrontEnd {
    /// Checks a text that needs no preprocessing.
    pub fn compile(&self, sources: Sources, file: u32, dialect: &Dialect) -> Result<Definition, Error> {
        self.compiler.compile(sources, file, dialect, &self.room)
    }
}
