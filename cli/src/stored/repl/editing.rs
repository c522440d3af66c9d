//! Reads one entry: with history and completion, and over several lines until it is whole.

use std::path::PathBuf;
use std::{env, fs};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Helper, Result};

const WORDS: [&str; 15] = [
    ":depth",
    ":help",
    ":quit",
    ":relations",
    ":remove",
    ":replace",
    ":rows",
    ":rules",
    ":why",
    ".decl",
    ".input",
    ".output",
    ".partial",
    ".printsize",
    ".type",
];

pub struct Editor {
    lines: rustyline::Editor<Completions, FileHistory>,
    history: Option<PathBuf>,
    is_terminal: bool,
    /// A command that has cut the last entry short, and is the next.
    waiting: Option<String>,
}

/// What can be completed.
struct Completions(Vec<String>);

impl Editor {
    pub fn new(is_terminal: bool) -> Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?.build();
        let mut lines = rustyline::Editor::with_config(config)?;
        let in_home = || Some(env::home_dir()?.join(".local/state"));
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(in_home);
        let folder = state.filter(|_| is_terminal).map(|state| state.join("draupnir"));
        // History is done without where it cannot be kept.
        let history = folder.filter(|folder| fs::create_dir_all(folder).is_ok()).map(|folder| folder.join("history"));
        history.iter().for_each(|file| _ = lines.load_history(file));
        Ok(Self { lines, history, is_terminal, waiting: None })
    }

    pub fn read(&mut self, declarations: &[(String, Vec<String>)]) -> Result<String> {
        let names = declarations.iter().map(|(name, _)| format!("{name}(")).chain(WORDS.map(|word| format!("{word} ")));
        self.lines.set_helper(Some(Completions(names.collect())));
        let [first, later] = if self.is_terminal { ["> ", ". "] } else { [""; 2] };
        let mut entry = self.waiting.take().map_or_else(|| self.lines.readline(first), Ok)?;
        while !is_whole(&entry) {
            match self.lines.readline(later) {
                Ok(line)
                    if WORDS
                        .iter()
                        .any(|&word| word.starts_with(':') && line.split_whitespace().next() == Some(word)) =>
                {
                    self.waiting = Some(line);
                    break;
                }
                Ok(line) if !line.trim().is_empty() => entry = format!("{entry}\n{line}"),
                Ok(_) | Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error),
            }
        }
        if let Some(file) = self.history.as_ref().filter(|_| !entry.trim().is_empty()) {
            _ = self.lines.add_history_entry(&entry).and_then(|_| self.lines.append_history(file));
        }
        Ok(entry)
    }
}

/// A text with its strings emptied, and without its comments to the end of a line.
pub fn without_strings(text: &str) -> String {
    let mut code = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' => {
                while let Some(inner) = characters.next().filter(|&inner| inner != '"') {
                    (inner == '\\').then(|| characters.next());
                }
                code += "\"\"";
            }
            '/' if characters.peek() == Some(&'/') => while characters.next_if(|&it| it != '\n').is_some() {},
            _ => code.push(character),
        }
    }
    code
}

/// The parts of an entry, each up to a dot that follows a closing parenthesis outside a string.
pub fn facts(entry: &str) -> Vec<&str> {
    let mut in_string = false;
    let mut is_escaped = false;
    let mut last = ' ';
    let ends = |character: char| {
        let ends = !in_string && character == '.' && last == ')';
        in_string ^= character == '"' && !is_escaped;
        is_escaped = in_string && character == '\\' && !is_escaped;
        last = if character.is_whitespace() { last } else { character };
        ends
    };
    entry.split_inclusive(ends).collect()
}

/// The relation and the row of a `:why` that has those in the place of a fact.
pub fn pasted_row(entry: &str) -> Option<(&str, &str)> {
    let (name, row) = entry.trim_start().strip_prefix(":why")?.trim_start().split_once([' ', '\t'])?;
    let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || "_?.".contains(it));
    is_name.then_some((name, row))
}

fn is_whole(entry: &str) -> bool {
    // The symbols of a row are not in quotes, and may have any brackets.
    if pasted_row(entry).is_some() {
        return true;
    }
    let code = without_strings(entry);
    let is_open = code.matches(['(', '[', '{']).count() > code.matches([')', ']', '}']).count();
    let code = code.trim();
    !is_open && !code.ends_with([',', ';', '|', '=']) && (!code.contains(":-") || code.ends_with(['.', '}']))
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(&self, line: &str, place: usize, _: &Context) -> Result<(usize, Vec<String>)> {
        let is_part = |it: char| it.is_ascii_alphanumeric() || "_?.:".contains(it);
        let start = line[..place].trim_end_matches(is_part).len();
        Ok((start, self.0.iter().filter(|name| name.starts_with(&line[start..place])).cloned().collect()))
    }
}

impl rustyline::hint::Hinter for Completions {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Completions {}

impl rustyline::validate::Validator for Completions {}

impl Helper for Completions {}
