//! Programs whose strings or rows do not fit the smallest budget. Each must read the disk in order, and give the right rows.

use draupnir::{MINIMUM_MEMORY, Monitor, Options, Program, Progress};

const LINES: u64 = 150_000;

/// A number and a text of over 100 bytes for each line. The texts are in the order of the numbers, and `other` is a
/// permutation of those.
const SHARED: &str = r#"
.decl line(n: number, text: symbol)
.decl other(n: number, m: number)
.decl result(n: number)
.printsize result
line(n, cat(to_string(1000000 + n), PADDING)) :- n = range(0, 150000).
other(n, n * 77773 % 150000) :- n = range(0, 150000).
"#;

fn run(text: &str, memory: usize) -> (u64, Progress) {
    let monitor = Monitor::new();
    let folder = tempfile::tempdir().expect("a folder");
    let options = Options::new().memory(memory).threads(2).monitor(monitor.clone()).output_dir(folder.path());
    let report = Program::parse("spilled.dl", text).expect(text).run(&options).expect(text);
    (report.sizes().map(|(_, size)| size).sum(), monitor.progress())
}

fn rows(rules: &str) -> u64 {
    let text = format!("{SHARED}{rules}").replace("PADDING", &format!("\"{}\"", " lorem ipsum".repeat(10)));
    let (rows, progress) = run(&text, MINIMUM_MEMORY);
    let (spilled, read_back) = (progress.spilled(), progress.read_back());
    assert!(spilled > 16 << 20 && read_back < 5 * spilled, "{spilled} bytes were spilled and {read_back} read back");
    rows
}

#[test]
fn a_step_reads_two_strings() {
    let ascending = (0..LINES).filter(|n| *n < n * 77773 % LINES).count() as u64;
    assert_eq!(rows("result(n) :- other(n, m), line(n, a), line(m, b), a < b."), ascending);
}

#[test]
fn a_choice_sorts_by_strings() {
    let rules = ".decl first(key: number, text: symbol) choice-domain key
        first(m % 1000, text) :- other(n, m), line(n, text).
        result(n) :- first(_, text), line(n, text), n < 1000.";
    assert_eq!(rows(rules), 1000);
}

#[test]
fn a_subsumption_keeps_the_least_string() {
    let rules = ".decl first(key: number, text: symbol) btree_delete
        first(m % 1000, text) :- other(n, m), line(n, text).
        first(k, a) <= first(k, b) :- b < a.
        result(n) :- first(_, text), line(n, text), n < 1000.";
    assert_eq!(rows(rules), 1000);
}

#[test]
fn a_function_reads_the_strings_of_its_items_in_small_groups_and_in_one() {
    let rules = ".fun weigh(texts: symbol*): number {
            var total = 0;
            for text in texts { total = total * 3 % 1000003 + to_number(substr(text, 1, 6)); }
            total
        }
        .decl key(k: number) key(range(0, GROUPS)).
        result(k) :- key(k), WEIGHT = @weigh(text) order by m : { other(n, m), line(n, text), k = m / SIZE }.";
    let mut by_other: Vec<u64> = (0..LINES).collect();
    by_other.sort_by_key(|n| n * 77773 % LINES);
    for size in [10, LINES] {
        let weights = by_other.chunks(size as usize).map(|it| it.iter().fold(0, |total, n| total * 3 % 1000003 + n));
        let weights: Vec<u64> = weights.collect();
        let last = weights[weights.len() - 1];
        let names = [("GROUPS", LINES / size), ("SIZE", size), ("WEIGHT", last)];
        let rules = names.iter().fold(rules.to_owned(), |text, (name, value)| text.replace(name, &value.to_string()));
        assert_eq!(rows(&rules), weights.iter().filter(|&&weight| weight == last).count() as u64);
    }
}

#[test]
fn a_function_takes_strings_out_of_its_arguments_and_its_items() {
    let entries = ".type Entry = [m: number, text: symbol]
        .decl entry(m: number, entry: Entry) entry(m, [m, text]) :- other(n, m), line(n, text).
        .fun number_of(entry: Entry): number { let [_, text] = entry; to_number(substr(text, 1, 6)) }";
    assert_eq!(rows(&format!("{entries} result(n) :- entry(m, e), n = @number_of(e), other(n, m).")), LINES);

    let rules = ".fun last(entries: Entry*): number {
            var found = 0;
            for entry in entries { found = found / 1000000 + @number_of(entry); }
            found
        }
        .decl key(k: number) key(range(0, 15000)).
        result(k) :- key(k), n = @last(e) order by m : { entry(m, e), k = m / 10 }, other(n, k * 10 + 9).";
    assert_eq!(rows(&format!("{entries} {rules}")), LINES / 10);
}

#[test]
fn an_output_has_several_strings_and_records_that_hold_them() {
    let rules = ".type Entry = [n: number, text: symbol]
        .decl entry(entry: Entry, key: number) .decl pair(one: symbol, other: symbol)
        .output entry, pair .printsize entry, pair
        entry([m, text], n % 5) :- other(n, m), line(n, text).
        pair(a, b) :- other(n, m), line(n, a), line(m, b).";
    assert_eq!(rows(rules), 2 * LINES);
}

#[test]
fn a_rule_that_reads_the_same_blocks_in_each_round_is_named_with_a_budget_that_ends_that() {
    let text = "
        .decl wide(key: number, a: unsigned, b: unsigned) .decl walk(step: number, key: number) .printsize walk
        wide(k, u * 6364136223846793005, u * 2862933555777941757) :- k = range(0, 1500000), u = to_unsigned(k).
        walk(0, range(0, 1500000, 300)).
        walk(s + 1, k + 1) :- walk(s, k), wide(k, a, b), a != b + 1, s < 40.";
    let (rows, progress) = run(text, MINIMUM_MEMORY);
    let (place, budget) = progress.thrashing().unwrap();
    assert_eq!((rows, place.line()), (41 * 5000, 5));
    let (rows, progress) = run(text, budget);
    assert!(rows == 41 * 5000 && progress.thrashing().is_none() && budget < 256 << 20, "{budget}");
}

#[test]
fn the_rule_that_sends_the_dictionary_to_disk_reads_it_in_order_too() {
    for count in ["1", "sum(1)"] {
        let rules = format!(
            ".decl word(text: symbol) word(cat(to_string(n), \"{}\")) :- n = range(0, 1100).
            .decl pair(text: symbol, times: number) .pragma \"cross-product\" \"pair\" .printsize pair
            pair(cat(a, b), {count}) :- word(a), word(b).",
            " lorem".repeat(4)
        );
        let (rows, progress) = run(&rules, MINIMUM_MEMORY);
        assert_eq!(rows, 1100 * 1100);
        assert!(progress.read_back() < 3 * progress.spilled(), "{progress:?}");
    }
}

#[test]
fn nested_records_are_read_from_a_file_and_written_to_one() {
    let folder = tempfile::tempdir().expect("a folder");
    let name = |n: u64| format!("[{n}{}, {}]", " lorem ipsum".repeat(8), n as i64 % 7 - 3);
    // A few lists are deeper than the passes of a load and the levels of an output.
    let list = |n: u64| {
        (0..if n.is_multiple_of(500) { 30 } else { n % 2 })
            .fold("nil".to_owned(), |rest, at| format!("[{}, {rest}]", n + at))
    };
    let line = |n: u64| format!("[{}, {}]\t{n}\tkey {}\t{}", name(n), name(n * 77773 % LINES), n / 2, list(n));
    let mut lines: Vec<String> = (0..LINES).map(line).collect();
    std::fs::write(folder.path().join("pair.facts"), lines.join("\n")).expect("a file");
    let text = ".type Name = [text: symbol, n: number] .type Pair = [one: Name, other: Name] .type List = [head: number, rest: List]
        .decl pair(pair: Pair, n: number, key: symbol, list: List) .input pair .output pair
        .decl name(name: Name) .printsize name
        name(one), name(other) :- pair([one, other], _, _, _).";
    let monitor = Monitor::new();
    let options = Options::new().memory(MINIMUM_MEMORY).threads(2).monitor(monitor.clone());
    let options = options.fact_dir(folder.path()).output_dir(folder.path());
    let report = Program::parse("spilled.dl", text).expect(text).run(&options).expect(text);
    assert_eq!(report.sizes().map(|(_, size)| size).sum::<u64>(), LINES);
    let written = std::fs::read_to_string(folder.path().join("pair.csv")).expect("an output");
    let mut written: Vec<&str> = written.lines().collect();
    written.sort_unstable();
    lines.sort_unstable();
    assert!(written == lines);
    let progress = monitor.progress();
    assert!(progress.read_back() < 5 * progress.spilled(), "{progress:?}");
}

#[test]
fn a_text_that_is_only_looked_into_is_not_interned() {
    let text = format!(
        ".decl result(n: number) .printsize result
        result(strlen(text)) :- n = range(0, 400000), text = cat(to_string(n), \"{}\"), part = substr(text, 0, 2), part != \"39\".",
        " lorem ipsum".repeat(10)
    );
    let (rows, progress) = run(&text, MINIMUM_MEMORY);
    assert_eq!((rows, progress.spilled()), (6, 0));
}

#[test]
fn texts_that_grow_in_each_round_by_one_of_a_few_are_written_right() {
    let name = |node: u64| format!("{node}{}", " lorem".repeat(6));
    let text = format!(
        ".decl name(node: number, text: symbol) .decl edge(from: symbol, to: symbol)
        .decl path(end: symbol, hops: number, text: symbol) .output path
        name(n, cat(to_string(n), \"{}\")) :- n = range(0, 2000).
        edge(a, b) :- name(n, a), k = range(1, 4), name((n * 7 + k) % 2000, b).
        path(a, 0, a) :- name(_, a).
        path(b, h + 1, cat(p, \">\", b)) :- path(a, h, p), edge(a, b), h < 4, strlen(p) > strlen(b) / 2.",
        " lorem".repeat(6)
    );
    let mut paths = Vec::from_iter((0..2000).map(|node| (node, name(node))));
    let mut expected = Vec::new();
    for hops in 0..5 {
        expected.extend(paths.iter().map(|(end, path)| format!("{}\t{hops}\t{path}", name(*end))));
        let steps =
            paths.iter().filter(|_| hops < 4).flat_map(|(end, path)| (1..4).map(move |k| ((end * 7 + k) % 2000, path)));
        paths = steps.map(|(end, path)| (end, format!("{path}>{}", name(end)))).collect();
    }
    let folder = tempfile::tempdir().expect("a folder");
    let monitor = Monitor::new();
    let options = Options::new().memory(MINIMUM_MEMORY).threads(2).monitor(monitor.clone()).output_dir(folder.path());
    Program::parse("spilled.dl", &text).expect(&text).run(&options).expect(&text);
    let written = std::fs::read_to_string(folder.path().join("path.csv")).expect("an output");
    let mut lines: Vec<&str> = written.lines().collect();
    lines.sort_unstable();
    expected.sort_unstable();
    assert!(lines == expected);
    let progress = monitor.progress();
    assert!(progress.spilled() > 16 << 20 && progress.read_back() < 2 * progress.spilled(), "{progress:?}");
}

#[test]
fn a_search_of_a_graph_on_disk_takes_far_fewer_passes_than_it_has_rounds() {
    const NODES: usize = 1_500_000;
    let text = format!(
        ".decl link(from: number, to: number, a: unsigned) .decl found(node: number) .printsize found
        link(n, (n * m + m / 7) % 2147483647 % {NODES}, to_unsigned(n) * 6364136223846793005) :-
            n = range(0, {NODES}), (m = 1103515245; m = 1664525013).
        found(range(0, 50)).
        found(to) :- found(from), link(from, to, a), a != 1."
    );
    let mut is_found = vec![false; NODES];
    let mut front = Vec::from_iter(0..50);
    let mut rounds = 0;
    is_found[..50].fill(true);
    while !front.is_empty() {
        let next = front.iter().flat_map(|n| [1103515245, 1664525013].map(|m| (n * m + m / 7) % 2147483647 % NODES));
        front = next.filter(|&node| !std::mem::replace(&mut is_found[node], true)).collect();
        rounds += 1;
    }
    let (rows, progress) = run(&text, MINIMUM_MEMORY);
    assert_eq!(rows as usize, is_found.iter().filter(|&&is_found| is_found).count());
    // A link takes 13 bytes.
    let passes = progress.read_back() as usize / (2 * NODES * 13);
    assert!(3 * passes < 2 * rounds, "{passes} passes in {rounds} rounds");
}
