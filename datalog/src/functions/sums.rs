//! Finds the floats that a loop over a stream only adds to. They are summed exactly, so the order of the items cannot show.

use draupnir_ir::{Functor, Local, Node, Op, Type};
use foldhash::{HashMap, HashSet};

/// Marks the sums in a node. `declared` are the locals that have had a value so far.
pub(super) fn find(node: &mut Node, declared: &mut HashSet<Local>) {
    if let Op::Set(local) = node.op {
        declared.insert(local);
    }
    if let Op::Summing(sums) = &mut node.op {
        let mut is_sum = HashMap::default();
        classify(&node.parts[0], &mut is_sum);
        sums.extend(is_sum.keys().filter(|local| is_sum[local] && declared.contains(local)));
        sums.sort_unstable();
        node.parts[0].rewrite(&mut |node| {
            let Some((local, addend)) = addition(node).filter(|(local, _)| sums.contains(local)) else { return };
            let mut addend = addend.clone();
            if node.parts[0].op == Op::Functor(Functor::Subtract) {
                addend = Node::new(Op::Functor(Functor::Negate), [addend], Type::FLOAT, node.span);
            }
            *node = Node::statement(Op::Accumulate(local), [addend], node.span);
        });
    }
    node.parts.iter_mut().for_each(|part| find(part, declared));
}

/// The `s` and the `e` of `s = s + e`, `s = e + s` or `s = s - e`.
fn addition(node: &Node) -> Option<(Local, &Node)> {
    let Op::Set(local) = node.op else { return None };
    let [Node { op: Op::Functor(functor), parts, of: Type::FLOAT, .. }] = &node.parts[..] else { return None };
    match (functor, &parts[..]) {
        (Functor::Add | Functor::Subtract, [own, addend]) if own.op == Op::Get(local) => Some((local, addend)),
        (Functor::Add, [addend, own]) if own.op == Op::Get(local) => Some((local, addend)),
        _ => None,
    }
}

/// Says for each local that occurs whether it is only added to.
fn classify(node: &Node, is_sum: &mut HashMap<Local, bool>) {
    if let Some((local, addend)) = addition(node) {
        is_sum.entry(local).or_insert(true);
        return classify(addend, is_sum);
    }
    if let Op::Get(local) | Op::Set(local) = node.op {
        is_sum.insert(local, false);
    }
    node.parts.iter().for_each(|part| classify(part, is_sum));
}
