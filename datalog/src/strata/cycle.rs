//! The error for a recursion that cannot be evaluated: a shortest cycle through the obstacle, step by step.

use std::collections::{HashMap, VecDeque};

use draupnir_ir::{Diagnostic, Relation, RelationId};

use super::{Dependency, Usage};

/// The steps that are shown at each end of a long cycle.
const END: usize = 5;

/// Each step reads the head of the next, and the last reads that of the first.
pub(super) struct Cycle<'a>(Vec<&'a Dependency>);

impl<'a> Cycle<'a> {
    /// A shortest one that starts with `first`. `within` are the dependencies inside its stratum.
    pub fn through(first: &'a Dependency, within: &[&'a Dependency]) -> Self {
        let mut steps: HashMap<RelationId, Vec<&Dependency>> = HashMap::new();
        within.iter().for_each(|&step| steps.entry(step.head).or_default().push(step));
        let mut reached_by = HashMap::from([(first.read, first)]);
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
        Cycle(cycle)
    }

    /// An error at the first step that marks each of the others. Its hint names the cycle, and goes on with `advice`.
    pub fn error(&self, message: String, advice: &str, relations: &[Relation]) -> Diagnostic {
        let steps = &self.0;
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
                Usage::Positive => "reads",
                Usage::Negated => "negates",
                Usage::Aggregated => "aggregates over",
                Usage::Called => "calls a function that reads",
                Usage::Observed => "observes",
            };
            let number = if steps.len() > 1 { format!("step {}: ", index + 1) } else { String::new() };
            error = error.with_label(step.span, format!("{number}`{}` {verb} `{}`", name(step.head), name(step.read)));
        }
        let read = name(steps[0].read);
        error.with_hint(format!("`{read}` must be complete first, but is in the cycle {path}\n{advice}"))
    }
}
