//! The terms of the e-graph, their sorts, and the values of those that have only constants.

use draupnir_ir::{Functor, Kind, Op, Test, Type, WordSize};
use egg::{Analysis, DidMerge, EGraph, FromOp, Id, Language};

/// The operations that have laws, each with the name that a law calls it by.
pub(super) const SIGNS: [(&str, Op); 12] = [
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
pub(super) const SORTS: [(char, Type); 3] =
    [('n', Type::NUMBER), ('u', Type::Plain(Kind::Unsigned)), ('b', Type::Bool)];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term {
    pub head: Head,
    pub children: Vec<Id>,
}

/// Numbers are places in [`SIGNS`], [`SORTS`] and the other operations of an `Algebra`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Head {
    Integer { value: i128, sort: usize },
    Known { sign: usize, sort: usize },
    If,
    Other(usize),
}

/// Works out the terms that have only constants.
pub(super) struct Constants {
    pub word_size: WordSize,
    /// Whether a `number` that overflows has no value.
    pub is_checked: bool,
}

/// The least and the greatest value of a type that has laws.
fn limits(of: &Type, word_size: WordSize) -> [i128; 2] {
    let values = 1_i128 << word_size.bits();
    match of {
        Type::Bool => [0, 1],
        Type::Plain(Kind::Unsigned) => [0, values - 1],
        _ => [-values / 2, values / 2 - 1],
    }
}

/// The operations that are associative and commutative on a type that has laws, each with its sign and its neutral
/// value.
pub(super) fn monoids(of: &Type, word_size: WordSize) -> Vec<(Functor, &'static str, i128)> {
    let [least, greatest] = limits(of, word_size);
    let mut all = vec![(Functor::Add, "+", 0), (Functor::Min, "min", greatest), (Functor::Max, "max", least)];
    all.extend([(Functor::Multiply, "*", 1), (Functor::BitAnd, "band", least | greatest)]);
    all.extend([(Functor::BitOr, "bor", 0), (Functor::BitXor, "bxor", 0)]);
    all.retain(|(functor, ..)| *of != Type::Bool || matches!(functor, Functor::Min | Functor::Max));
    all
}

pub(super) fn sort_of(of: &Type) -> Option<usize> {
    SORTS.iter().position(|(_, known)| known == of)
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
        let (one, _) = graph[term.children[0]].data?;
        let (other, _) = graph[term.children[1]].data?;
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
