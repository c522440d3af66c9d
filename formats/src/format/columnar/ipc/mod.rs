//! Arrow's IPC formats: a schema, and then dictionaries and record batches, each as metadata and a body of buffers.

mod body;
mod messages;
mod read;
mod write;

pub(super) use read::open;
pub(super) use write::create;
