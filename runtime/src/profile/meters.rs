//! What the rows and the time that a [`Meter`] measures count as in the record.

use std::time::Duration;

use draupnir_compute::{Meter, Observer};
use draupnir_cursors::Sink;

use super::clock::Activity;
use super::operators::Tag;
use super::record::RunRecord;
use super::recorder::Recorder;

struct RecordObserver<'a, F> {
    recorder: &'a Recorder,
    count: F,
    /// The compute operator that has failed if the meter's pipeline does.
    tag: Option<Tag>,
}

impl<F: Fn(&mut RunRecord, u64, Duration)> Observer for RecordObserver<'_, F> {
    fn observe(&self, rows: u64, time: Duration) {
        self.recorder.note(|record| (self.count)(record, rows, time));
    }

    fn blame(&self) {
        self.recorder.note(|record| record.clock.failed = record.clock.failed.or(self.tag.map(Activity::Join)));
    }
}

/// Counts the rows of one worker of a load, and gives that load the worker's share of the time while it lives.
struct LoadObserver<'a> {
    recorder: &'a Recorder,
    input: usize,
}

impl Observer for LoadObserver<'_> {
    fn observe(&self, rows: u64, _: Duration) {
        self.recorder.note(|record| record.loaded(self.input, rows));
    }

    fn blame(&self) {}
}

impl Drop for LoadObserver<'_> {
    fn drop(&mut self) {
        self.recorder.note(|record| record.settle().end_beside(Activity::Transfer(self.input), false));
    }
}

impl Recorder {
    /// The meter of a pipeline, which has a `place` if it takes turns with others.
    pub(crate) fn meter_of(&self, tag: Tag, place: Option<usize>) -> Option<Meter<'_>> {
        let count = move |record: &mut RunRecord, rows, time: Duration| {
            record.derived(tag, rows);
            place.into_iter().for_each(|place| record.clock.turns[place].1 += time.as_secs_f64());
        };
        let observer = RecordObserver { recorder: self, count, tag: Some(tag) };
        self.is_on().then(|| Meter::new(Box::new(observer), place.is_some()))
    }

    /// Counts what a sink takes as new tuples.
    pub(crate) fn count_found<'a>(&'a self, sink: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        let count = |record: &mut RunRecord, rows, _| record.found(rows);
        let observer = RecordObserver { recorder: self, count, tag: None };
        if self.is_on() { Meter::new(Box::new(observer), false).around(sink) } else { sink }
    }

    /// Counts what one worker's sink takes as rows of an input, which has this number in the profile.
    pub(crate) fn count_loaded<'a>(&'a self, input: usize, sink: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        if !self.is_on() {
            return sink;
        }
        self.note(|record| record.settle().beside.push(Activity::Transfer(input)));
        Meter::new(Box::new(LoadObserver { recorder: self, input }), false).around(sink)
    }
}
