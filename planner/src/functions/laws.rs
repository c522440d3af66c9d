//! The equalities that the optimiser knows. Integers form a ring, whether they wrap or are exact. Floats have
//! no laws.
//!
//! In a law `#` stands for the letter of a sort. `||` is the `max` of two `bool`s, and `&&` their `min`.

use std::sync::LazyLock;

use draupnir_ir::{Functor, Type, WordSize};
use egg::{Pattern, Rewrite};

use super::language::{Constants, SORTS, Term, monoids};

type Law = Rewrite<Term, Constants>;

/// The laws of `if` and of `bool`s. Each law is a pattern and what it equals.
const CHOICES: &[(&str, &str)] = &[
    ("(if 1b ?a ?b)", "?a"),
    ("(if 0b ?a ?b)", "?b"),
    ("(if ?c ?a ?a)", "?a"),
    ("(if ?c 1b 0b)", "?c"),
    ("(if (if ?c 0b 1b) ?a ?b)", "(if ?c ?b ?a)"),
    ("(if (minb ?c ?d) ?a ?b)", "(if ?c (if ?d ?a ?b) ?b)"),
    ("(if (maxb ?c ?d) ?a ?b)", "(if ?c ?a (if ?d ?a ?b))"),
    ("(if ?c 1b ?a)", "(maxb ?c ?a)"),
    ("(if ?c ?a 0b)", "(minb ?c ?a)"),
    ("(if ?c 0b ?a)", "(minb (if ?c 0b 1b) ?a)"),
    ("(if ?c ?a 1b)", "(maxb (if ?c 0b 1b) ?a)"),
];

/// The laws of comparisons, `min` and `max`.
const ORDER: &[(&str, &str)] = &[
    ("(min# ?a ?a)", "?a"),
    ("(max# ?a ?a)", "?a"),
    ("(if (<# ?a ?b) ?a ?b)", "(min# ?a ?b)"),
    ("(if (<# ?a ?b) ?b ?a)", "(max# ?a ?b)"),
    ("(if (<=# ?a ?b) ?c ?d)", "(if (<# ?b ?a) ?d ?c)"),
    ("(if (<# ?a ?b) 0b 1b)", "(<=# ?b ?a)"),
    ("(if (=# ?a ?b) 0b 1b)", "(!=# ?a ?b)"),
    ("(if (!=# ?a ?b) 0b 1b)", "(=# ?a ?b)"),
];

const RING: &[(&str, &str)] = &[("(*# ?a 0#)", "0#"), ("(-# ?a 0#)", "?a"), ("(-# ?a ?a)", "0#")];

/// The laws of a ring that change its intermediate values.
const REGROUPINGS: &[(&str, &str)] = &[
    ("(-# (+# ?a ?b) ?c)", "(+# ?a (-# ?b ?c))"),
    ("(-# (-# ?a ?b) ?c)", "(-# ?a (+# ?b ?c))"),
    ("(-# ?a ?b)", "(+# ?a (-# 0# ?b))"),
    ("(+# (*# ?a ?b) (*# ?a ?c))", "(*# ?a (+# ?b ?c))"),
];

/// The laws of an operation `@` that is associative and commutative, and has the neutral value `!`.
const MONOID: &[(&str, &str)] = &[
    ("(@ ?a ?b)", "(@ ?b ?a)"),
    ("(@ ?a !)", "?a"),
    ("(if ?c (@ ?s ?a) ?s)", "(@ ?s (if ?c ?a !))"),
    ("(if ?c ?s (@ ?s ?a))", "(@ ?s (if ?c ! ?a))"),
    ("(if ?c (@ ?s ?a) (@ ?s ?b))", "(@ ?s (if ?c ?a ?b))"),
];

const ASSOCIATION: &[(&str, &str)] = &[("(@ (@ ?a ?b) ?c)", "(@ ?a (@ ?b ?c))")];

/// Unless it `regroups`, no law gives a `number` an intermediate value that it did not have. Narrow numbers always
/// wrap.
pub(super) fn all(word_size: WordSize, regroups: bool) -> &'static [Law] {
    static NARROW: LazyLock<Vec<Law>> = LazyLock::new(|| parse(WordSize::Bits32, true));
    static WIDE: LazyLock<Vec<Law>> = LazyLock::new(|| parse(WordSize::Bits64, true));
    static CHECKED: LazyLock<Vec<Law>> = LazyLock::new(|| parse(WordSize::Bits64, false));
    match word_size {
        WordSize::Bits32 => &NARROW,
        WordSize::Bits64 if regroups => &WIDE,
        WordSize::Bits64 => &CHECKED,
    }
}

fn parse(word_size: WordSize, regroups: bool) -> Vec<Law> {
    let mut laws = Vec::new();
    let mut add = |group: &[(&str, &str)], spell: &dyn Fn(&str) -> String| {
        let pattern = |text| spell(text).parse::<Pattern<Term>>().expect("each law is well formed");
        let law = |&(from, to)| Rewrite::new("law", pattern(from), pattern(to)).expect("no law has a new variable");
        laws.extend(group.iter().map(law));
    };
    add(CHOICES, &|text| text.to_owned());
    for (letter, of) in SORTS {
        let sorted = |text: &str| text.replace('#', &letter.to_string());
        add(ORDER, &sorted);
        let regroups = regroups || of != Type::NUMBER;
        if of != Type::Bool {
            add(RING, &sorted);
            add(if regroups { REGROUPINGS } else { &[] }, &sorted);
        }
        for (functor, sign, neutral) in monoids(&of, word_size) {
            let spell =
                |text: &str| sorted(&text.replace('@', &format!("{sign}#")).replace('!', &format!("{neutral}#")));
            add(MONOID, &spell);
            if regroups || !matches!(functor, Functor::Add | Functor::Multiply) {
                add(ASSOCIATION, &spell);
            }
        }
    }
    laws
}
