//! `--profile`: what the files hold, and that they are there however the run ends.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{CLOSURE, Folder};

/// One stage that takes hours and derives nothing, after a rule that is soon done.
pub const ENDLESS_STAGE: &str = "
.decl few(x: number) .decl never(x: number) .printsize never
few(x) :- x = range(1, 3).
never(y) :- few(x), y = range(0, 1000000000000000), y * x % 7 = 9.
";

pub fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

impl Folder {
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn profile(&self) -> Value {
        serde_json::from_str(&self.text("run.json")).unwrap()
    }

    /// Starts a run, and waits until its log has some words.
    fn start_until(&self, words: &str) -> Child {
        let mut command = self.command("eval rules.dl --verbose --profile run.json");
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains(words)));
        child
    }
}

fn items<'a>(profile: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    profile[list].as_array().unwrap().iter()
}

fn find<'a>(profile: &'a Value, list: &str, field: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    items(profile, list).find(|item| item[field] == value).unwrap_or_else(|| panic!("no {value} in {}", profile[list]))
}

fn total(profile: &Value, list: &str, field: &str) -> u64 {
    items(profile, list).map(|item| item[field].as_u64().unwrap()).sum()
}

#[test]
fn it_has_the_rules_their_plans_and_the_transfers() {
    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n2\t3\n3\t4\n");
    assert_eq!(
        folder.run("eval rules.dl -D out --profile run.json --profile out/run.HTML", 0),
        ("path\t6\n".into(), "".into())
    );
    let profile = &folder.profile();
    assert_eq!(
        (&profile["version"], &profile["outcome"], &profile["tuples"]),
        (&json!(1), &json!("finished"), &json!(9))
    );
    assert!(profile.get("position") == Some(&Value::Null) && profile.get("error") == Some(&Value::Null));
    assert_eq!(folder.text("run.json").lines().filter(|line| line.starts_with(r#"{"id":"R"#)).count(), 2);
    assert_eq!(find(profile, "inputs", "relation", "edge")["rows"], 3);
    assert_eq!(find(profile, "outputs", "relation", "path")["rows"], 6);
    let rule = find(profile, "rules", "text", "path(x, z) :- path(x, y), edge(y, z).");
    assert_eq!((&rule["place"], &rule["derived"]), (&json!("rules.dl:8:1"), &json!(3)));
    let operator = find(profile, "compute_operators", "rule", rule["id"].clone());
    assert_eq!((&operator["runs"], &operator["steps"][0]), (&json!("in slices"), &json!("scan path(x, y)")));
    let probed = find(profile, "data_operators", "id", operator["reads"][1]["operator"].clone());
    assert_eq!((&probed["flow"], &probed["backing"], &probed["rows"]), (&json!("edge"), &json!("B-tree"), &json!(3)));
    assert!(folder.text("out/run.HTML").contains("path(x, z) :- path(x, y), edge(y, z)."));
    assert_eq!(folder.entries("out"), 2);
}

#[test]
fn each_round_has_its_tuples() {
    let rules =
        ".decl n(x: number, y: number) .printsize n n(0, 0). n(x + 1, y + d) :- n(x, y), d = range(0, 2), x < 3.";
    let folder = Folder::new(rules);
    folder.run("eval rules.dl --profile run.json", 0);
    let profile = folder.profile();
    let rounds = items(&profile, "rounds").map(|it| json!([it["first"], it["derived"], it["tuples"]]));
    assert_eq!(rounds.collect::<Value>(), json!([[0, 1, 1], [1, 2, 2], [2, 4, 3], [3, 6, 4], [4, 0, 0]]));
}

#[test]
fn many_rounds_share_few_entries() {
    let rules = ".decl n(x: number, y: number) .printsize n n(0, 0). n(x + 1, y + 2) :- n(x, y), x < 300000.";
    let folder = Folder::new(rules);
    folder.run("eval rules.dl --profile run.json --memory 32M", 0);
    let profile = &folder.profile();
    assert!(items(profile, "rounds").count() <= 512);
    assert_eq!(total(profile, "rounds", "tuples"), 300_001);
    assert_eq!(find(profile, "strata", "recursive", true)["rounds"], 300_001);
}

#[test]
fn what_spills_is_shown_by_its_data_operator() {
    let rules = ".decl wide(x: number, y: number) .output wide(filename=\"/dev/null\")
        wide(x * 7046029254386353131, x * 3935559000370003845) :- x = range(0, 2000000).";
    let folder = Folder::new(rules);
    folder.run("eval rules.dl --souffle --profile run.json --memory 32M", 0);
    let profile = &folder.profile();
    let disk = profile["peak_disk"].as_u64().unwrap();
    let memory = profile["peak_memory"].as_u64().unwrap();
    assert!(disk > 0 && disk <= profile["spilled"].as_u64().unwrap() && memory < 32 << 20, "{disk} {memory}");
    assert!(find(profile, "data_operators", "flow", "wide")["peak_disk"].as_u64().unwrap() > 8 << 20);
}

#[test]
fn the_span_is_all_of_the_work_on_one_thread_and_part_of_it_on_many() {
    let folder = Folder::new(".decl n, m(x: number) .printsize m n(range(0, 300000)). m(x * x % 1001) :- n(x).");
    let costs = |threads: usize| {
        folder.run(&format!("eval rules.dl -j{threads} --profile run.json"), 0);
        ["work", "span"].map(|field| folder.profile()[field].as_f64().unwrap())
    };
    let [[work, span], [shared_work, shared_span]] = [1, 8].map(costs);
    assert!(work > 0.0 && span == work, "{work} {span}");
    assert!(shared_span > 0.0 && shared_span < shared_work, "{shared_work} {shared_span}");
}

#[test]
fn a_failed_run_says_where_it_failed() {
    let folder = Folder::new(".decl n(x: number) .decl q(x: number) .output q n(0).\nq(1 / x) :- n(x).");
    folder.fails("eval rules.dl --profile run.json", 1, &["by zero"]);
    let profile = &folder.profile();
    assert!(profile["outcome"] == "failed" && profile["error"].as_str().unwrap().contains("by zero"));
    assert_eq!(find(profile, "rules", "id", profile["position"]["rule"].clone())["text"], "q(1 / x) :- n(x).");

    let folder = Folder::new(CLOSURE).with("edge.facts", "1\t2\n3\tx\n");
    folder.fails("eval rules.dl --profile run.json", 1, &["edge.facts"]);
    assert_eq!(folder.profile()["position"], json!({ "phase": "loading", "relation": "edge" }));
}

#[test]
fn a_signal_leaves_the_rule_that_was_running() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let folder = Folder::new(ENDLESS_STAGE);
        let mut child = folder.start_until("busiest: rules.dl:4: never(y)");
        send(&child, signal);
        assert_eq!(child.wait().unwrap().code(), Some(status));
        let profile = &folder.profile();
        let rule = find(profile, "rules", "id", profile["position"]["rule"].clone());
        assert_eq!((&profile["outcome"], &rule["relation"]), (&json!("interrupted"), &json!("never")));
        assert!(rule["parts"]["joining"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_run_that_cannot_stop_leaves_a_profile_too() {
    let folder = Folder::new(".decl n(x: number) .input n(IO=stdin) .output n");
    let mut child = folder.start_until("loading n");
    let _open = child.stdin.take();
    send(&child, Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let profile = folder.profile();
    assert_eq!((&profile["outcome"], &profile["position"]["relation"]), (&json!("interrupted"), &json!("n")));
}

#[test]
fn a_killed_run_leaves_its_last_refresh() {
    let folder = Folder::new(".decl n(x: number) .input n(IO=stdin) .output n");
    let mut child = folder.start_until("loading n");
    while !folder.0.path().join("run.json").exists() {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.profile()["outcome"], "running");
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    let folder = Folder::new(ENDLESS_STAGE).with("folder.json/file", "");
    folder.fails("eval rules.dl --profile run.txt", 2, &["run.txt", ".html or .json"]);
    folder.fails("eval rules.dl --profile missing/run.json", 1, &["cannot write the profile missing/run.json"]);
    folder.fails("eval rules.dl --profile run.html --profile folder.json", 1, &["folder.json", "directory"]);
    assert_eq!(folder.entries("."), 2);
}

#[test]
fn text_stays_text() {
    let rule = r#"s(cat(x, "</script><!-- <b> \"q\" \\ ' &amp;")) :- t(x)."#;
    let name = "<script>\"&.dl";
    let folder =
        Folder::new("").with(name, format!(".decl s(x: symbol) .decl t(x: symbol) .output s t(\"a\").\n{rule}"));
    folder.run(&format!("eval {name} --profile run.json --profile run.html"), 0);
    let page = folder.text("run.html");
    let embedded = page.split_once("type=\"application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    assert!(!embedded.contains('<') && !page.contains("<!--") && page.matches("<script").count() == 2);
    assert!(!page.contains("innerHTML") && !page.contains("src=") && !page.contains("href="));
    for profile in [&folder.profile(), &serde_json::from_str(embedded).unwrap()] {
        assert_eq!(find(profile, "rules", "text", rule)["place"], format!("{name}:2:1"));
    }

    // Each label ends at the quote that was meant to end it.
    let (dot, _) = folder.run(&format!("explain {name} --format dot"), 0);
    assert!(dot.contains("</script>"));
    for line in dot.lines().filter(|line| line.contains("label=")) {
        let bare = line.replace("\\\\", "").replace("\\\"", "");
        assert!(bare.matches('"').count() == 2 && bare.ends_with("\"];"), "{line}");
    }
    assert!(dot.contains("&amp;amp;"), "{dot}");
}
