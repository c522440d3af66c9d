//! Shows that a function streams: it reads its items once, in their order, and keeps a fixed amount from one to the next.

use draupnir_ir::{Diagnostic, Function, Local, Node, Op, Span};
use foldhash::HashMap;

use super::growth::{self, Callees};
use crate::ast;
use crate::report::Reporter;
use crate::schema::Schema;

const REPLAY: &str = "to read the group again from its start, write `replay` after the type of the result";

pub(super) fn check(function: &Function, written: &ast::Function, callees: Callees, report: &mut Reporter) {
    let names = written.parameters.iter().filter(|(_, of)| of.is_stream).map(|(name, _)| name.text.as_str());
    if !function.replays {
        StreamReads { names: names.collect(), exits: HashMap::default(), report }.follow(
            &function.body,
            Some(None),
            None,
        );
    }
    for node in function.body.nodes().filter(|_| !written.collects) {
        report.extend(excess(node, written, callees.schema));
        let turns = match &node.op {
            Op::Items(_) => &node.parts[..],
            Op::Expand(_, streams, Some(_)) if !streams.is_empty() => &node.parts[node.parts.len() - 1..],
            _ => continue,
        };
        if let Some(span) = growth::find(function, turns, callees) {
            let error = span.error("this grows from one item to the next, so it could outgrow any memory");
            let hint = "a function keeps only a fixed number of values across the items of a stream;\n\
                        for the last `k`, make `repeat(0, k)` before the loop and write `w[i % k] = x;` in it;\n\
                        to take more from the budget, write `collect` after the type of the result";
            report.add(error.with_label(node.span, "the items are read here").with_hint(hint));
        }
    }
}

/// The error if a node hands a stream to a function that may do more with it than the `caller`, which does not collect.
fn excess(node: &Node, caller: &ast::Function, schema: &Schema) -> Option<Diagnostic> {
    let Op::Expand(id, streams, _) = &node.op else { return None };
    let callee = schema.functors.signatures[*id].function.as_ref().filter(|_| !streams.is_empty())?.written;
    let (word, does) =
        if callee.collects { ("collect", "may keep all its items") } else { ("replay", "may read it twice") };
    let error = node.span.error(format!("a stream is handed to `@{}`, which {does}", callee.name));
    let hint = format!("write `{word}` after the type of the result of `@{}` too", caller.name);
    let exceeds = callee.collects || callee.replays && !caller.replays;
    exceeds.then(|| error.with_label(callee.name.span, format!("it says `{word}`")).with_hint(hint))
}

/// Nothing where no path leads, and else where the streams may have been read.
type ReadState = Option<Option<Span>>;

fn either(one: ReadState, other: ReadState) -> ReadState {
    one.zip(other).map(|(one, other)| one.or(other)).or(one).or(other)
}

struct StreamReads<'a> {
    names: Vec<&'a str>,
    exits: HashMap<Local, ReadState>,
    report: &'a mut Reporter,
}

impl StreamReads<'_> {
    /// `around` is the innermost loop.
    fn follow(&mut self, node: &Node, mut progress: ReadState, around: Option<Span>) -> ReadState {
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
        if let Some(earlier) = progress.filter(|_| !streams.is_empty()) {
            self.report.extend(self.fault(node.span, &streams, earlier, around));
            progress = Some(Some(node.span));
        }
        repeated.iter().for_each(|part| _ = self.follow(part, progress, Some(node.span)));
        progress
    }

    /// The error for reading some streams at `span`, after an `earlier` read or inside a loop.
    fn fault(&self, span: Span, streams: &[usize], earlier: Option<Span>, around: Option<Span>) -> Option<Diagnostic> {
        let error = |fault: &str| span.error(format!("the stream `{}` is read {fault}", self.names[streams[0]]));
        if let Some(other) = (0..self.names.len()).find(|stream| !streams.contains(stream)) {
            let hint = "their items arrive merged, so take both: `merge { a in xs => ... b in ys => ... }`";
            let error = error(&format!("apart from `{}`, and so out of order", self.names[other]));
            return Some(error.with_hint(format!("{hint};\n{REPLAY}")));
        }
        let error = match earlier {
            Some(first) => error("twice").with_label(first, "it is first read here"),
            None => error("in each turn of a loop").with_label(around?, "this is the loop"),
        };
        Some(error.with_hint(format!("an item is gone once it has been read;\n{REPLAY}")))
    }
}
