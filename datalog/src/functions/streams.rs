//! Shows that a function streams: it reads its items once, in their order, and keeps a fixed amount from one to the next.

use std::collections::{HashMap, HashSet};

use super::checker::root;
use super::effects::Reach;
use crate::diagnostic::Report;
use crate::program::{Builtin, Function, Functor, Local, Node, Op, Type};
use crate::schema::Schema;
use crate::strata::Components;
use crate::{Diagnostic, Span, ast};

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
        let turns = match &node.op {
            Op::Items(_) => &node.parts[..],
            Op::Expand(_, streams, Some(_)) if !streams.is_empty() => &node.parts[node.parts.len() - 1..],
            _ => return,
        };
        if let Some(span) = (Growth { schema, reaches, edges: Vec::new() }).find(function, turns) {
            let error = Diagnostic::error(span, "this grows from one item to the next, so it could outgrow any memory");
            let hint = "a function keeps only a fixed number of values across the items of a stream;\n\
                        to take more from the budget, write `collect` after the type of the result";
            report.add(error.with_label(node.span, "the items are read here").with_hint(hint));
        }
    };
    if !written.collects {
        function.body.walk(&mut check_loop);
    }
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

/// How values flow between locals in one turn of a loop. Only symbols, records and containers can grow.
struct Growth<'a> {
    schema: &'a Schema<'a>,
    reaches: &'a [Reach],
    /// From a local to another, and the statement if the value grows on the way.
    edges: Vec<(Local, Local, Option<Span>)>,
}

impl Growth<'_> {
    /// A statement on a cycle through a local that outlives the turn.
    fn find(mut self, function: &Function, turns: &[Node]) -> Option<Span> {
        // A local is declared by the first statement that gives it a value.
        let (mut declared, mut own) = (HashSet::new(), HashSet::new());
        let inside: HashSet<*const Node> = turns.iter().flat_map(all_nodes).map(std::ptr::from_ref).collect();
        for node in all_nodes(&function.body) {
            if let Op::Set(local) = node.op
                && declared.insert(local)
                && inside.contains(&std::ptr::from_ref(node))
            {
                own.insert(local);
            }
        }
        turns.iter().flat_map(all_nodes).for_each(|node| self.note(node));
        let mut edges = vec![Vec::new(); function.locals.len()];
        self.edges.iter().for_each(|&(from, to, _)| edges[from].push(to));
        let Components { members, index } = Components::of(&edges);
        let outlives = |local: &Local| declared.contains(local) && !own.contains(local);
        let on_cycle =
            |&&(from, to, _): &&(Local, Local, _)| index[from] == index[to] && members[index[to]].iter().any(outlives);
        self.edges.iter().filter(on_cycle).find_map(|&(.., grows)| grows)
    }

    fn note(&mut self, node: &Node) {
        let (target, values) = match &node.op {
            Op::Set(local) | Op::Expand(_, _, Some(local)) => (Some(*local), &node.parts[..]),
            Op::Builtin(Builtin::Push | Builtin::Store) => (root(&node.parts[0]), &node.parts[1..]),
            _ => return,
        };
        let Some(target) = target else { return };
        let is_vector = matches!(node.parts[0].of, Type::Vector(_));
        if node.op == Op::Builtin(Builtin::Push) || (node.op == Op::Builtin(Builtin::Store) && !is_vector) {
            self.edges.push((target, target, Some(node.span)));
        }
        let grows = matches!(node.op, Op::Expand(id, ..) if self.reaches[id].builds);
        values.iter().for_each(|value| self.sources(value, target, node.span, grows));
    }

    fn sources(&mut self, node: &Node, target: Local, statement: Span, grows: bool) {
        if !node.of.kind().is_interned() {
            return;
        }
        let adds = match node.op {
            Op::Get(local) => return self.edges.push((local, target, grows.then_some(statement))),
            Op::Call(id) | Op::Expand(id, ..) => {
                self.reaches[id].builds && !self.schema.types.composites.is_bounded(&node.of)
            }
            _ => builds(node, self.schema),
        };
        let parts =
            if node.op == Op::Sequence { &node.parts[node.parts.len().saturating_sub(1)..] } else { &node.parts };
        parts.iter().for_each(|part| self.sources(part, target, statement, grows || adds));
    }
}

fn all_nodes(node: &Node) -> Vec<&Node> {
    let mut all = Vec::new();
    node.walk(&mut |node| all.push(node));
    all
}

/// Whether an operation can make a value of its operands' type that is larger than they are.
pub(super) fn builds(node: &Node, schema: &Schema) -> bool {
    match (&node.op, &node.of) {
        (Op::Record(_), &Type::Record(shape)) => schema.types.composites.is_recursive(shape),
        (Op::Functor(functor), _) => *functor == Functor::Cat,
        (Op::Builtin(Builtin::Store), _) => !matches!(node.parts[0].of, Type::Vector(_)),
        (Op::Builtin(builtin), _) => {
            matches!(builtin, Builtin::Push | Builtin::Join | Builtin::Replace | Builtin::FormatDate)
        }
        _ => false,
    }
}
