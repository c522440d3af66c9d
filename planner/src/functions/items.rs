//! Makes the items of a stream cheaper to sort: their fields need no record, and those that a loop skips need no place.

use std::collections::{HashMap, HashSet};

use draupnir_ir::{
    Aggregate, Argument, CallPart, Comparison, Constant, Effects, Expr, Function, Literal, Local, Node, Op, Type,
};

use super::simplify::{drop_unused, is_pure, reads};
use super::{Optimiser, callee, item};
use crate::inspect::as_variable;

impl Optimiser<'_> {
    /// Where an item is written as a record, has the call pass its fields to a copy of the function that takes those.
    pub fn spread(&mut self, call: &mut Aggregate) {
        let id = callee(call).0;
        let mut copy = None;
        let Some(function) = self.function(id).filter(|_| self.effort > 0) else { return };
        for (index, stream) in streams(call).enumerate() {
            if let [Type::Record(shape)] = function.streams[index][..]
                && take_fields(stream).is_some()
            {
                let fields = self.shapes[shape].fields(0).iter().map(|field| Type::of(field.kind, field.shape));
                spread_stream(copy.get_or_insert_with(|| Function::clone(&function)), index, fields.collect());
            }
        }
        for (copy, user) in copy.into_iter().zip(&mut call.user) {
            self.effort = self.effort.saturating_sub(copy.body.size());
            user.functor = self.add(id, "", copy);
        }
    }

    /// Adds to the one stream of a call the test that the one loop of its function starts with.
    pub fn filter_items(&mut self, call: &mut Aggregate, function: &Function) -> Option<()> {
        let (id, arguments, span) = callee(call);
        let arguments = arguments.to_vec();
        let (columns, turn) = only_loop(function).ok()?;
        let stream = streams(call).next()?;
        let body = first_test(turn, function)?;
        // A test would excuse the failure of an item that it drops.
        let whole = Literal::Aggregate(stream.clone());
        (!whole.can_fail() && !whole.may_overflow()).then_some(())?;
        // The loop may end before an item for which the test would overflow.
        (!(self.is_checked && body.any(&Node::may_overflow))).then_some(())?;
        // Any other argument would make each item one for each of its values.
        let is_known = |(_, term): &(Local, Expr)| as_variable(term).is_none_or(|it| stream.injected.contains(&it));
        let known = function.parameters.iter().copied().zip(arguments).filter(is_known);
        let (parameters, arguments): (Vec<_>, Vec<_>) =
            known.chain(columns.iter().copied().zip(item(stream, function).to_vec())).unzip();
        let mut given: HashSet<Local> = parameters.iter().copied().collect();
        given.extend(body.parts.iter().filter_map(|it| if let Op::Set(local) = it.op { Some(local) } else { None }));
        reads(&body).is_subset(&given).then_some(())?;
        let mut test = Function { parameters, result: Type::Bool, emits: false, body, ..function.clone() };
        test.streams.clear();
        test.effects = Effects::default();
        let test = self.derive(id, ":filter", test, &arguments);
        stream.body.push(Literal::Compare(Comparison::NotEqual, test, Expr::Constant(Constant::Number(0))));
        let name = &self.functors[id].name;
        self.remarks.push((span, format!("the items that `@{name}` skips are dropped before the sort")));
        Some(())
    }
}

pub(super) fn streams(call: &mut Aggregate) -> impl Iterator<Item = &mut Aggregate> {
    call.body.iter_mut().filter_map(|literal| match literal {
        Literal::Aggregate(stream) if matches!(stream.part(), Some(CallPart::Stream { .. })) => Some(stream),
        _ => None,
    })
}

/// The locals that take an item, and what then runs, if a function has one stream and one loop over it.
pub(super) fn only_loop(function: &Function) -> Result<(&[Local], &Node), &'static str> {
    let loops = function.body.nodes().filter_map(|node| match &node.op {
        Op::Items(arms) => Some((&arms[0].1[..], &node.parts[0])),
        _ => None,
    });
    match Vec::from_iter(loops)[..] {
        _ if function.streams.len() > 1 => Err("it has several streams"),
        [only] => Ok(only),
        _ => Err("it does not have exactly one loop over its stream"),
    }
}

/// Puts the fields of the item of a stream in its place, if it is a record that is made for that alone.
fn take_fields(stream: &mut Aggregate) -> Option<()> {
    let user = stream.user.as_mut()?;
    let body = &mut stream.body;
    let (whole, others) = user.terms.split_last().and_then(|(last, others)| Some((as_variable(last)?, others)))?;
    let places = Vec::from_iter((0..body.len()).filter(|&at| body[at].names(whole)));
    let [place] = places[..] else { return None };
    let Literal::Record(record) = &body[place] else { return None };
    let fields: Vec<Expr> = record.fields.iter().map(Argument::term).collect::<Option<_>>()?;
    let is_own =
        record.variable == whole && !stream.injected.contains(&whole) && !others.contains(&Expr::Variable(whole));
    (is_own && record.tag == 0 && !fields.is_empty()).then_some(())?;
    user.terms.splice(others.len().., fields);
    Some(_ = body.remove(place))
}

/// Has each loop over a stream take fields. It makes the record only if it needs the whole.
fn spread_stream(function: &mut Function, stream: usize, types: Vec<Type>) {
    let locals = &mut function.locals;
    let mut fields_of = HashMap::<Local, Vec<Node>>::new();
    function.body.rewrite(&mut |node| {
        let Op::Items(arms) = &mut node.op else { return };
        for ((_, columns), turn) in arms.iter_mut().zip(&mut node.parts).filter(|(arm, _)| arm.0 == stream) {
            let whole = columns[0];
            let span = turn.span;
            // A loop that has been written out twice has the same locals.
            let fields = fields_of.entry(whole).or_insert_with(|| {
                let field = |(of, local): (&Type, _)| Node::new(Op::Get(local), [], of.clone(), span);
                let fields = types.iter().zip(locals.len()..).map(field).collect();
                locals.extend_from_slice(&types);
                fields
            });
            *columns =
                fields.iter().filter_map(|it| if let Op::Get(local) = it.op { Some(local) } else { None }).collect();
            let record = Node::new(Op::Record(0), fields.clone(), locals[whole].clone(), span);
            *turn = Node::statement(Op::Sequence, [record.into_local(whole), turn.clone()], span);
        }
    });
    let sources = sources(function);
    function.body.rewrite(&mut |node| {
        let Some(&Op::Get(local)) = node.parts.first().map(|record| &record.op) else { return };
        let copied = |local: &Local| sources.get(local).copied().flatten();
        let mut origins = std::iter::successors(Some(local), copied).take(sources.len() + 1);
        match (&node.op, origins.find_map(|origin| fields_of.get(&origin))) {
            // The fields of another branch are never reached, and may be more or others.
            (&Op::Field(at), Some(fields)) if fields.get(at).is_some_and(|it| it.of == node.of) => {
                *node = fields[at].clone()
            }
            (&Op::HasTag(tag), Some(_)) => *node = Node::integer((tag == 0).into(), Type::Bool, node.span),
            _ => {}
        }
    });
    drop_unused(&mut function.body);
    function.streams[stream] = types;
}

/// For each local that gets a value, the other local that it always gets it from, if there is one.
fn sources(function: &Function) -> HashMap<Local, Option<Local>> {
    let mut sources: HashMap<Local, Option<Local>> = function.parameters.iter().map(|&it| (it, None)).collect();
    function.body.walk(&mut |node| {
        if let Op::Set(local) = node.op {
            let source = if let Op::Get(source) = node.parts[0].op { Some(source) } else { None };
            sources.entry(local).and_modify(|known| *known = known.filter(|_| *known == source)).or_insert(source);
        }
    });
    sources
}

/// The statements of a node, with those of each sequence in its place.
fn flatten(node: &Node) -> Vec<&Node> {
    if node.op == Op::Sequence { node.parts.iter().flat_map(flatten).collect() } else { vec![node] }
}

/// The pure statements that a turn starts with, and after them the condition without which it does nothing.
fn first_test(turn: &Node, function: &Function) -> Option<Node> {
    let mut statements = flatten(turn);
    let Node { op: Op::Block(onward), parts: inside, .. } = statements.pop()? else { return None };
    statements.extend(flatten(&inside[0]));
    let is_named_once = |local| function.body.nodes().filter(|it| it.op == Op::Set(local)).count() == 1;
    let is_naming = |it: &&&Node| matches!(it.op, Op::Set(local) if is_pure(&it.parts[0]) && is_named_once(local));
    let (names, rest) = statements.split_at(statements.iter().take_while(is_naming).count());
    let &[Node { op: Op::If, parts, span, .. }, ref rest @ ..] = rest else { return None };
    let skips = |part| flatten(part).first().map_or(rest.is_empty(), |first| first.op == Op::Exit(*onward));
    let [then, otherwise] = [1, 2].map(|at| Node::integer((!skips(&parts[at])).into(), Type::Bool, *span));
    let test = Node::new(Op::If, [parts[0].clone(), then, otherwise], Type::Bool, *span);
    let is_useful = is_pure(&test) && test.parts[1].op != test.parts[2].op;
    is_useful.then(|| Node::sequence(names.iter().copied().cloned().chain([test]).collect::<Vec<_>>(), *span))
}
