//! Terms in an e-graph. The laws know the arithmetic of integers and `bool`s, and take anything else as it is.

use std::collections::HashMap;

use draupnir_ir::{Constant, Functor, Kind, Node, Op, Span, Test, Type, WordSize};
use egg::{Analysis, CostFunction, DidMerge, EGraph, Extractor, FromOp, Id, Language};

use super::laws;

/// Saturation ends after this many rounds, or once it has added this many terms, so it is the same on every machine.
const ROUNDS: usize = 8;
const MOST_ADDED: usize = 600;

/// The matches of one law in one round.
const MOST_MATCHES: usize = 100;

const SIGNS: [(&str, Op); 12] = [
    ("band", Op::Functor(Functor::BitAnd)),
    ("bor", Op::Functor(Functor::BitOr)),
    ("bxor", Op::Functor(Functor::BitXor)),
    ("+", Op::Functor(Functor::Add)),
    ("-", Op::Functor(Functor::Subtract)),
    ("*", Op::Functor(Functor::Multiply)),
    ("min", Op::Functor(Functor::Min)),
    ("max", Op::Functor(Functor::Max)),
    ("<", Op::Compare(Test::Less)),
    ("<=", Op::Compare(Test::LessOrEqual)),
    ("=", Op::Compare(Test::Equal)),
    ("!=", Op::Compare(Test::NotEqual)),
];

/// The types that have laws. In those, a name ends in the letter of its sort.
const SORTS: [(char, Type); 3] = [('n', Type::NUMBER), ('u', Type::Plain(Kind::Unsigned)), ('b', Type::Bool)];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term {
    head: Head,
    children: Vec<Id>,
}

/// Numbers are places in [`SIGNS`], [`SORTS`] and [`Algebra::others`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    Integer { value: i128, sort: usize },
    Known { sign: usize, sort: usize },
    If,
    Other(usize),
}

/// Works out the terms that have only constants.
pub(super) struct Constants {
    word_size: WordSize,
    /// Whether a `number` that overflows has no value.
    is_checked: bool,
}

pub(super) struct Algebra {
    graph: EGraph<Term, Constants>,
    /// Whether the sums and products of `number`s may be regrouped, which can make one overflow.
    regroups: bool,
    others: Vec<(Op, Type)>,
    places: HashMap<(Op, Type), usize>,
}

/// The best terms of a graph.
pub(super) struct Best<'a>(&'a Algebra, Extractor<'a, Size, Term, Constants>);

/// Prefers the terms that have none of these heads, and then the smaller.
struct Size(Vec<Head>);

/// The least and the greatest value of a type that has laws.
fn limits(of: &Type, word_size: WordSize) -> [i128; 2] {
    let values = 1_i128 << word_size.bits();
    match of {
        Type::Bool => [0, 1],
        Type::Plain(Kind::Unsigned) => [0, values - 1],
        _ => [-values / 2, values / 2 - 1],
    }
}

/// The operations that are associative and commutative on a type that has laws, each with its sign and its neutral value.
pub(super) fn monoids(of: &Type, word_size: WordSize) -> Vec<(Functor, &'static str, i128)> {
    let ([least, greatest], mut all) = (limits(of, word_size), Vec::new());
    if *of != Type::Bool {
        all.push((Functor::Add, "+", 0));
    }
    all.extend([(Functor::Min, "min", greatest), (Functor::Max, "max", least)]);
    if *of != Type::Bool {
        all.extend([(Functor::Multiply, "*", 1), (Functor::BitAnd, "band", least | greatest)]);
        all.extend([(Functor::BitOr, "bor", 0), (Functor::BitXor, "bxor", 0)]);
    }
    all
}

pub(super) fn sorts() -> [(char, Type); 3] {
    SORTS
}

fn sort_of(of: &Type) -> Option<usize> {
    SORTS.iter().position(|(_, known)| known == of)
}

impl Algebra {
    pub fn new(word_size: WordSize, is_checked: bool, regroups: bool) -> Self {
        Self {
            graph: EGraph::new(Constants { word_size, is_checked }),
            regroups,
            others: Vec::new(),
            places: HashMap::new(),
        }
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
        Best(self, Extractor::new(&self.graph, Size(heads.copied().map(Head::Other).collect())))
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

impl CostFunction<Term> for Size {
    type Cost = (bool, usize);

    fn cost<C: FnMut(Id) -> Self::Cost>(&mut self, term: &Term, costs: C) -> Self::Cost {
        let add = |all: Self::Cost, one: Self::Cost| (all.0 || one.0, all.1.saturating_add(one.1));
        term.children.iter().copied().map(costs).fold((self.0.contains(&term.head), 1), add)
    }
}

impl Analysis<Term> for Constants {
    /// The value and the sort.
    type Data = Option<(i128, usize)>;

    fn make(graph: &mut EGraph<Term, Self>, term: &Term, _: Id) -> Self::Data {
        let (sign, sort) = match term.head {
            Head::Integer { value, sort } => return Some((value, sort)),
            Head::Known { sign, sort } => (sign, sort),
            _ => return None,
        };
        let ((one, _), (other, _)) = (graph[term.children[0]].data?, graph[term.children[1]].data?);
        let truth = |holds: bool| Some((holds.into(), sort_of(&Type::Bool)?));
        let value = match SIGNS[sign].0 {
            "+" => one + other,
            "-" => one - other,
            "*" => one.wrapping_mul(other),
            "band" => one & other,
            "bor" => one | other,
            "bxor" => one ^ other,
            "min" => one.min(other),
            "max" => one.max(other),
            "<" => return truth(one < other),
            "<=" => return truth(one <= other),
            "=" => return truth(one == other),
            _ => return truth(one != other),
        };
        let [least, greatest] = limits(&SORTS[sort].1, graph.analysis.word_size);
        if graph.analysis.is_checked && SORTS[sort].1 == Type::NUMBER {
            return (least..=greatest).contains(&value).then_some((value, sort));
        }
        Some((value.wrapping_sub(least).rem_euclid(greatest - least + 1) + least, sort))
    }

    fn merge(&mut self, kept: &mut Self::Data, other: Self::Data) -> DidMerge {
        egg::merge_option(kept, other, |_, _| DidMerge(false, false))
    }

    fn modify(graph: &mut EGraph<Term, Self>, id: Id) {
        if let Some((value, sort)) = graph[id].data {
            let constant = graph.add(Term { head: Head::Integer { value, sort }, children: Vec::new() });
            graph.union(id, constant);
        }
    }
}

impl Language for Term {
    type Discriminant = Head;

    fn discriminant(&self) -> Head {
        self.head
    }

    fn matches(&self, other: &Self) -> bool {
        self.head == other.head && self.children.len() == other.children.len()
    }

    fn children(&self) -> &[Id] {
        &self.children
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children
    }
}

impl FromOp for Term {
    type Error = ();

    fn from_op(name: &str, children: Vec<Id>) -> Result<Self, ()> {
        if name == "if" {
            return Ok(Self { head: Head::If, children });
        }
        let (sort, stem) =
            SORTS.iter().enumerate().find_map(|(at, it)| Some((at, name.strip_suffix(it.0)?))).ok_or(())?;
        let head = match SIGNS.iter().position(|(sign, _)| *sign == stem) {
            Some(sign) => Head::Known { sign, sort },
            None => Head::Integer { value: stem.parse().map_err(drop)?, sort },
        };
        Ok(Self { head, children })
    }
}
