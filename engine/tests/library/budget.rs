//! Runs that share a budget.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use draupnir::{Budget, ErrorKind, Inputs, Options, Program, Settings};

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

#[test]
fn a_run_cannot_have_scratch_files_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let eval = |options: Options| program(CLOSURE).eval(Inputs::new().rows("edge", [(1, 2)]), &options);
    fails(eval(shared(32).max_disk(1 << 20)), ErrorKind::BadOption, &["`max_disk`"]);
    fails(eval(shared(32).temp_dir(folder.path())), ErrorKind::BadOption, &["`temp_dir`"]);
    let both = crate::small().max_disk(1 << 20).temp_dir(folder.path());
    let budget = Budget::new(&both).unwrap();
    assert_eq!(eval(both.budget(budget)).unwrap().relations()[0].len(), 1);
}

#[test]
fn a_run_inside_another_cannot_share_its_budget() {
    let count = |options: &Options| {
        program(CLOSURE).eval(Inputs::new().rows("edge", [(1, 2)]), options).map(|it| it.relations()[0].len())
    };
    let outer = shared(32);
    let with_functor = |inner: Options| {
        let settings = Settings::new().try_functor("paths", move |_: i64| count(&inner));
        let rules = ".functor paths(x: number): number .decl n(x: number) .output n n(@paths(0)).";
        Program::parse_with("rules.dl", rules, &settings).unwrap().eval(Inputs::new(), &outer)
    };
    fails(with_functor(outer.clone()), ErrorKind::Evaluation, &["budget of the run that calls it"]);
    assert_eq!(rows::<i64>(&with_functor(shared(32)).unwrap().relations()[0]), [1]);
    let edges = Inputs::new().try_rows("edge", std::iter::once_with(|| count(&outer).map(|n| (n, n))));
    fails(program(CLOSURE).eval(edges, &outer), ErrorKind::BadData, &["budget of the run that calls it"]);
    assert_eq!(count(&outer).unwrap(), 1);
}
