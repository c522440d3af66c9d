//! Encodings, recovery, and the printing of terms and diagnostics.

use draupnir_datalog::parse;
use draupnir_ir::{Constant, Diagnostic, Sources, Span};

use crate::{accepted, compile_text, refused};

#[test]
fn a_byte_order_mark_and_cr_lf_do_not_move_a_place() {
    let (sources, compiled) = compile_text("a.dl", "\u{FEFF}p(1).\r\n// é\r\n  q(2).\r\n");
    let places: Vec<_> = compiled.diagnostics.iter().map(|it| sources.location(it.span).to_string()).collect();
    assert_eq!(places, ["a.dl:1:1", "a.dl:3:3"]);
    assert_eq!(sources.snippet(compiled.diagnostics[1].span), "q");
}

#[test]
fn utf_16_is_refused_with_or_without_its_mark() {
    for text in ["\u{FEFF}p(1).", "p(1)."] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            assert_eq!(refused(bytes), ["the program is encoded as UTF-16"]);
        }
    }
}

#[test]
fn a_symbol_keeps_bytes_that_are_not_utf_8() {
    let program = accepted(b".decl s(x: symbol) // \xFF\ns(\"\xE9\x00\").");
    assert_eq!(program.relations[0].facts, [[Constant::Symbol([0xE9, 0].into())]]);
}

#[test]
fn an_empty_text_is_an_empty_program() {
    assert!(accepted("").relations.is_empty());
}

#[test]
fn the_tree_keeps_the_items_around_a_fault() {
    let mut sources = Sources::new();
    let file = sources.add("a.dl", "a(1). b(,). c.type(3). .decl d(x number)\ne(5). f(x) :- g(x).");
    let (tree, diagnostics) = parse(&sources, file);
    let facts: Vec<_> = tree.facts.iter().map(|fact| fact.relation.text.as_str()).collect();
    assert_eq!((facts, tree.rules.len(), diagnostics.len()), (vec!["a", "c.type", "e"], 1, 2));
}

fn printed(term: &str) -> String {
    let rule = &accepted(format!(".decl p(x: number) p({term}) :- p(x).")).rules[0];
    rule.terms[0].display(&|variable| &rule.variables[variable].name)
}

#[test]
fn a_term_prints_with_the_parentheses_that_it_needs() {
    let terms = [
        "x - (x - 1) - 2",
        "(x + 1) * 2 % 3",
        "x ^ 2 ^ 3 + (x ^ 2) ^ 3",
        "-x ^ 2 + (-x) ^ 2 + (-2) ^ x",
        "-(-x) - -1",
        "((((((x lor x) lxor x) land x) bor x) bxor x) band x) bshru 1",
        "bnot (x + 1) * lnot x",
        r#"min(x, strlen(cat("a\"\\\n", to_string(1.0), to_string(as(x, unsigned) + 2u))))"#,
    ];
    terms.iter().for_each(|term| assert_eq!(&printed(term), term));
}

#[test]
fn parentheses_that_follow_precedence_are_dropped() {
    assert_eq!(printed("(x - 1) - (2 * (-(x ^ (2 ^ 3))))"), "x - 1 - 2 * -x ^ 2 ^ 3");
    assert_eq!(
        printed("x lor (x lxor (x land (x bor (x bxor (x band (x bshl (1 + 2)))))))"),
        "x lor x lxor x land x bor x bxor x band x bshl 1 + 2"
    );
}

#[test]
fn a_diagnostic_shows_labels_in_other_files_and_colour_on_request() {
    let mut sources = Sources::new();
    let first = sources.add("first.dl", "one\ntwo");
    let second = sources.add("second.dl", "three");
    let diagnostic = Diagnostic::error(Span { file: first, start: 4, end: 7 }, "wrong")
        .with_label(Span { file: second, start: 0, end: 5 }, "because");
    let plain = diagnostic.render(&sources, false);
    for part in ["first.dl:2:1", "2 | two", "second.dl", "1 | three", "because"] {
        assert!(plain.contains(part), "{plain}");
    }
    let coloured = diagnostic.render(&sources, true);
    assert!(!plain.contains('\x1B') && coloured.contains('\x1B'));
    assert_eq!(coloured.lines().count(), plain.lines().count());
}
