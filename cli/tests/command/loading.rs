//! Many inputs, which load side by side.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::Folder;

/// With so many, even small files are worth sharing out.
const INPUTS: usize = 60;

const THREADS: [&str; 3] = ["-j 1", "-j 3", "-j 64 --memory 64M"];

/// Most inputs are small, and every tenth has several chunks.
fn rows(input: usize) -> usize {
    if input % 10 == 3 { 100_000 } else { 20 * input }
}

fn facts(input: usize) -> String {
    (0..rows(input)).map(|row| format!("{row}\ts{}\n", row + input)).collect()
}

/// Each input `rN` has a file, and `same` has the row of each whose symbol is `s70`.
fn many_inputs() -> Folder {
    let rules = (0..INPUTS).map(|it| format!(".decl r{it}(x: number, s: symbol) .input r{it} .printsize r{it}\n"));
    let joins = (0..INPUTS).map(|it| format!("same({it}, x) :- r{it}(x, \"s70\").\n"));
    let rules: String = rules.chain(joins).chain([".decl same(file: number, x: number) .output same".into()]).collect();
    (0..INPUTS).fold(Folder::new(&rules), |folder, input| folder.with(&format!("r{input}.facts"), facts(input)))
}

fn assert_whole(folder: &Folder, sizes: &str) {
    assert!((0..INPUTS).all(|input| sizes.lines().any(|line| line == format!("r{input}\t{}", rows(input)))), "{sizes}");
    let mut same: Vec<_> =
        (0..INPUTS).filter(|it| 70 - it < rows(*it)).map(|it| format!("{it}\t{}", 70 - it)).collect();
    same.sort();
    assert_eq!(folder.lines("same.csv"), same);
}

#[test]
fn each_input_gets_its_own_rows_in_any_format() {
    let folder = many_inputs();
    let files = ["r3.csv.gz", "r4.jsonl", "r13.jsonl.zst", "r23.facts.zst", "r33.json.gz", "r43.facts.gz"];
    let outputs = files.map(|file| format!("--output {}=moved/{file}", file.split('.').next().unwrap()));
    fs::create_dir(folder.0.path().join("moved")).unwrap();
    folder.run(&format!("eval rules.dl {}", outputs.join(" ")), 0);
    for threads in THREADS {
        let (sizes, _) =
            folder.run(&format!("eval rules.dl {threads} {}", outputs.join(" ").replace("output", "input")), 0);
        assert_whole(&folder, &sizes);
    }
}

#[test]
fn the_profile_has_the_inputs_in_order_with_their_rows_and_their_time() {
    let folder = many_inputs();
    let inputs = |threads: &str| {
        folder.run(&format!("eval rules.dl --profile p.json {threads}"), 0);
        let profile: Value = serde_json::from_slice(&fs::read(folder.0.path().join("p.json")).unwrap()).unwrap();
        let inputs = profile["inputs"].as_array().unwrap();
        let seconds = |it: &Value| it["seconds"].as_f64().unwrap();
        assert!(inputs.iter().filter(|it| it["rows"] == 100_000).all(|it| seconds(it) > 0.0));
        assert!(inputs.iter().map(seconds).sum::<f64>() <= seconds(&profile));
        inputs.iter().map(|it| (it["relation"].as_str().unwrap().to_owned(), it["rows"].as_u64())).collect::<Vec<_>>()
    };
    let alone = inputs("-j 1");
    assert!((0..INPUTS).all(|input| alone.contains(&(format!("r{input}"), Some(rows(input) as u64)))));
    assert_eq!(inputs("-j 4"), alone);
}

#[test]
fn the_error_is_that_of_the_first_bad_input() {
    // The later faults are met sooner.
    let folder = many_inputs().with("r13.facts", facts(13) + "late\ts\n").with("r14.facts", "early\ts\n");
    fs::remove_file(folder.0.path().join("r15.facts")).unwrap();
    for threads in THREADS {
        folder.fails(&format!("eval rules.dl --profile p.json {threads}"), 1, &["r13.facts:100001", "late"]);
        let profile: Value = serde_json::from_slice(&fs::read(folder.0.path().join("p.json")).unwrap()).unwrap();
        assert_eq!(profile["position"]["relation"], "r13");
    }
}

#[test]
fn warnings_do_not_depend_on_the_threads() {
    let surplus = |input| facts(input) + "0\ts\tsurplus\n";
    let folder =
        [13, 14, 33, 50].iter().fold(many_inputs(), |folder, &it| folder.with(&format!("r{it}.facts"), surplus(it)));
    let warnings = THREADS.map(|threads| folder.run(&format!("eval rules.dl --souffle {threads}"), 0).1);
    assert_eq!(warnings[0].matches("surplus fields are ignored").count(), 4, "{}", warnings[0]);
    assert!(warnings.iter().all(|it| *it == warnings[0]));
}

#[test]
fn standard_input_and_pipes_are_read_in_their_turn() {
    let folder = many_inputs();
    let pipes = [23, 24].map(|input| (folder.0.path().join(format!("r{input}.facts")), facts(input)));
    for (path, _) in &pipes {
        fs::remove_file(path).unwrap();
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    }
    let mut command = folder.command("eval rules.dl -j 4 --input r13=-");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(facts(13).as_bytes()).unwrap();
    pipes.iter().for_each(|(path, text)| fs::write(path, text).unwrap());
    assert_whole(&folder, str::from_utf8(&child.wait_with_output().unwrap().stdout).unwrap());
}
