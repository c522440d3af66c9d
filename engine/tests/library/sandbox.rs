//! Programs that are not trusted.

use std::fs;
use std::os::unix::fs::symlink;

use draupnir::{Budget, Error, ErrorKind, Inputs, Options, Program, Report, Settings};
use tempfile::TempDir;

use crate::{fails, small};

/// The folders `in` and `out`, with a secret beside them and links to it.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let path = |name: &str| site.0.path().join(name);
        ["in/deep", "out", "private"].iter().for_each(|folder| fs::create_dir_all(path(folder)).unwrap());
        for (name, text) in [("in/deep/r.facts", "1\n"), ("in/part.dl", "r(2)."), ("private/r.facts", "r(3).")] {
            fs::write(path(name), text).unwrap();
        }
        for folder in ["in", "out"] {
            symlink("../private", path(folder).join("away")).unwrap();
            symlink("../private/r.facts", path(folder).join("link.facts")).unwrap();
            symlink("../private/new", path(folder).join("dangling")).unwrap();
            symlink("loop", path(folder).join("loop")).unwrap();
        }
        symlink("deep/r.facts", path("in/near.facts")).unwrap();
        symlink("../private/r.facts", path("in/found.tsv")).unwrap();
        site
    }

    fn run(&self, rules: &str, options: Options) -> Result<Report, Error> {
        let rules = format!(".decl r(x: number) .printsize r\n{}", rules.replace('~', self.0.path().to_str().unwrap()));
        let settings = Settings::new().sandbox(true).include_dir(self.0.path().join("in"));
        let options = options.fact_dir(self.0.path().join("in")).output_dir(self.0.path().join("out"));
        Program::parse_with("rules.dl", rules, &settings)?.run(&options)
    }
}

#[test]
fn what_is_inside_can_be_used() {
    let site = Site::new();
    for name in ["deep/r.facts", "near.facts", "deep/../near.facts", "~/in/near.facts", "../in/near.facts", "deep/*"] {
        let rules = format!("#include \"part.dl\"\n.input r(filename=\"{name}\") .output r");
        assert!(site.run(&rules, small()).unwrap().sizes().eq([("r", 2)]), "{name}");
    }
    assert!(site.0.path().join("out/r.csv").exists());
}

#[test]
fn nothing_outside_is_read_written_or_told_to_exist() {
    let site = Site::new();
    let outside = [
        "../private/r.facts",
        "../private/absent",
        "../absent/../in/near.facts",
        "../private/../in/near.facts",
        "absent/../../private/r.facts",
        "~/private/r.facts",
        "away/r.facts",
        "link.facts",
        "dangling",
        "loop",
        "/dev/null",
        "../*/r.facts",
        "*/../../private/r.facts",
    ];
    for name in outside {
        for rules in [".input r(filename=\"@\")", ".output r(filename=\"@\")", "#include \"@\"", ".include \"@\""] {
            fails(site.run(&rules.replace('@', name), small()), ErrorKind::Denied, &["sandbox", "rules.dl:2"]);
        }
    }
    for rules in [
        ".input r(filename=\"*/r.facts\")",
        ".input r(name=\"found\")",
        ".input r(name=\"../private/r\")",
        ".output r(name=\"../private/r\")",
        ".input r(IO=stdin)",
        ".output r(IO=sqlite, dbname=\"file:~/private/new\")",
        ".output r(filename=\"../in/r.csv\")",
        ".functor getpid(): number",
    ] {
        fails(site.run(rules, small()), ErrorKind::Denied, &["sandbox"]);
    }
    assert_eq!(fs::read_dir(site.0.path().join("private")).unwrap().count(), 1);
}

#[test]
fn with_no_folders_it_has_only_what_the_host_gives() {
    let (site, settings) = (Site::new(), Settings::new().sandbox(true).functor("twice", |x: i64| 2 * x));
    let rules = format!(
        ".pragma \"fact-dir\" \"{0}\" .pragma \"output-dir\" \"{0}\" .functor twice(x: number): number
         .decl r, s(x: number) .input r .output s s(@twice(x)) :- r(x).",
        site.0.path().join("in/deep").display()
    );
    let program = Program::parse_with("rules.dl", rules, &settings).unwrap();
    assert_eq!(program.eval(Inputs::new().rows("r", [1, 2]), &small()).unwrap().relations()[0].len(), 2);
    fails(program.eval(Inputs::new(), &small()), ErrorKind::Denied, &["no folder of facts"]);
    fails(program.explain(Default::default(), &small()), ErrorKind::Denied, &[]);
    let named = small().input_file("r", site.0.path().join("in/near.facts"));
    fails(program.run(&named), ErrorKind::Denied, &["no output folder"]);
    let unlimited = Options::new().budget(Budget::new(&small()).unwrap());
    fails(program.eval(Inputs::new(), &unlimited), ErrorKind::BadOption, &["scratch"]);
}

#[test]
fn its_text_and_its_outputs_are_limited() {
    let site = Site::new();
    fails(site.run(&" ".repeat(1 << 20), small()), ErrorKind::BadProgram, &["1 MiB"]);
    let doubling: String = (0..18).map(|n| format!("#define M{} M{n} M{n}\n", n + 1)).collect();
    fails(site.run(&format!("#define M0 r(1).\n{doubling}M18"), small()), ErrorKind::BadProgram, &["1 MiB"]);
    fails(
        site.run("r(range(0, 1000000)). .output r", small().max_disk(1 << 20)),
        ErrorKind::Budget,
        &["outputs", "`max_disk`"],
    );
    assert!(!site.0.path().join("out/r.csv").exists());
}

#[test]
fn a_glob_follows_no_link_out_and_goes_round_no_circle() {
    let site = Site::new();
    ["a", "b"].iter().for_each(|name| symlink(".", site.0.path().join("in/deep").join(name)).unwrap());
    let read = |glob: &str| site.run(&format!(".input r(filename=\"{glob}\")"), small());
    for glob in
        ["**/r.facts", "deep/**", &format!("deep/{}r.facts", "*/".repeat(30)), &format!("{}r.*", "**/".repeat(30))]
    {
        assert!(read(glob).unwrap().sizes().eq([("r", 1)]), "{glob}");
    }
    for glob in ["aw*/r.facts", "aw*/absent", "**/away/r.facts", "**/away/absent", "dang*"] {
        fails(read(glob), ErrorKind::Denied, &["sandbox"]);
    }
    fails(read(".*/private/r.facts"), ErrorKind::Io, &["no file matches"]);
}

#[test]
fn standard_output_and_databases_count_as_outputs() {
    let (site, limited, parts) = (Site::new(), || small().max_disk(1 << 20), ["outputs", "1 MiB", "`max_disk`"]);
    fails(site.run("r(range(0, 1000000)). .output r(IO=stdout)", limited()), ErrorKind::Budget, &parts);
    if cfg!(feature = "sqlite") {
        // A table takes a page, however few its rows are.
        let tables = |count| (0..count).map(|n| format!(" .output r(IO=sqlite, dbname=\"r.db\", name=\"t{n}\")"));
        let rules = |count: usize| format!("r(1).{}", tables(count).collect::<String>());
        fails(site.run(&rules(300), limited()), ErrorKind::Budget, &parts);
        assert!(!site.0.path().join("out/r.db").exists());
        site.run(&rules(100), limited()).unwrap();
        assert!((400 << 10..1 << 20).contains(&site.0.path().join("out/r.db").metadata().unwrap().len()));
    }
}
