//! What the rows and the time that a [`Meter`] measures count as in the record.

use std::time::Duration;

use draupnir_compute::{Meter, Observer};
use draupnir_cursors::Sink;

use super::record::Tag;
use super::recorder::Recorder;
use super::time::Activity;

enum Account {
    /// The rows of a stage, which has a place if it takes turns with others.
    Derived(Tag, Option<usize>),
    Found,
    Transferred,
}

struct Booking<'a> {
    recorder: &'a Recorder,
    account: Account,
}

impl Observer for Booking<'_> {
    fn observe(&self, rows: u64, time: Duration) {
        self.recorder.note(|record| match self.account {
            Account::Derived(tag, place) => {
                record.derived(tag, rows);
                place.into_iter().for_each(|place| record.took_turns(place, time.as_secs_f64()));
            }
            Account::Found => record.found(rows),
            Account::Transferred => record.transferred(rows),
        });
    }

    fn blame(&self) {
        if let Account::Derived(tag, _) = self.account {
            self.recorder.note(|record| record.blame(Activity::Join(tag)));
        }
    }
}

impl Recorder {
    fn meter(&self, account: Account) -> Option<Meter<'_>> {
        let is_timed = matches!(account, Account::Derived(_, Some(_)));
        self.is_on().then(|| Meter::new(Box::new(Booking { recorder: self, account }), is_timed))
    }

    /// For a pipeline, which has a `place` if it takes turns with others.
    pub(crate) fn meter_of(&self, tag: Tag, place: Option<usize>) -> Option<Meter<'_>> {
        self.meter(Account::Derived(tag, place))
    }

    /// Counts what a sink takes as new tuples.
    pub(crate) fn count_found<'a>(&'a self, sink: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        self.meter(Account::Found).into_iter().fold(sink, |sink, meter| meter.around(sink))
    }

    /// Counts what a sink takes as loaded rows.
    pub(crate) fn count_loaded<'a>(&'a self, sink: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        self.meter(Account::Transferred).into_iter().fold(sink, |sink, meter| meter.around(sink))
    }
}
