//! From Datalog text to a checked program. Internal to Draupnir: no stable API.

pub mod ast;
mod diagnostic;
mod inspect;
pub mod limits;
mod notation;
pub mod program;
mod sources;
mod syntax;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use sources::{Location, Sources, Span};
pub use syntax::parse;
