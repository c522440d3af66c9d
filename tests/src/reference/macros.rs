//! The one part of the preprocessor that the reference knows: `#define NAME text`, for the whole file.

use regex::{NoExpand, Regex};

pub fn expand(text: &str) -> String {
    let definitions = text.lines().filter_map(|line| Some((line, line.strip_prefix("#define ")?.split_once(' ')?)));
    definitions.fold(text.into(), |text: String, (line, (name, value))| {
        let word = Regex::new(&format!(r"\b{}\b", regex::escape(name))).expect("an escaped name is a pattern");
        word.replace_all(&text.replace(line, ""), NoExpand(value)).into_owned()
    })
}
