//! Runs that share a budget.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use draupnir::{Budget, ErrorKind, Inputs, Options};

use crate::{CLOSURE, fails, output, program, rows};

fn shared(mebibytes: usize) -> Options {
    Options::new().budget(Budget::new(&Options::new().memory(mebibytes << 20)).unwrap())
}

#[test]
fn no_more_runs_start_than_fit_and_their_results_make_room() {
    let (options, running) = (shared(64), AtomicUsize::new(0));
    let text = |run: usize, n: usize| format!("{run} {n:0>300}");
    let count = 40_000;
    let load = |run: usize| {
        let texts = (0..count).map(|n| {
            match n {
                0 => assert!(running.fetch_add(1, SeqCst) < 2),
                1000.. if n + 1 == count => _ = running.fetch_sub(1, SeqCst),
                _ => {}
            }
            text(run, n)
        });
        output(".decl r(s: symbol) .output r", Inputs::new().rows("r", texts), &options)
    };
    let results =
        thread::scope(|scope| [0, 1, 2, 3, 4, 5].map(|run| scope.spawn(move || load(run))).map(|it| it.join()));
    for (run, result) in results.into_iter().enumerate() {
        let mut found = rows::<String>(&result.unwrap());
        found.sort();
        assert!(found.into_iter().eq((0..count).map(|n| text(run, n))));
    }
}

#[test]
fn a_run_that_waits_for_its_part_keeps_its_time_limit() {
    let (options, (started, has_started), (release, is_released)) = (shared(32), mpsc::channel(), mpsc::channel());
    let edges = || Inputs::new().rows("edge", [(1, 2)]);
    thread::scope(|scope| {
        let options = &options;
        scope.spawn(move || {
            let held = std::iter::once_with(|| (started.send(()).map(|()| 1).unwrap(), is_released.recv().unwrap()));
            output(CLOSURE, Inputs::new().rows::<(i32, i32)>("edge", held), options)
        });
        has_started.recv().unwrap();
        let waited = program(CLOSURE).eval(edges(), &options.clone().time_limit(Duration::from_millis(20)));
        release.send(2).unwrap();
        fails(waited, ErrorKind::TimedOut, &[]);
    });
    assert_eq!(output(CLOSURE, edges(), &options).len(), 1);
    fails(program(CLOSURE).eval(edges(), &options.memory(33 << 20)), ErrorKind::BadOption, &["shared budget"]);
}
