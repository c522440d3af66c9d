//! The error for a recursion that cannot be evaluated: a shortest cycle through the obstacle, step by step.

use std::collections::VecDeque;

use draupnir_ir::{Diagnostic, Relation, RelationId};
use foldhash::HashMap;

use super::{Dependency, ReadKind};

/// The steps that are shown at each end of a long cycle, so that the picture fits a screen.
const END: usize = 5;

/// A shortest cycle that starts with `first`. `within` are the dependencies inside its stratum.
///
/// Each step reads the head of the next, and the last reads that of the first.
pub(super) fn shortest<'a>(first: &'a Dependency, within: &[&'a Dependency]) -> Vec<&'a Dependency> {
    let mut steps: HashMap<RelationId, Vec<&Dependency>> = HashMap::default();
    within.iter().for_each(|&step| steps.entry(step.head).or_default().push(step));
    let mut reached_by = HashMap::from_iter([(first.read, first)]);
    let mut queue = VecDeque::from([first.read]);
    while let Some(relation) = queue.pop_front() {
        for &step in &steps[&relation] {
            reached_by.entry(step.read).or_insert_with(|| {
                queue.push_back(step.read);
                step
            });
        }
    }
    let before = |step: &&Dependency| (step.read != first.read).then(|| reached_by[&step.head]);
    let mut cycle: Vec<_> = std::iter::successors(Some(reached_by[&first.head]), before).collect();
    cycle.reverse();
    cycle
}

/// An error at the first step that marks each of the others. Its hint names the cycle, and goes on with `advice`.
pub(super) fn error(steps: &[&Dependency], message: &str, advice: &str, relations: &[Relation]) -> Diagnostic {
    let name = |id: RelationId| &relations[id].name;
    let hidden = if steps.len() > 2 * END + 1 { END..steps.len() - END } else { 0..0 };
    let mut error = steps[0].span.error(message);
    let mut path = name(steps[0].head).clone();
    for (index, step) in steps.iter().enumerate().filter(|(index, _)| !hidden.contains(index)) {
        if index == hidden.end && !hidden.is_empty() {
            path += &format!(" -> ({} more) -> {}", hidden.len() - 1, name(step.head));
        }
        path += &format!(" -> {}", name(step.read));
        let verb = match step.usage {
            ReadKind::Positive => "reads",
            ReadKind::Negated => "negates",
            ReadKind::Aggregated => "aggregates over",
            ReadKind::Called => "calls a function that reads",
            ReadKind::Observed => "observes",
        };
        let number = if steps.len() > 1 { format!("step {}: ", index + 1) } else { String::new() };
        error = error.with_label(step.span, format!("{number}`{}` {verb} `{}`", name(step.head), name(step.read)));
    }
    let read = name(steps[0].read);
    error.with_hint(format!("`{read}` must be complete first, but is in the cycle {path}\n{advice}"))
}
