//! Finds the floats that a loop over a stream only adds to. They are summed exactly, so the order of the items cannot show.

use std::collections::{BTreeMap, HashSet};

use draupnir_ir::{Function, Functor, Local, Node, Op, Type};

pub(super) fn find(function: &mut Function) {
    visit(&mut function.body, &mut HashSet::new());
}

/// `declared` are the locals that have had a value so far.
fn visit(node: &mut Node, declared: &mut HashSet<Local>) {
    match &mut node.op {
        Op::Set(local) => _ = declared.insert(*local),
        Op::Summing(sums) => {
            let mut is_sum = BTreeMap::new();
            classify(&node.parts[0], &mut is_sum);
            sums.extend(
                is_sum.into_iter().filter(|(local, is_sum)| *is_sum && declared.contains(local)).map(|it| it.0),
            );
            node.parts[0].rewrite(&mut |node| {
                if let Some((local, addend)) = addition(node).filter(|(local, _)| sums.contains(local)) {
                    let (mut addend, span) = (addend.clone(), node.span);
                    if node.parts[0].op == Op::Functor(Functor::Subtract) {
                        addend = Node::new(Op::Functor(Functor::Negate), [addend], Type::FLOAT, span);
                    }
                    *node = Node::statement(Op::Accumulate(local), [addend], span);
                }
            });
        }
        _ => {}
    }
    node.parts.iter_mut().for_each(|part| visit(part, declared));
}

/// The `s` and the `e` of `s = s + e`, `s = e + s` or `s = s - e`.
fn addition(node: &Node) -> Option<(Local, &Node)> {
    let (&Op::Set(local), [Node { op: Op::Functor(functor), parts, of: Type::FLOAT, .. }]) =
        (&node.op, &node.parts[..])
    else {
        return None;
    };
    match (functor, &parts[..]) {
        (Functor::Add | Functor::Subtract, [own, addend]) if own.op == Op::Get(local) => Some((local, addend)),
        (Functor::Add, [addend, own]) if own.op == Op::Get(local) => Some((local, addend)),
        _ => None,
    }
}

/// Says for each local that occurs whether it is only added to.
fn classify(node: &Node, is_sum: &mut BTreeMap<Local, bool>) {
    if let Some((local, addend)) = addition(node) {
        is_sum.entry(local).or_insert(true);
        return classify(addend, is_sum);
    }
    if let Op::Get(local) | Op::Set(local) = node.op {
        is_sum.insert(local, false);
    }
    node.parts.iter().for_each(|part| classify(part, is_sum));
}
