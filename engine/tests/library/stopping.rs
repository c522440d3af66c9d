//! Interrupts, time limits and the progress callback.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use draupnir::{ErrorKind, Inputs, Interrupt, Phase};

use crate::{CLOSURE, ENDLESS, fails, output, program, rows, small};

#[test]
fn a_time_limit_ends_rules_and_inputs_that_do_not() {
    let options = small().time_limit(Duration::from_millis(30));
    fails(program(ENDLESS).eval(Inputs::new(), &options), ErrorKind::TimedOut, &["30ms"]);
    let edges = Inputs::new().rows("edge", std::iter::repeat((1, 1)));
    fails(program(CLOSURE).eval(edges, &options), ErrorKind::TimedOut, &[]);
}

#[test]
fn the_callback_runs_on_the_calling_thread_and_may_stop_the_run() {
    let (interrupt, seen) = (Interrupt::new(), Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let options = small().interrupt(interrupt.clone()).progress(move |progress| {
        log.lock().unwrap().push((progress.phase(), thread::current().id()));
        if progress.round() > 0 {
            interrupt.trigger();
        }
    });
    fails(program(ENDLESS).eval(Inputs::new(), &options), ErrorKind::Interrupted, &[]);
    let here = thread::current().id();
    assert!(seen.lock().unwrap().ends_with(&[(Phase::Evaluating, here), (Phase::Ended, here)]));
}

#[test]
fn a_result_outlives_the_interrupt_of_its_run() {
    let interrupt = Interrupt::new();
    let path = output(CLOSURE, Inputs::new().rows("edge", [(1, 2)]), &small().interrupt(interrupt.clone()));
    interrupt.trigger();
    assert_eq!(rows::<(i8, i8)>(&path), [(1, 2)]);
}

#[test]
fn a_panic_of_the_host_stops_the_run_and_reaches_the_caller() {
    let message = |rules, inputs, options| {
        let panic = panic::catch_unwind(AssertUnwindSafe(|| program(rules).eval(inputs, &options))).unwrap_err();
        *panic.downcast::<&str>().unwrap()
    };
    let edges = (0..).map(|n| if n < 50_000 { (n, n + 1) } else { panic!("iterator") });
    assert_eq!(message(CLOSURE, Inputs::new().rows("edge", edges), small()), "iterator");
    assert_eq!(message(ENDLESS, Inputs::new(), small().progress(|_| panic!("callback"))), "callback");
}

#[test]
fn a_slow_iterator_is_left_at_the_time_limit() {
    let taken = std::cell::Cell::new(0);
    let slow = std::iter::repeat_with(|| {
        thread::sleep(Duration::from_millis(20));
        (taken.replace(taken.get() + 1), 0)
    });
    let options = small().time_limit(Duration::from_millis(30));
    fails(program(CLOSURE).eval(Inputs::new().rows("edge", slow), &options), ErrorKind::TimedOut, &[]);
    assert!(taken.get() < 10);
}

#[test]
fn a_time_limit_ends_the_planning_of_long_bodies() {
    let options = draupnir::Options::new().time_limit(Duration::from_millis(200));
    let chain = |name: &str| (0..900).map(|n| format!("{name}(x{n}, x{})", n + 1)).collect::<Vec<_>>().join(", ");
    let star = (0..450).map(|n| format!("e(x0, y{n}), y{n} != {}", n + 5)).collect::<Vec<_>>().join(", ");
    for body in [chain("p"), chain("e"), star] {
        let rules = format!("p(x0, x0) :- {body}.\n").repeat(20);
        let rules = format!(".decl e, p(a: number, b: number) .output p e(1, 1). e(1, 2). p(1, 1). {rules}");
        fails(program(&rules).eval(Inputs::new(), &options), ErrorKind::TimedOut, &[]);
    }
}
