//! Terms in an e-graph. The laws know the arithmetic of integers and `bool`s, and take anything else as it is.

use std::collections::HashMap;

use draupnir_ir::{Constant, Functor, Node, Op, Span, Type, WordSize};
use egg::{CostFunction, EGraph, Extractor, Id};

use super::language::{Constants, Head, SIGNS, SORTS, Term, sort_of};
use super::laws;

/// Saturation ends after this many rounds, or once it has added this many terms, so it is the same on every machine.
const ROUNDS: usize = 8;
const MOST_ADDED: usize = 600;

/// The matches of one law in one round.
const MOST_MATCHES: usize = 100;

pub(super) struct Algebra {
    graph: EGraph<Term, Constants>,
    /// Whether the sums and products of `number`s may be regrouped, which can make one overflow.
    regroups: bool,
    others: Vec<(Op, Type)>,
    places: HashMap<(Op, Type), usize>,
}

/// The best terms of a graph.
pub(super) struct Best<'a>(&'a Algebra, Extractor<'a, TermSize, Term, Constants>);

/// Prefers the terms that have none of these heads, and then the smaller.
struct TermSize(Vec<Head>);

impl Algebra {
    pub fn new(word_size: WordSize, is_checked: bool, regroups: bool) -> Self {
        let graph = EGraph::new(Constants { word_size, is_checked });
        Self { graph, regroups, others: Vec::new(), places: HashMap::new() }
    }

    /// The operation of a node, applied to some terms.
    pub fn add(&mut self, node: &Node, children: Vec<Id>) -> Id {
        let sort = sort_of(&node.parts.first().unwrap_or(node).of);
        let head = match (&node.op, sort, SIGNS.iter().position(|(_, op)| *op == node.op)) {
            (&Op::Constant(Constant::Number(value)), Some(sort), _) => Head::Integer { value: value.into(), sort },
            (&Op::Constant(Constant::Unsigned(value)), Some(sort), _) => Head::Integer { value: value.into(), sort },
            (_, Some(sort), Some(sign)) => Head::Known { sign, sort },
            _ => Head::Other(*self.places.entry((node.op.clone(), node.of.clone())).or_insert_with_key(|key| {
                self.others.push(key.clone());
                self.others.len() - 1
            })),
        };
        self.graph.add(Term { head, children })
    }

    pub fn truth(&mut self, value: bool) -> Id {
        self.add(&Node::integer(value.into(), Type::Bool, Span::default()), Vec::new())
    }

    pub fn choose(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        match self.graph[condition].data {
            Some((0, _)) => otherwise,
            None if then != otherwise => {
                self.graph.add(Term { head: Head::If, children: vec![condition, then, otherwise] })
            }
            _ => then,
        }
    }

    /// Applies the laws for as long as there is `effort` left.
    pub fn saturate(&mut self, effort: &mut usize) {
        let laws = laws::all(self.graph.analysis.word_size, self.regroups);
        let most = self.graph.total_size() + MOST_ADDED;
        self.graph.rebuild();
        for _ in 0..ROUNDS {
            if *effort == 0 || self.graph.total_size() > most {
                return;
            }
            let matches: Vec<_> = laws.iter().map(|law| law.search_with_limit(&self.graph, MOST_MATCHES)).collect();
            let work: usize = matches.iter().flatten().map(|found| found.substs.len()).sum();
            *effort = effort.saturating_sub(work + self.graph.total_size() + laws.len());
            let changes: usize =
                laws.iter().zip(&matches).map(|(law, found)| law.apply(&mut self.graph, found).len()).sum();
            self.graph.rebuild();
            if changes == 0 {
                return;
            }
        }
    }

    /// `shunned` are nodes with no parts.
    pub fn best(&self, shunned: &[Node]) -> Best<'_> {
        let heads = shunned.iter().filter_map(|it| self.places.get(&(it.op.clone(), it.of.clone())));
        Best(self, Extractor::new(&self.graph, TermSize(heads.copied().map(Head::Other).collect())))
    }
}

impl Best<'_> {
    /// Whether a term can be written with no shunned node.
    pub fn is_free(&self, term: Id) -> bool {
        !self.1.find_best_cost(term).0
    }

    /// Whether `whole` equals `part` joined by a functor with a term that is free.
    pub fn is_joined(&self, whole: Id, functor: Functor, part: Id) -> bool {
        let graph = &self.0.graph;
        graph[whole].nodes.iter().any(|term| {
            matches!(term.head, Head::Known { sign, .. } if SIGNS[sign].1 == Op::Functor(functor))
                && graph.find(term.children[0]) == graph.find(part)
                && self.is_free(term.children[1])
        })
    }

    /// A term as a node, if that has at most so many.
    pub fn node(&self, term: Id, most: usize, span: Span) -> Option<Node> {
        (self.1.find_best_cost(term).1 <= most).then(|| self.build(term, span))
    }

    fn build(&self, term: Id, span: Span) -> Node {
        let term = self.1.find_best_node(term);
        let parts: Vec<Node> = term.children.iter().map(|&child| self.build(child, span)).collect();
        let (op, of) = match term.head {
            Head::Integer { value, sort } => return Node::integer(value as i64, SORTS[sort].1.clone(), span),
            Head::Known { sign, .. } if matches!(SIGNS[sign].1, Op::Compare(_)) => (SIGNS[sign].1.clone(), Type::Bool),
            Head::Known { sign, sort } => (SIGNS[sign].1.clone(), SORTS[sort].1.clone()),
            Head::If => (Op::If, parts[1].of.clone()),
            Head::Other(place) => self.0.others[place].clone(),
        };
        Node::new(op, parts, of, span)
    }
}

impl CostFunction<Term> for TermSize {
    type Cost = (bool, usize);

    fn cost<C: FnMut(Id) -> Self::Cost>(&mut self, term: &Term, costs: C) -> Self::Cost {
        let add = |all: Self::Cost, one: Self::Cost| (all.0 || one.0, all.1.saturating_add(one.1));
        term.children.iter().copied().map(costs).fold((self.0.contains(&term.head), 1), add)
    }
}
