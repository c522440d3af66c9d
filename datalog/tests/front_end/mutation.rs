//! Damaged and random programs never panic: each is refused with errors that render, or gives a valid program.

use crate::golden::fixtures;
use crate::{compile_text, invariants};

/// Programs that each test tries: a second or two.
const ROUNDS: usize = 20_000;

/// What a mutation may insert, between bars.
const FRAGMENTS: &[u8] =
    b"(|)|{|}|,|;|.|:-|:|!|=|_|\"|\\|\n|\r\n|/*|@[|\xFF|\xE5\xA4\xA7| min | count | .decl |99999999999999999999|[|]|$| nil |<=| inline |\n#define x |\n#if |\n#endif\n|##|#|\\\n|...|<|>| .init ";

/// A linear congruential generator, with Knuth's constants for 64 bits.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }

    fn part(&mut self, length: usize) -> std::ops::Range<usize> {
        let start = self.below(length + 1);
        start..(start + self.below(4) * self.below(6)).min(length)
    }

    fn term(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 8 } else { 15 }) {
            0..7 => self.pick(&["w", "x", "y", "z"]).to_string(),
            7 => "1".to_owned(),
            8 => format!("{} + {}", self.term(depth - 1), self.term(0)),
            9 => format!("range({}, 5)", self.term(depth - 1)),
            10 => format!("as({}, {})", self.term(depth - 1), self.pick(&["number", "float"])),
            11 => format!("count : {{ {} }}", self.body(depth - 1)),
            _ => format!("{} {} : {{ {} }}", self.pick(&["min", "max", "sum"]), self.term(0), self.body(depth - 1)),
        }
    }

    fn body(&mut self, depth: usize) -> String {
        let literals = (0..1 + self.below(3)).map(|_| match self.below(10) {
            0..4 => format!("e({}, {})", self.term(0), self.term(depth / 2)),
            4 => format!("{}({})", self.pick(&["f", "!n", "n"]), self.term(depth)),
            _ => format!("{} {} {}", self.term(0), self.pick(&["=", "=", "=", "<"]), self.term(depth)),
        });
        literals.collect::<Vec<_>>().join(", ")
    }
}

/// Whether the text was accepted.
fn check(text: &[u8]) -> bool {
    let attempt = std::panic::catch_unwind(|| {
        let (sources, compiled) = compile_text("a.dl", text);
        assert_eq!(compiled.program.is_none(), compiled.diagnostics.iter().any(|it| it.is_error()));
        for diagnostic in &compiled.diagnostics {
            assert!(diagnostic.render(&sources, false).contains(&sources.location(diagnostic.span).to_string()));
        }
        compiled.program.inspect(invariants::assert_valid).is_some()
    });
    attempt.unwrap_or_else(|_| panic!("on the program: {}", text.escape_ascii()))
}

#[test]
fn damaged_programs_are_refused_or_valid() {
    let texts: Vec<_> = ["diagnostics", "lowering"].into_iter().flat_map(fixtures).map(|(_, text)| text).collect();
    let fragments: Vec<_> = FRAGMENTS.split(|&byte| byte == b'|').collect();
    let mut random = Random(1);
    let mut accepted = texts.iter().filter(|text| check(text)).count();
    for _ in 0..ROUNDS {
        let mut text = random.pick(&texts).clone();
        for _ in 0..1 + random.below(2) {
            let place = random.part(text.len());
            let donor = random.pick(&texts);
            let replacement = match random.below(4) {
                0 => Vec::new(),
                1 => random.pick(&fragments).to_vec(),
                2 => text[random.part(text.len())].to_vec(),
                _ => donor[random.part(donor.len())].to_vec(),
            };
            text.splice(place, replacement);
        }
        accepted += usize::from(check(&text));
    }
    assert!(accepted > ROUNDS / 100, "only {accepted} programs reached the last pass");
}

#[test]
fn random_macros_are_refused_or_expand() {
    let words: Vec<_> =
        "A|B|F|G|F(|G(|x|y|(|)|)|,|#|##|...|__VA_ARGS__|1|\"s\"|defined|+|\\\n|/*|*/|__LINE__".split('|').collect();
    let starts = [
        "#define A ",
        "#define B ",
        "#define F(x) ",
        "#define G(x, ...) ",
        "#if ",
        "#else",
        "#endif",
        "#line ",
        "@[",
        "@[",
    ];
    let mut random = Random(3);
    let mut line = || {
        let start = *random.pick(&starts);
        let rest = (0..random.below(5)).map(|_| *random.pick(&words)).collect::<Vec<_>>();
        format!("{start}{}{}\n", rest.join(" "), if start == "@[" { "]" } else { "" })
    };
    let accepted = (0..ROUNDS).filter(|_| check((0..4).map(|_| line()).collect::<String>().as_bytes())).count();
    assert!(accepted > ROUNDS / 50, "only {accepted} programs reached the last pass");
}

#[test]
fn random_records_and_inlining_are_refused_or_valid() {
    let declarations =
        ".type L = [h: number, t: L] .decl l, p(x: L) .decl n(x: number) .input l, n .decl i(x: L, y: number) inline";
    fn list(random: &mut Random, depth: usize) -> String {
        match random.below(if depth == 0 { 4 } else { 7 }) {
            0..4 => random.pick(&["a", "a", "b", "b", "nil", "_"]).to_string(),
            _ => format!("[{}, {}]", *random.pick(&["x", "y", "1", "_", "x + 1"]), list(random, depth - 1)),
        }
    }
    let body = |random: &mut Random, atoms: &[&str]| {
        let literal = |_| random.pick(atoms).replace('%', &list(random, 2)).replace('&', &list(random, 1));
        (0..3).map(literal).collect::<Vec<_>>().join(", ")
    };
    let plain = ["l(%)", "l(a), l(b)", "n(x)", "% = &", "% != &", "!l(%)", "x < y"];
    let mut random = Random(4);
    let mut program = || {
        let inline = format!("i({}, x) :- {}.", list(&mut random, 1), body(&mut random, &plain));
        let reader = body(&mut random, &[&plain[..], &["i(%, y)", "!i(%, x)"]].concat());
        format!("{declarations}\n{inline}\np(a) :- i(b, x), {reader}.")
    };
    let accepted = (0..ROUNDS).filter(|_| check(program().as_bytes())).count();
    assert!(accepted > ROUNDS / 200, "only {accepted} programs reached the last pass");
}

#[test]
fn random_scopes_are_refused_or_valid() {
    let declarations = ".decl e(x: number, y: number) .decl n, p(x: number) .decl f(x: float) .input e, n, f";
    let mut random = Random(2);
    let mut rule = || format!("{declarations}\np({}) :- {}.", random.term(1), random.body(3));
    let accepted = (0..ROUNDS).filter(|_| check(rule().as_bytes())).count();
    assert!(accepted > ROUNDS / 20, "only {accepted} programs reached the last pass");
}
