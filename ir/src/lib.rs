//! Relations, rules and terms, as any language means them. Internal to Draupnir: no stable API.
//!
//! A front end turns its text into a [`Program`], and the planner takes nothing else. The program knows no syntax. It
//! keeps only the [`Span`] of each part, so that a [`Diagnostic`] can point into the [`Sources`].

mod diagnostic;
mod program;
pub mod report;
mod room;
pub mod scalar;
mod sources;

pub use diagnostic::{Diagnostic, Label, Severity, closest, counted, near_miss};
pub use program::*;
pub use room::{Room, TEXT_WEIGHT, Weighed};
pub use sources::{Location, SavedFile, SourcePiece, Sources, Span};

/// The name of the error about something that a program in a sandbox may not touch.
pub const DENIED: &str = "denied";
