//! The warnings about the files of one input. A glob may have thousands, so each kind is told once.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use draupnir_formats::ReadWarning;
use parking_lot::Mutex;

/// For each kind its least message, so that the order of arrival does not show, and how many there were.
#[derive(Default)]
pub(crate) struct ReadWarnings(Mutex<HashMap<Discriminant<ReadWarning>, (String, usize)>>);

impl ReadWarnings {
    pub(super) fn add(&self, warning: &ReadWarning, message: String) {
        let mut kinds = self.0.lock();
        let (least, count) = kinds.entry(discriminant(warning)).or_insert_with(|| (message.clone(), 0));
        *least = message.min(std::mem::take(least));
        *count += 1;
    }

    pub(super) fn take(&self) -> impl Iterator<Item = String> {
        std::mem::take(&mut *self.0.lock()).into_values().map(|(message, count)| match count {
            1 => message,
            2 => format!("{message} (and in 1 more file)"),
            _ => format!("{message} (and in {} more files)", count - 1),
        })
    }
}
