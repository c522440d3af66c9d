//! Record batches that the embedding program gives. Each [`HostBatch`] made from one shares its memory.

use std::iter::Fuse;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};

use super::load::{ArrayLoader, match_fields};
use super::schema::names_of;
use crate::format::columnar::codec::{guarded, naming};
use crate::names::{has_any, match_names_or_numbers};
use crate::{Cause, Consumer, Feed, HostBatch, Layout, Problem, ReadError};

/// Enough rows to make up for the hand-over, and few enough for threads to share one large batch.
const HOST_BATCH_ROWS: usize = 1 << 17;

/// The batches of an iterator.
pub struct BatchFeed<I> {
    batches: Fuse<I>,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
    matched: Option<(SchemaRef, Arc<Layout>)>,
    rows: u64,
}

impl<I: Iterator> BatchFeed<I> {
    /// Takes no batch yet.
    pub fn new(batches: I) -> Self {
        Self { batches: batches.fuse(), rest: None, matched: None, rows: 0 }
    }
}

impl<I: Iterator<Item = Result<RecordBatch, ArrowError>>> Feed for BatchFeed<I> {
    fn next(&mut self, declared: &Arc<Layout>, _: usize) -> Result<HostBatch, ReadError> {
        let batch = self.rest.take().map(Ok).or_else(|| self.batches.next()).transpose();
        let Some(batch) = batch.map_err(|error| ReadError::Source(cause(error)))? else {
            return Ok(HostBatch { layout: declared.clone(), is_last: true, deliver: Box::new(|_, _| Ok(Ok(()))) });
        };
        let layout = match self.matched.as_ref().filter(|(schema, _)| schema == batch.schema_ref()) {
            Some((_, layout)) => layout.clone(),
            None => {
                let layout = match_schema(declared, batch.schema_ref());
                let layout =
                    layout.map_err(|problem| ReadError::Columns { path: HostBatch::origin().into(), problem })?;
                self.matched.insert((batch.schema(), Arc::new(layout))).1.clone()
            }
        };
        let before = self.rows;
        let rows = batch.num_rows().min(HOST_BATCH_ROWS);
        self.rows += rows as u64;
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        let arrays: Vec<_> = layout.read_columns().map(|(_, at)| batch.column(at).slice(0, rows)).collect();
        let batch_layout = layout.clone();
        let deliver = Box::new(move |batch_rows: usize, consumer: &mut dyn Consumer| {
            let mut loader = ArrayLoader::new(&layout, batch_rows.min(rows).max(1), before, consumer);
            let Err(abort) = guarded(|| loader.reserve(0).and_then(|()| loader.push(&arrays, rows))) else {
                return Ok(Ok(()));
            };
            naming(HostBatch::origin(), abort).report(HostBatch::origin())
        });
        Ok(HostBatch { layout: batch_layout, is_last: false, deliver })
    }
}

fn match_schema(declared: &Layout, schema: &SchemaRef) -> Result<Layout, Problem> {
    let found = names_of(schema.fields());
    // A table that has none of the names is taken in order, with a warning, as a file is.
    let sources =
        has_any(&declared.names, &found).then(|| match_names_or_numbers(&declared.names, &found)).transpose()?;
    match_fields(Layout { sources, ..declared.clone() }, schema)
}

/// The host's own error, if Arrow's only carries one.
fn cause(error: ArrowError) -> Cause {
    match error {
        ArrowError::ExternalError(cause) => cause,
        other => other.into(),
    }
}
