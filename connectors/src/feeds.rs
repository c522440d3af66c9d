//! The workers' way to the host's iterators, which run on the calling thread alone.

use std::sync::Arc;

use crossbeam_channel::Sender;
use draupnir_formats::{Feed, HostBatch, Layout, ReadError};

/// Asks the calling thread for the next batch of a feed.
pub(crate) struct BatchRequest {
    feed: usize,
    layout: Arc<Layout>,
    rows: usize,
    reply: Sender<NumberedBatch>,
}

type NumberedBatch = (u64, Result<HostBatch, ReadError>);

/// The next batch of a feed with its number, unless the feed has ended or failed.
pub(crate) fn fetch(
    caller: &Sender<BatchRequest>,
    feed: usize,
    layout: &Arc<Layout>,
    rows: usize,
) -> Option<NumberedBatch> {
    let (reply, answer) = crossbeam_channel::bounded(1);
    caller.send(BatchRequest { feed, layout: layout.clone(), rows, reply }).ok()?;
    answer.recv().ok()
}

/// Answers requests from some feeds.
pub(crate) fn server(feeds: &mut [Box<dyn Feed + '_>]) -> impl FnMut(BatchRequest) {
    // For each feed, the number of its next batch, if it has one.
    let mut next = vec![Some(0); feeds.len()];
    move |BatchRequest { feed, layout, rows, reply }| {
        let Some(number) = next[feed] else { return };
        let batch = feeds[feed].next(&layout, rows);
        next[feed] = batch.as_ref().is_ok_and(|batch| !batch.is_last).then_some(number + 1);
        _ = reply.send((number, batch));
    }
}
