//! Progress in words, for the terminal and for a log alike.

use std::collections::VecDeque;
use std::time::Duration;

use bytesize::ByteSize;
use console::{measure_text_width, truncate_str};
use draupnir::{Location, Phase, Progress};

use super::amounts::{count, time};

/// The rate is measured over a time that is long enough to bridge a commit, and short enough to follow a change of pace.
const RATE_WINDOW: Duration = Duration::from_secs(3);

/// The columns that a rule, or a name, may take in a log: two lines of a usual terminal.
const LOGGED_WIDTH: usize = 160;

/// The rows that are loaded, derived or written in a second.
#[derive(Default)]
pub struct Rate {
    seen: VecDeque<(Duration, u64)>,
    /// What the rows count: those of one relation, or with none, derived rows.
    transfer: Option<(Phase, String)>,
}

impl Rate {
    pub fn update(&mut self, progress: &Progress) -> Option<u64> {
        let is_transfer = matches!(progress.phase(), Phase::Loading | Phase::Writing);
        let transfer = is_transfer.then(|| (progress.phase(), progress.relation().unwrap_or_default().to_owned()));
        if std::mem::replace(&mut self.transfer, transfer) != self.transfer {
            self.seen.clear();
        }
        let now = progress.elapsed();
        let rows = if is_transfer { progress.transferred() } else { progress.derived() };
        self.seen.retain(|&(then, _)| now - then <= RATE_WINDOW);
        self.seen.push_back((now, rows));
        let (then, before) = self.seen[0];
        (now > then).then(|| (rows.saturating_sub(before) as f64 / (now - then).as_secs_f64()) as u64)
    }
}

/// What the run is doing.
pub fn activity(progress: &Progress) -> String {
    let relation = progress.relation().unwrap_or_default();
    match progress.phase() {
        Phase::Loading if relation.is_empty() => "preparing the inputs".into(),
        Phase::Loading => format!("loading {relation}"),
        Phase::Writing if relation.is_empty() => "finishing the outputs".into(),
        Phase::Writing => format!("writing {relation}"),
        Phase::Evaluating => {
            let round = if progress.round() > 0 { format!(", round {}", progress.round()) } else { String::new() };
            format!("stratum {}/{}{round}", progress.stratum(), progress.strata())
        }
        Phase::Ended => "finishing".into(),
        _ => "starting".into(),
    }
}

/// How far the run has got.
pub fn work(progress: &Progress, rate: Option<u64>) -> Vec<String> {
    let rate = rate.map_or(String::new(), |rate| format!(" ({}/s)", count(rate)));
    let tuples = format!("{} tuples", count(progress.tuples()));
    match progress.phase() {
        Phase::Loading | Phase::Writing if progress.relation().is_some() => {
            vec![format!("{} rows{rate}", count(progress.transferred()))]
        }
        Phase::Evaluating | Phase::Ended => vec![tuples, format!("{} derived{rate}", count(progress.derived()))],
        _ => vec![tuples],
    }
}

/// The memory and the disk that the run takes.
pub fn space(progress: &Progress) -> Vec<String> {
    let memory = format!("memory {} of {}", ByteSize(progress.memory() as u64), ByteSize(progress.budget() as u64));
    (progress.budget() > 0).then_some(memory).into_iter().chain(spilled(progress)).collect()
}

fn spilled(progress: &Progress) -> Option<String> {
    (progress.spilled() > 0).then(|| format!("{} spilled", ByteSize(progress.spilled())))
}

/// If the run reads the same data back again and again, which rule does so and what would end that.
pub fn thrashing(progress: &Progress) -> Option<String> {
    let (place, budget) = progress.thrashing()?;
    let read_back = ByteSize(progress.read_back());
    Some(format!("{read_back} read back, most of all by {}; --memory {}M would end that", line_of(place), budget >> 20))
}

fn line_of(place: &Location) -> String {
    format!("{}:{}", place.file().rsplit('/').next().unwrap_or_default(), place.line())
}

/// The end of a line of a log that tells of thrashing, if there is any.
fn thrashing_clause(progress: &Progress) -> String {
    thrashing(progress).map_or(String::new(), |text| format!("; {}", fit(&text, LOGGED_WIDTH)))
}

/// The busiest rule, after its file's name and its line.
pub fn rule(progress: &Progress) -> Option<String> {
    let (text, place) = progress.rule()?;
    Some(format!("{}: {text}", line_of(place)))
}

pub fn log_line(progress: &Progress, rate: Option<u64>) -> String {
    let rule = rule(progress).map_or(String::new(), |rule| format!("; busiest: {}", fit(&rule, LOGGED_WIDTH)));
    let counts = [work(progress, rate), space(progress)].concat().join(", ");
    let thrashing = thrashing_clause(progress);
    format!("[{}] {}: {counts}{thrashing}{rule}", time(progress.elapsed()), fit(&activity(progress), LOGGED_WIDTH))
}

pub fn last_line(progress: &Progress, has_succeeded: bool) -> String {
    let counts: Vec<String> = work(progress, None).into_iter().chain(spilled(progress)).collect();
    let outcome = if has_succeeded { "finished" } else { "stopped" };
    format!("[{}] {outcome}: {}{}", time(progress.elapsed()), counts.join(", "), thrashing_clause(progress))
}

/// Cuts a text to some columns, and makes harmless what a terminal would obey or what would reorder the line.
pub fn fit(text: &str, columns: usize) -> String {
    // What has no width of its own may change that of its neighbour.
    let has_no_width = |it: char| measure_text_width(it.encode_utf8(&mut [0; 4])) == 0;
    let plain =
        text.replace(|it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}') || has_no_width(it), "?");
    truncate_str(&plain, columns, &"..."[..columns.min(3)]).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_by_columns_and_disarmed() {
        assert_eq!(fit("abcdef", 6), "abcdef");
        assert_eq!(fit("abcdefg", 6), "abc...");
        assert_eq!(fit("日本語の規則", 8), "日本...");
        assert_eq!([0, 2].map(|columns| fit("abc", columns)), ["", ".."]);
        assert_eq!(fit("a\x1b[2J\x07\u{9b}\u{202e}\r\n", 20), "a?[2J?????");
    }
}
