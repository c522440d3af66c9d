//! Finds what grows from one item of a stream to the next. Only symbols, records and containers can.
//!
//! A value grows if it is made from its own earlier value and more, or if a number that the loop carries says how large it is.

use draupnir_ir::{Builtin, Components, Function, Functor, Local, Node, Op, Span, Type};
use foldhash::HashSet;

use super::nodes::root;
use crate::schema::{CallFacts, Schema};

/// A local, or after those something else that values decide: the turns of a loop, a branch, or a size.
type Quantity = usize;

/// What is known of the functions that a body may call.
#[derive(Clone, Copy)]
pub(super) struct Callees<'a> {
    pub schema: &'a Schema<'a>,
    pub reaches: &'a [CallFacts],
}

/// The statement that makes some value grow in the `turns` of a loop over a stream, if one does.
pub(super) fn find(function: &Function, turns: &[Node], Callees { schema, reaches }: Callees) -> Option<Span> {
    let count = function.locals.len();
    let decides = vec![Vec::new(); count];
    let mut turn =
        Iteration { schema, reaches, flows: Vec::new(), decides, sizes: Vec::new(), changed: HashSet::default() };
    turns.iter().for_each(|node| turn.follow(node, None));
    let outliving = outliving(function, turns);
    let mut sources = vec![Vec::new(); count];
    turn.flows.iter().for_each(|flow| sources[flow.to].push(flow.from));
    let Components { members, index } = Components::of(&sources);
    for flow in turn.flows.iter().filter(|flow| index[flow.from] == index[flow.to]) {
        let Some(span) = flow.grows else { continue };
        if members[index[flow.to]].iter().any(|local| outliving.contains(local)) {
            return Some(span);
        }
        turn.sizes.extend(flow.turns.map(|turns| (turns, flow.to, span)));
    }
    let carried = reached(&turn.decides, turn.changed.intersection(&outliving));
    let kept = reached(&sources, outliving.iter());
    turn.sizes.iter().find(|(size, local, _)| carried.contains(size) && kept.contains(local)).map(|&(.., span)| span)
}

/// The locals that are declared outside some turns, by the first statement that gives them a value.
fn outliving(function: &Function, turns: &[Node]) -> HashSet<Local> {
    let inside: HashSet<*const Node> = turns.iter().flat_map(Node::nodes).map(std::ptr::from_ref).collect();
    let mut declared = HashSet::default();
    let declaration = |node: &Node| match node.op {
        Op::Set(local) if declared.insert(local) && !inside.contains(&std::ptr::from_ref(node)) => Some(local),
        _ => None,
    };
    function.body.nodes().filter_map(declaration).collect()
}

fn reached<'a>(edges: &[Vec<usize>], starts: impl Iterator<Item = &'a usize>) -> HashSet<usize> {
    let mut waiting = Vec::from_iter(starts.copied());
    let mut seen = HashSet::default();
    while let Some(next) = waiting.pop() {
        if seen.insert(next) {
            waiting.extend(&edges[next]);
        }
    }
    seen
}

/// The value of one local becomes a part of another's.
struct ValueFlow {
    from: Local,
    to: Local,
    /// The statement, if more is added on the way.
    grows: Option<Span>,
    /// The turns of the inner loop that the statement is in.
    turns: Option<Quantity>,
}

/// A place in an inner loop.
#[derive(Clone, Copy)]
struct LoopPlace {
    turns: Quantity,
    /// Whether and how often the place is reached.
    control: Quantity,
    /// Whether the loop is a `for`, whose body can only make it shorter.
    is_counted: bool,
    is_in_body: bool,
}

/// What happens to the locals for one item.
struct Iteration<'a> {
    schema: &'a Schema<'a>,
    reaches: &'a [CallFacts],
    flows: Vec<ValueFlow>,
    /// For each quantity, those that depend on it.
    decides: Vec<Vec<Quantity>>,
    /// A quantity that says how large a local is, and the statement that makes it so.
    sizes: Vec<(Quantity, Local, Span)>,
    changed: HashSet<Local>,
}

impl Iteration<'_> {
    /// Adds a quantity that depends on some others and on the locals that some nodes read.
    fn quantity(&mut self, others: impl IntoIterator<Item = Quantity>, nodes: &[Node]) -> Quantity {
        self.decides.push(Vec::new());
        self.depend(self.decides.len() - 1, others, nodes);
        self.decides.len() - 1
    }

    fn depend(&mut self, quantity: Quantity, others: impl IntoIterator<Item = Quantity>, nodes: &[Node]) {
        let read = |node: &Node| if let Op::Get(local) = node.op { Some(local) } else { None };
        let all = nodes.iter().flat_map(Node::nodes).filter_map(read).chain(others);
        all.for_each(|other| self.decides[other].push(quantity));
    }

    fn follow(&mut self, node: &Node, mut inside: Option<LoopPlace>) {
        match (&node.op, &mut inside) {
            (Op::Loop(_) | Op::Tuples(..) | Op::Expand(_, _, Some(_)), outer) => {
                let arguments = if let Op::Expand(..) = node.op { &node.parts[..node.parts.len() - 1] } else { &[] };
                let turns = self.quantity(outer.map(|it| it.turns), arguments);
                let control = self.quantity(outer.map(|it| it.control).into_iter().chain([turns]), &[]);
                *outer = Some(LoopPlace { turns, control, is_counted: node.op != Op::Loop(false), is_in_body: false });
            }
            (Op::If, Some(it)) => it.control = self.quantity([it.control], &node.parts[..1]),
            (Op::Block(_), Some(it)) => it.is_in_body = true,
            (Op::Exit(_), Some(it)) if !it.is_counted => self.depend(it.turns, [it.control], &[]),
            _ => {}
        }
        // The test that ends a `for` comes before its body.
        if let Some(it) = inside.filter(|it| node.op == Op::If && it.is_counted && !it.is_in_body) {
            self.depend(it.turns, [], &node.parts[..1]);
        }
        self.note(node, inside);
        node.parts.iter().for_each(|part| self.follow(part, inside));
    }

    fn note(&mut self, node: &Node, inside: Option<LoopPlace>) {
        let (target, values) = match &node.op {
            Op::Set(local) => (Some(*local), &node.parts[..]),
            Op::Expand(_, _, Some(local)) => (Some(*local), &node.parts[..node.parts.len() - 1]),
            Op::Builtin(Builtin::Push | Builtin::Store) => (root(&node.parts[0]), &node.parts[1..]),
            _ => return,
        };
        let Some(to) = target else { return };
        let span = node.span;
        let turns = inside.map(|it| it.turns);
        self.changed.insert(to);
        self.depend(to, inside.map(|it| it.control), values);
        let mut grows = false;
        if let Op::Expand(id, ..) = node.op {
            self.stretch(self.reaches[id].stretches, values, to, span);
            grows = self.reaches[id].builds;
        } else if builds(node, self.schema) {
            self.flows.push(ValueFlow { from: to, to, grows: Some(span), turns });
        }
        values.iter().for_each(|value| self.sources(value, (to, span, turns), grows));
    }

    fn stretch(&mut self, does: bool, by: &[Node], local: Local, statement: Span) {
        if does {
            let size = self.quantity([], by);
            self.sizes.push((size, local, statement));
        }
    }

    fn sources(&mut self, node: &Node, target: (Local, Span, Option<Quantity>), grows: bool) {
        let (to, statement, turns) = target;
        if !node.of.kind().is_interned() {
            return;
        }
        let adds = match node.op {
            Op::Get(from) => return self.flows.push(ValueFlow { from, to, grows: grows.then_some(statement), turns }),
            Op::Call(id) | Op::Expand(id, ..) if !self.schema.types.composites.is_bounded(&node.of) => {
                self.stretch(self.reaches[id].stretches, &node.parts, to, statement);
                self.reaches[id].builds
            }
            Op::Builtin(Builtin::Repeat) => {
                self.stretch(true, &node.parts[1..], to, statement);
                false
            }
            _ => builds(node, self.schema),
        };
        let skipped = if node.op == Op::Sequence { node.parts.len().saturating_sub(1) } else { 0 };
        node.parts[skipped..].iter().for_each(|part| self.sources(part, target, grows || adds));
    }
}

/// Whether an operation can make a value of its operands' type that is larger than they are.
pub(super) fn builds(node: &Node, schema: &Schema) -> bool {
    match (&node.op, &node.of) {
        (Op::Record(_), &Type::Record(shape)) => schema.types.composites.is_recursive(shape),
        (Op::Functor(functor), _) => *functor == Functor::Cat,
        (Op::Builtin(Builtin::Store), _) => {
            // `d[k] += 1` fails for a new key.
            let is_old = |it: &Node| it.op == Op::Builtin(Builtin::Index) && it.parts[..] == node.parts[..2];
            !matches!(node.parts[0].of, Type::Vector(_)) && !node.parts[2].parts.first().is_some_and(is_old)
        }
        (op, _) => matches!(op, Op::Builtin(Builtin::Push | Builtin::Join | Builtin::Replace | Builtin::FormatDate)),
    }
}
