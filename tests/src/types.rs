//! The types that a program declares, and values of them as the text of fact files.

use std::collections::BTreeMap;

use draupnir_datalog::ast::{Attribute, TypeDeclaration, TypeDefinition};
use draupnir_ir::WordSize;

use crate::value::{Kind, Tuple, Value};

/// The comment by which a test's program asks for words of 32 bits.
pub const NARROW: &str = "//@ 32 bits";

/// The width that a test's program asks for.
pub fn word_size(program: &str) -> WordSize {
    if program.lines().any(|line| line == NARROW) { WordSize::Bits32 } else { WordSize::Bits64 }
}

/// The line by which a test's program asks for Soufflé's arithmetic.
pub const WRAPPING: &str = ".pragma \"souffle\"";

/// The declared types. A type is known by its name.
#[derive(Clone, Debug, Default)]
pub struct Types {
    /// The width of numbers.
    pub word_size: WordSize,
    /// Whether numbers wrap, where they would otherwise be checked.
    pub wraps: bool,
    /// For each subtype, synonym and union, one of the types that it is made from.
    bases: BTreeMap<String, String>,
    /// The types of the fields, by type and tag. The tag is the name of a branch, and empty for a record.
    shapes: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// The names of the fields of each record type.
    names: BTreeMap<String, Vec<String>>,
}

impl Types {
    /// Adds a type.
    pub fn declare(&mut self, declaration: &TypeDeclaration) {
        let name = declaration.name.text.clone();
        let types = |fields: &[Attribute]| fields.iter().map(|field| field.type_name.text.clone()).collect();
        match &declaration.definition {
            TypeDefinition::Subtype(base) => _ = self.bases.insert(name, base.text.clone()),
            TypeDefinition::Union(members) => _ = self.bases.insert(name, members[0].text.clone()),
            TypeDefinition::Record(fields) => {
                self.names.insert(name.clone(), fields.iter().map(|field| field.name.text.clone()).collect());
                self.shapes.insert(name, [(String::new(), types(fields))].into());
            }
            TypeDefinition::Branches(branches) => {
                let shapes = branches.iter().map(|(tag, fields)| (tag.text.clone(), types(fields)));
                self.shapes.insert(name, shapes.collect());
            }
        }
    }

    /// The primitive, record type or ADT that a type is made from.
    pub fn root<'a>(&'a self, name: &'a str) -> &'a str {
        let chain = std::iter::successors(Some(name), |&name| self.bases.get(name).map(String::as_str));
        chain.take(self.bases.len() + 1).last().unwrap_or(name)
    }

    /// The kind of a type, if it is one.
    pub fn kind(&self, name: &str) -> Option<Kind> {
        match self.root(name) {
            "number" => Some(Kind::Number),
            "unsigned" => Some(Kind::Unsigned),
            "float" => Some(Kind::Float),
            "symbol" => Some(Kind::Symbol),
            root => self.shapes.contains_key(root).then_some(Kind::Record),
        }
    }

    /// The types of the fields of a record or a branch.
    pub fn fields(&self, name: &str, tag: &str) -> Option<&[String]> {
        Some(self.shapes.get(self.root(name))?.get(tag)?)
    }

    /// The place of a field in a record type.
    pub fn place(&self, name: &str, field: &str) -> Option<usize> {
        self.names.get(self.root(name))?.iter().position(|other| other == field)
    }

    /// The ADT that has a branch.
    pub fn owner(&self, tag: &str) -> Option<&str> {
        self.shapes.iter().find(|(_, shapes)| shapes.contains_key(tag)).map(|(name, _)| name.as_str())
    }

    /// The place of a branch among the names of its ADT, if no branch of that has a field.
    pub fn rank(&self, tag: &str) -> Option<usize> {
        let shapes = &self.shapes[self.owner(tag).filter(|_| !tag.is_empty())?];
        shapes.keys().position(|other| other == tag).filter(|_| shapes.values().all(Vec::is_empty))
    }

    /// Reads each line of a text as a tuple, keeping duplicates. Fields beyond `columns` are ignored.
    pub fn read_lines(&self, text: &[u8], columns: &[String], delimiter: u8) -> Result<Vec<Tuple>, String> {
        let read = |line: &[u8]| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let mut fields = line.split(|&byte| byte == delimiter);
            let value = |name: &String| {
                let mut text = fields.next()?;
                self.read(name, &mut text, b"").filter(|_| text.is_empty())
            };
            let tuple: Option<Tuple> = columns.iter().map(value).collect();
            tuple.ok_or_else(|| format!("the line \"{}\" is not of the types {columns:?}", line.escape_ascii()))
        };
        text.split_inclusive(|&byte| byte == b'\n').map(read).collect()
    }

    /// Takes a value off the front of a text. A plain one goes on up to a byte of `ends`.
    fn read(&self, name: &str, text: &mut &[u8], ends: &[u8]) -> Option<Value> {
        let kind = self.kind(name)?;
        if kind != Kind::Record {
            return Some(Value::from_field(kind, take_until(text, ends))?.cut(self.word_size));
        }
        if skip(text, "nil") {
            return Some(Value::Nil);
        }
        let tag = if skip(text, "$") { str::from_utf8(take_until(text, b"(,)]")).ok()? } else { "" };
        let (types, mut fields) = (self.fields(name, tag)?, Vec::new());
        let (open, close) = if tag.is_empty() { ("[", "]") } else { ("(", ")") };
        if tag.is_empty() || !types.is_empty() {
            skip(text, open).then_some(())?;
            for field in types {
                (fields.is_empty() || skip(text, ", ") || skip(text, ",")).then_some(())?;
                fields.push(self.read(field, text, b",)]")?);
            }
            skip(text, close).then_some(())?;
        }
        Some(Value::record(tag, fields))
    }
}

fn skip(text: &mut &[u8], prefix: &str) -> bool {
    text.strip_prefix(prefix.as_bytes()).map(|rest| *text = rest).is_some()
}

fn take_until<'a>(text: &mut &'a [u8], ends: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().position(|byte| ends.contains(byte)).unwrap_or(text.len()));
    *text = rest;
    taken
}
