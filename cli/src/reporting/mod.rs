//! What a run reports of itself: its progress on a terminal or in a log, and its profile in files.

mod amounts;
mod files;
mod status;
mod text;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use draupnir::{Monitor, Options, Phase};

pub use self::files::ProfileFile;
use self::text::Rate;
use crate::failure::Failure;
use crate::{signals, terminal};

/// How often the run is looked at. Numbers that change faster cannot be read.
const TICK: Duration = Duration::from_millis(125);

/// A run that ends sooner than this shows no progress.
const FIRST_STATUS: Duration = Duration::from_millis(500);

/// A log has a line for each change of activity, but no more often than the first of these. Its other lines are a
/// quarter of the run's age apart, within the second and the third.
const LOG_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(60)];

/// How old a profile may get, and so the most that `kill -9` loses of it.
const REFRESH: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Reporting {
    /// Show no progress and no warnings, only errors
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Log the progress as plain lines, for a job that has no terminal
    #[arg(short, long)]
    verbose: bool,
    /// Write a profile to FILE.html or FILE.json, also if the run fails or is stopped; may be repeated
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(ProfileFile::new))]
    profile: Vec<ProfileFile>,
}

impl Reporting {
    /// Writes some profiles, and shows the progress only if `is_live`.
    pub fn of_profiles(profile: Vec<ProfileFile>, is_live: bool) -> Self {
        Self { quiet: !is_live, verbose: false, profile }
    }

    /// Finds out before a run whether its profiles can be written. `is_used` tells the run's own files.
    pub fn check_files(&self, is_used: impl Fn(&Path) -> bool) -> Result<(), Failure> {
        self.profile.iter().try_for_each(|file| file.check(&is_used))
    }

    /// Does a run, with the threads that watch it.
    pub fn watch<T>(&self, options: Options, run: impl FnOnce(&Options) -> Result<T, Failure>) -> Result<T, Failure> {
        let has_status = !self.quiet && !self.verbose && terminal::obeys_codes();
        if self.profile.is_empty() && !has_status && !self.verbose {
            return run(&options);
        }
        let monitor = &if self.profile.is_empty() { Monitor::new() } else { Monitor::profiling() };
        let outcome = thread::scope(|scope| {
            // A watcher that cannot start is done without. Each ends when its sender is dropped.
            let start = |watcher: fn(&Self, &Monitor, &Receiver<()>)| {
                let (running, ended) = mpsc::channel();
                thread::Builder::new().spawn_scoped(scope, move || watcher(self, monitor, &ended)).map(|_| running)
            };
            let _running = [
                has_status.then(|| start(Self::show_status)),
                self.verbose.then(|| start(Self::log)),
                (!self.profile.is_empty()).then(|| start(Self::refresh_profiles)),
            ];
            run(&options.monitor(monitor.clone()))
        });
        if self.verbose {
            terminal::log(&text::last_line(&monitor.progress(), outcome.is_ok()));
        }
        let _writing = signals::delay_exit();
        let mut failures = self.profile.iter().filter_map(|file| file.write(monitor).err());
        let outcome = outcome.and_then(|value| failures.next().map_or(Ok(value), Err));
        failures.for_each(|failure| _ = failure.report());
        outcome
    }

    fn show_status(&self, monitor: &Monitor, ended: &Receiver<()>) {
        let mut rate = Rate::default();
        while goes_on(ended) && signals::status() == 0 {
            let progress = monitor.progress();
            let rate = rate.update(&progress);
            if progress.elapsed() >= FIRST_STATUS {
                status::show(&progress, rate);
            }
        }
        terminal::erase_status();
    }

    fn log(&self, monitor: &Monitor, ended: &Receiver<()>) {
        let [least, least_beat, most_beat] = LOG_PAUSES;
        let mut rate = Rate::default();
        let mut logged = None;
        while goes_on(ended) {
            let progress = monitor.progress();
            let rate = rate.update(&progress);
            let now = progress.elapsed();
            let relation = progress.relation().filter(|_| progress.phase() != Phase::Evaluating).map(str::to_owned);
            let activity = (progress.phase(), progress.stratum(), relation);
            let is_due = logged.as_ref().is_none_or(|(then, before)| {
                now - *then >= if *before == activity { (now / 4).clamp(least_beat, most_beat) } else { least }
            });
            if is_due && progress.phase() != Phase::Ended {
                terminal::log(&text::log_line(&progress, rate));
                logged = Some((now, activity));
            }
        }
    }

    /// A run that cannot stop is ended a moment after its signal, so that brings on a last refresh.
    fn refresh_profiles(&self, monitor: &Monitor, ended: &Receiver<()>) {
        let mut due = Instant::now() + REFRESH;
        let mut was_signalled = false;
        while goes_on(ended) {
            let start = Instant::now();
            if !was_signalled && signals::status() != 0 {
                due = start + TICK;
                was_signalled = true;
            } else if start >= due {
                let _writing = signals::delay_exit();
                // If the fault lasts, the final write reports it.
                self.profile.iter().for_each(|file| _ = file.write(monitor));
                // A profile that is slow to write takes 1% of the time at most.
                due = Instant::now() + REFRESH.max(start.elapsed() * 100);
            }
        }
    }
}

/// Waits for a tick, and says whether the run still lasts.
fn goes_on(ended: &Receiver<()>) -> bool {
    ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)
}
