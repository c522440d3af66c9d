//! `repl`: questions, facts and rules, one at a time.

mod cells;
mod editing;
mod table;

use std::fs::Permissions;
use std::io::{self, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Instant;

use clap::{Args, ValueHint};
use draupnir::{Database, ErrorKind, Goal, Inputs, Program, Proof, Report, Rule};
use rustyline::error::ReadlineError;
use tempfile::TempDir;

use super::{ResourceFlags, does_not_hold, signed};
use crate::failure::{Failure, cannot, print};
use crate::signals;
use crate::terminal::{complain, warn};

const HELP: &str = "\
path(1, y)                   Ask: an atom, or a conjunction such as  path(x, y), !edge(x, y)
edge(1, 2).                  Insert a fact
-edge(1, 2).                 Delete one. The facts of one line are one transaction
.decl near(x: number)        Add a declaration, or any other directive
near(y) :- edge(1, y).       Add a rule
:rules [RELATION]            List the rules, each with a number
:replace N RULE              Put a rule in the place of rule N
:remove N                    Remove rule N
:why path(1, 9)              Prove a fact, or show why it does not hold
:why path 1  9               Do so for a row that is copied from an answer
:depth N                     Cut proofs below the depth N, or with `all` do not
:relations                   List the relations
:rows N                      Show at most N rows of each answer
:quit                        Leave, as Ctrl-D does. Ctrl-C stops what is running.
";

/// The rows of an answer that a terminal is shown at first: about a screenful.
const FIRST_ROWS: usize = 40;

#[derive(Args)]
pub struct Repl {
    /// A file of rules to start from
    program: Option<PathBuf>,
    /// The folder of a database, which is made if it is missing [default: one that is gone afterwards]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    db: Option<PathBuf>,
    /// Where `.input` reads [default: .]
    #[arg(short = 'F', long, alias = "facts", value_name = "DIR", value_hint = ValueHint::DirPath)]
    fact_dir: Option<PathBuf>,
    #[command(flatten)]
    resources: ResourceFlags,
}

struct Interpreter {
    database: Database,
    most_rows: usize,
    /// The depth at which proofs are cut.
    depth: usize,
}

impl Repl {
    /// Unless it reads a terminal, the exit status is 1 if an entry has failed.
    pub fn run(&self) -> Result<(), Failure> {
        let interrupt = signals::watch_ctrl_c();
        let is_terminal = io::stdin().is_terminal();
        let opening = self.resources.deadline();
        let (database, _folder) = self.open(&self.resources.options(interrupt.clone()))?;
        drop(opening);
        let unread = |cause| cannot("read standard input")(io::Error::other(cause));
        let mut editor = editing::Editor::new(is_terminal).map_err(unread)?;
        let mut status = Ok(());
        let most_rows = if is_terminal { FIRST_ROWS } else { usize::MAX };
        let mut session = Interpreter { database, most_rows, depth: usize::MAX };
        if is_terminal {
            print("Enter a query, a fact or a rule. :help says more.\n")?;
        }
        // The time limit holds for each entry, and for each wait for a pipe.
        let deadline = || (!is_terminal).then(|| self.resources.deadline());
        loop {
            let waiting = deadline();
            let entry = match editor.read(&session.database.snapshot()?.declarations()) {
                Ok(entry) if matches!(entry.trim(), ":quit" | ":q" | ":exit") => return status,
                Ok(entry) => entry,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return status,
                Err(cause) => return Err(unread(cause)),
            };
            drop(waiting);
            let _running = deadline();
            interrupt.reset();
            match session.enter(&entry) {
                Err(Failure::Engine(error)) if error.kind() == ErrorKind::Interrupted && !is_terminal => {
                    return Err(error.into());
                }
                Err(failure) => match failure.report() {
                    _ if is_terminal => {}
                    ending @ (signals::COMMITTED | signals::UNCERTAIN) => return Err(Failure::Status(ending)),
                    _ => status = Err(Failure::Status(1)),
                },
                Ok(()) => {}
            }
            signals::answered();
        }
    }

    fn open(&self, options: &draupnir::Options) -> Result<(Database, Option<TempDir>), Failure> {
        let options = &self.fact_dir.iter().fold(options.clone(), draupnir::Options::fact_dir);
        if let Some(folder) = &self.db {
            match (Database::open(folder, options), &self.program) {
                (Err(error), _) if error.io_error_kind() == Some(io::ErrorKind::NotFound) => {}
                (Ok(_), Some(_)) => {
                    let fault = "has a program already; leave out the rules to open it, or replace it with `eval --db --replace`";
                    return Err(Failure::Usage(format!("{} {fault}", folder.display())));
                }
                (opened, _) => return Ok((opened.inspect(|it| warn(it.report().warnings()))?, None)),
            }
        }
        let program = self.program.as_ref().map_or_else(|| Program::parse("repl", ""), Program::from_file)?;
        warn(program.warnings().iter().filter(|warning| warning.name() != Some("no-output")));
        let scratch = self.resources.limits.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let mut private = tempfile::Builder::new();
        private.prefix("draupnir-").permissions(Permissions::from_mode(0o700));
        let made = self.db.is_none().then(|| private.tempdir_in(&scratch)).transpose();
        let made = made.map_err(cannot(format!("create a folder in {}", scratch.display())))?;
        let folder = made.as_ref().map(TempDir::path).or(self.db.as_deref()).unwrap_or(&scratch);
        let database = signals::settle(Database::create(folder, &program, Inputs::new(), options))?;
        signals::answered();
        warn(database.report().warnings());
        Ok((database, made))
    }
}

impl Interpreter {
    fn enter(&mut self, line: &str) -> Result<(), Failure> {
        let entry = line.trim();
        let start = Instant::now();
        let code = editing::without_strings(entry).trim().to_owned();
        let (word, rest) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        let timed = |summary: String| print(&format!("{summary} in {:.1} ms\n", start.elapsed().as_secs_f64() * 1e3));
        let summary = match word {
            _ if code.is_empty() => return Ok(()),
            ":help" | ":h" | ":?" | "help" if rest.is_empty() => return print(HELP),
            ":relations" => {
                let line = |(name, columns): (String, Vec<String>)| format!("{name}({})\n", columns.join(", "));
                return print(&self.database.snapshot()?.declarations().into_iter().map(line).collect::<String>());
            }
            ":rows" => {
                self.most_rows = rest.trim().parse().map_err(|_| Failure::Usage("`:rows` takes a number".into()))?;
                return Ok(());
            }
            ":depth" => {
                let depth = if rest.trim() == "all" { Ok(usize::MAX) } else { rest.trim().parse() };
                self.depth = depth.map_err(|_| Failure::Usage("`:depth` takes a number, or `all`".into()))?;
                return Ok(());
            }
            ":why" if rest.is_empty() => {
                return Err(Failure::Usage("`:why` takes a fact, such as `path(1, 9)`".into()));
            }
            ":remove" if rest.is_empty() => return Err(Failure::Usage("`:remove` takes the number of a rule".into())),
            ":why" => self.why(line, rest)?,
            ":rules" => return self.list_rules(rest.trim()),
            ":remove" => {
                let old = self.rule(rest.trim())?;
                warn_of_edit(&signals::settle(self.database.remove_rule(&old))?);
                return timed(format!("- {}\nremoved", old.text())).map_err(Failure::after_commit);
            }
            ":replace" => {
                let Some((number, text)) = rest.trim().split_once(char::is_whitespace).filter(|_| code.contains(":-"))
                else {
                    return Err(Failure::Usage(
                        "`:replace` takes the number of a rule, and then the new rule, which has a `:-`".into(),
                    ));
                };
                let old = self.rule(number)?;
                warn_of_edit(&signals::settle(self.database.replace_rule(&old, "entry", text.trim()))?);
                return timed(format!("- {}\nreplaced", old.text())).map_err(Failure::after_commit);
            }
            _ if word.starts_with(':') => {
                return Err(Failure::Usage(format!("there is no `{word}`; `:help` lists what there is")));
            }
            _ if code.starts_with('.') || code.contains(":-") => {
                warn_of_edit(&signals::settle(self.database.extend("entry", entry))?);
                return timed("added".into()).map_err(Failure::after_commit);
            }
            _ if code.starts_with('-') || code.ends_with('.') && !code.starts_with("?-") => {
                return timed(self.edit(entry)?).map_err(Failure::after_commit);
            }
            _ => {
                let rows = self.database.snapshot()?.query(entry.strip_suffix('?').unwrap_or(entry))?;
                table::print(&rows, self.most_rows).map(|()| counted(rows.len(), "row"))?
            }
        };
        timed(summary)
    }

    /// Carries out a `:why`. The blanks at the end of its `line` may be a part of a row.
    fn why(&self, line: &str, fact: &str) -> Result<String, Failure> {
        let snapshot = self.database.snapshot()?;
        let columns = |name| snapshot.declarations().into_iter().find(|it| it.0 == name).map_or(0, |it| it.1.len());
        let ask = |goal: Goal| snapshot.why_with(&goal.depth(self.depth));
        let proof = match editing::pasted_row(line) {
            Some((name, row)) => {
                let proof = ask(Goal::row(name, cells::read(row, columns(name))));
                // `name (x)` is a fact with a blank in it, unless the relation has such a row.
                let is_like_fact = row.trim_start().starts_with('(') && fact.trim_end_matches('.').ends_with(')');
                if is_like_fact && !proof.as_ref().is_ok_and(Proof::holds) { ask(Goal::fact(fact)) } else { proof }
            }
            None => ask(Goal::fact(fact)),
        }?;
        print(&format!("{proof}\n"))?;
        if proof.holds() { Ok(counted(proof.steps().len() as u64, "step")) } else { Err(does_not_hold(&proof)) }
    }

    /// Prints the rules that have a relation for a head, or all, with their numbers among all.
    fn list_rules(&self, relation: &str) -> Result<(), Failure> {
        // In a component, a rule names its relation without the instance.
        let is_head = |head: &str| relation.strip_suffix(head).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        let snapshot = self.database.snapshot()?;
        let rules = snapshot.rules()?;
        let rules = rules.iter().zip(1..).filter(|(rule, _)| relation.is_empty() || rule.heads().any(is_head));
        let line = |(rule, number): (&Rule, usize)| {
            format!("{number}  {}:{}  {}\n", rule.location().file(), rule.location().line(), rule.text())
        };
        let lines: String = rules.map(line).collect();
        let is_declared = || snapshot.declarations().iter().any(|(name, _)| name == relation);
        if lines.is_empty() && !relation.is_empty() && !is_declared() {
            return Err(Failure::Usage(format!("there is no relation `{relation}`; `:relations` lists them")));
        }
        print(if lines.is_empty() { "no rules\n" } else { &lines })
    }

    /// The rule that `:rules` lists under a number.
    fn rule(&self, number: &str) -> Result<Rule, Failure> {
        let rules = self.database.snapshot()?.rules()?;
        let rule = number.parse::<usize>().ok().and_then(|number| rules.into_iter().nth(number.checked_sub(1)?));
        rule.ok_or_else(|| Failure::Usage(format!("no rule has the number `{number}`; `:rules` lists them")))
    }

    fn edit(&self, entry: &str) -> Result<String, Failure> {
        let mut transaction = self.database.transaction()?;
        for fact in editing::facts(entry) {
            let outcome = match fact.trim_start().strip_prefix('-') {
                Some(fact) => transaction.delete_facts(fact),
                None => transaction.insert_facts(fact),
            };
            outcome.inspect_err(|_| complain(&"note: a question has no final dot, and a rule has `:-`"))?;
        }
        let changes = signals::settle(transaction.commit())?;
        warn(changes.report().warnings());
        let counts = signed(&changes, "-", "+").map(|(sign, rows)| format!(", {sign}{} {}", rows.len(), rows.name()));
        Ok(format!("committed{}", counts.collect::<String>()))
    }
}

/// A relation that has no rules yet, or none any more, is usual in a session.
fn warn_of_edit(report: &Report) {
    warn(report.warnings().iter().filter(|warning| warning.name() != Some("no-rules-nor-facts")));
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
