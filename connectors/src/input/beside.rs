//! Says which inputs may be read beside others.
//!
//! Those are regular files of text. Pipes and the host's iterators are read in the order of the program, since whoever feeds them
//! may rely on that. The readers of Parquet, Arrow and SQLite each count on a large part of the budget.

use std::path::PathBuf;

use draupnir_formats::TextFile;
use draupnir_ir::{Io, Place};

use super::files::read_sizes;
use crate::paths::{forms, input_files};
use crate::session::Session;

/// Finding a file, opening it and sniffing its dialect take about as long as loading so many bytes.
const OPENING_COST: u64 = 16 << 10;

/// The decompressors of the files that are open at once take this fraction of the budget at most.
const BUDGET_SHARE: usize = 8;

/// The bytes of the files of an input, unless it must be read alone. A file that cannot be read is left for its load to report.
pub(super) fn bytes_beside(io: &Io, Session { execution, options, .. }: Session) -> Option<u64> {
    let Place::File(name) = &io.place else { return None };
    let budget = execution.budget();
    let workers = execution.workspace.workers();
    let bytes_of = |path: &PathBuf| {
        let is_text = forms::of_input(io, Some(path), options).0.is_text();
        let Ok(metadata) = path.metadata() else { return is_text.then_some(OPENING_COST) };
        let held = || TextFile::decompressor_bytes(path, read_sizes(budget, workers)).unwrap_or(0);
        let may_share = is_text && metadata.is_file() && held() <= budget.limit() / BUDGET_SHARE / workers;
        may_share.then_some(OPENING_COST + metadata.len())
    };
    input_files(io, name, options).ok()?.files.iter().map(bytes_of).sum()
}
