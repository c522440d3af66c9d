//! Shows that a function streams: it reads its items once, in their order, and keeps a fixed amount from one to the next.

use std::collections::HashMap;

use draupnir_ir::{Diagnostic, Function, Local, Node, Op, Span};

use super::growth;
use crate::ast;
use crate::report::Report;
use crate::schema::{Reach, Schema};

const REPLAY: &str = "to read the group again from its start, write `replay` after the type of the result";

pub(super) fn check(
    function: &Function,
    written: &ast::Function,
    schema: &Schema,
    reaches: &[Reach],
    report: &mut Report,
) {
    let names = written.parameters.iter().filter(|(_, of)| of.is_stream).map(|(name, _)| name.text.as_str());
    if !function.replays {
        let mut reads = Reads { names: names.collect(), exits: HashMap::new(), report };
        reads.follow(&function.body, Some(None), None);
    }
    let mut check_loop = |node: &Node| {
        excess(node, written, schema).into_iter().for_each(|error| report.add(error));
        let turns = match &node.op {
            Op::Items(_) => &node.parts[..],
            Op::Expand(_, streams, Some(_)) if !streams.is_empty() => &node.parts[node.parts.len() - 1..],
            _ => return,
        };
        if let Some(span) = growth::find(function, turns, schema, reaches) {
            let error = Diagnostic::error(span, "this grows from one item to the next, so it could outgrow any memory");
            let hint = "a function keeps only a fixed number of values across the items of a stream;\n\
                        for the last `k`, make `repeat(0, k)` before the loop and write `w[i % k] = x;` in it;\n\
                        to take more from the budget, write `collect` after the type of the result";
            report.add(error.with_label(node.span, "the items are read here").with_hint(hint));
        }
    };
    if !written.collects {
        function.body.walk(&mut check_loop);
    }
}

/// The error if a node hands a stream to a function that may do more with it than the `caller`, which does not collect.
fn excess(node: &Node, caller: &ast::Function, schema: &Schema) -> Option<Diagnostic> {
    let Op::Expand(id, streams, _) = &node.op else { return None };
    let callee = schema.functors.signatures[*id].function.as_ref().filter(|_| !streams.is_empty())?.written;
    let (word, does) = match () {
        () if callee.collects => ("collect", "may keep all its items"),
        () if callee.replays && !caller.replays => ("replay", "may read it twice"),
        () => return None,
    };
    let error = Diagnostic::error(node.span, format!("a stream is handed to `@{}`, which {does}", callee.name.text));
    let hint = format!("write `{word}` after the type of the result of `@{}` too", caller.name.text);
    Some(error.with_label(callee.name.span, format!("it says `{word}`")).with_hint(hint))
}

/// Nothing where no path leads, and else where the streams may have been read.
type Progress = Option<Option<Span>>;

fn either(one: Progress, other: Progress) -> Progress {
    one.zip(other).map(|(one, other)| one.or(other)).or(one).or(other)
}

struct Reads<'a> {
    names: Vec<&'a str>,
    exits: HashMap<Local, Progress>,
    report: &'a mut Report,
}

impl Reads<'_> {
    /// `around` is the innermost loop.
    fn follow(&mut self, node: &Node, mut progress: Progress, around: Option<Span>) -> Progress {
        let (once, repeated) = node.parts.split_at(match node.op {
            Op::If => 1,
            Op::Loop(_) | Op::Items(_) => 0,
            Op::Tuples(..) | Op::Expand(_, _, Some(_)) => node.parts.len() - 1,
            _ => node.parts.len(),
        });
        once.iter().for_each(|part| progress = self.follow(part, progress, around));
        let streams = match &node.op {
            Op::If => return repeated.iter().fold(None, |all, part| either(all, self.follow(part, progress, around))),
            Op::Block(label) => return either(progress, self.exits.remove(label).flatten()),
            Op::Exit(label) => {
                let earlier = self.exits.remove(label).flatten();
                return self.exits.insert(*label, either(earlier, progress)).and(None);
            }
            Op::Return => return None,
            Op::Items(arms) => arms.iter().map(|(stream, _)| *stream).collect(),
            Op::Expand(_, streams, _) => streams.clone(),
            _ => Vec::new(),
        };
        if let (Some(earlier), Some(&stream)) = (progress, streams.first()) {
            let fault = self.fault(&streams, earlier, around).map(|(fault, hint, label)| {
                let error =
                    Diagnostic::error(node.span, format!("the stream `{}` is read {fault}", self.names[stream]));
                label.into_iter().fold(error.with_hint(hint), |error, (span, text)| error.with_label(span, text))
            });
            fault.into_iter().for_each(|error| self.report.add(error));
            progress = Some(Some(node.span));
        }
        repeated.iter().for_each(|part| _ = self.follow(part, progress, Some(node.span)));
        progress
    }

    #[expect(clippy::type_complexity, reason = "what is wrong, the way out, and another place")]
    fn fault(
        &self,
        streams: &[usize],
        earlier: Option<Span>,
        around: Option<Span>,
    ) -> Option<(String, String, Option<(Span, &str)>)> {
        if let Some(other) = (0..self.names.len()).find(|stream| !streams.contains(stream)) {
            let hint = format!(
                "their items arrive merged, so take both: `merge {{ a in xs => ... b in ys => ... }}`;\n{REPLAY}"
            );
            return Some((format!("apart from `{}`, and so out of order", self.names[other]), hint, None));
        }
        let hint = format!("an item is gone once it has been read;\n{REPLAY}");
        let twice = earlier.map(|span| ("twice", (span, "it is first read here")));
        let (fault, label) = twice.or(around.map(|span| ("in each turn of a loop", (span, "this is the loop"))))?;
        Some((fault.into(), hint, Some(label)))
    }
}
