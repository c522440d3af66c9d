//! Audits a `Cargo.lock`: which of your own packages depend on an unwanted version of a crate, and through what.
//!
//! `cargo run -p draupnir-examples --bin audit -- Cargo.lock 'libc@<1' 'syn@1'`

use std::error::Error;
use std::{env, fs};

use draupnir::{Inputs, Options, Program, Settings};
use semver::{Version, VersionReq};
use serde::Deserialize;

const RULES: &str = r#"
.functor satisfies(version: symbol, requirement: symbol): number

.decl package(id: symbol, name: symbol, version: symbol, is_own: number)
.decl requires(id: symbol, name: symbol, version: symbol)
.decl unwanted(name: symbol, requirement: symbol)
.input package, requires, unwanted

// A lock file leaves out the version of a dependency if it has only one.
.decl depends(from: symbol, to: symbol)
depends(a, b) :- requires(a, name, wanted), package(b, name, version, _), (wanted = "" ; wanted = version).

.decl distance(from: symbol, bad: symbol, steps: number)
distance(p, p, min(0)) :- unwanted(name, requirement), package(p, name, version, _), @satisfies(version, requirement) = 1.
distance(a, bad, min(n + 1)) :- depends(a, b), distance(b, bad, n).

// Of the shortest chains to it, one is followed.
.decl next(from: symbol, bad: symbol, to: symbol) choice-domain (from, bad)
next(a, bad, b) :- distance(a, bad, n), depends(a, b), distance(b, bad, n - 1).

.decl chain(from: symbol, bad: symbol, text: symbol)
chain(bad, bad, bad) :- distance(bad, bad, 0).
chain(a, bad, cat(a, " -> ", rest)) :- next(a, bad, b), chain(b, bad, rest).

.decl finding(text: symbol)
.output finding
finding(text) :- package(own, _, _, 1), chain(own, _, text).
finding(cat(name, " is there in ", to_string(n), " versions")) :-
    package(_, name, _, _), n = count : { package(_, name, _, _) }, n > 1.
"#;

#[derive(Deserialize)]
struct Lock {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    #[serde(default)]
    dependencies: Vec<String>,
}

fn satisfies((version, requirement): (String, String)) -> Result<bool, semver::Error> {
    Ok(VersionReq::parse(&requirement)?.matches(&Version::parse(&version)?))
}

/// Each of `unwanted` is `name@requirement`, or a name for all its versions.
fn audit(lock: &str, unwanted: &[String]) -> Result<Vec<String>, Box<dyn Error>> {
    let lock: Lock = toml::from_str(lock)?;
    let id = |package: &Package| format!("{} {}", package.name, package.version);
    let requires = lock.package.iter().flat_map(|package| {
        let parts = package.dependencies.iter().map(|text| text.split(' '));
        parts.map(move |mut parts| (id(package), parts.next(), parts.next().unwrap_or("")))
    });
    let inputs = Inputs::new()
        .rows("package", lock.package.iter().map(|it| (id(it), &it.name, &it.version, it.source.is_none())))
        .rows("requires", requires)
        .rows("unwanted", unwanted.iter().map(|text| text.split_once('@').unwrap_or((text, "*"))));
    let program = Program::parse_with("audit.dl", RULES, &Settings::new().try_functor("satisfies", satisfies))?;
    let results = program.eval(inputs, &Options::new().sorted(true))?;
    Ok(results.relation("finding")?.rows().collect::<Result<_, _>>()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (path, unwanted) = arguments.split_first().ok_or("usage: audit Cargo.lock [NAME[@REQUIREMENT]]...")?;
    audit(&fs::read_to_string(path)?, unwanted)?.iter().for_each(|finding| println!("{finding}"));
    Ok(())
}

#[test]
fn the_shortest_chain_to_the_unwanted_version_is_shown() -> Result<(), Box<dyn Error>> {
    let lock = r#"package = [
        { name = "app", version = "1.0.0", dependencies = ["web", "zip 2.0.0"] },
        { name = "web", version = "0.3.0", source = "registry", dependencies = ["tls", "zip 1.4.0"] },
        { name = "tls", version = "0.1.0", source = "registry", dependencies = ["zip 1.4.0"] },
        { name = "zip", version = "1.4.0", source = "registry" },
        { name = "zip", version = "2.0.0", source = "registry" },
    ]"#;
    let findings = ["app 1.0.0 -> web 0.3.0 -> zip 1.4.0", "zip is there in 2 versions"];
    assert_eq!(audit(lock, &["zip@<2".into()])?, findings);
    Ok(())
}

#[test]
fn this_workspace_gets_its_sqlite_through_rusqlite() -> Result<(), Box<dyn Error>> {
    let findings = audit(include_str!("../../../../Cargo.lock"), &["libsqlite3-sys".into()])?;
    assert!(findings.iter().any(|it| it.starts_with("draupnir-formats") && it.contains("-> rusqlite")), "{findings:?}");
    Ok(())
}
