//! Understands `.input`, `.output`, `.printsize`, `.limitsize` and `.partial`. No parameter that would change the meaning is ignored.

use std::path::{Path, PathBuf};

use draupnir_ir::{ChosenBy, Diagnostic, Format, Io, Place, Relation, RelationId, closest, counted};
use foldhash::HashMap;

use super::Schema;
use crate::ast::{Directive, DirectiveKind, Name, Parameter};
use crate::limits;
use crate::pragmas::repeated;
use crate::report::{Fallible, Reporter};
use crate::syntax::integer;

const KEYS: [&str; 15] = [
    "IO",
    "filename",
    "name",
    "delimiter",
    "headers",
    "rfc4180",
    "columns",
    "compress",
    "format",
    "encoding",
    "decimal",
    "skip",
    "comments",
    "skip_empty",
    "distinct",
];

/// The values of `IO` that stand for a file, and the format of each unless the file's name decides.
const MEDIA: [(&str, Option<Format>); 9] = [
    ("file", None),
    ("facts", Some(Format::Facts)),
    ("csv", Some(Format::Csv)),
    ("tsv", Some(Format::Tsv)),
    ("jsonl", Some(Format::JsonLines)),
    ("jsonfile", Some(Format::JsonArrays)),
    ("parquet", Some(Format::Parquet)),
    ("arrow", Some(Format::Arrow)),
    ("sqlite", Some(Format::Sqlite)),
];

/// The parameters of one directive.
#[derive(Default)]
struct IoOptions {
    /// What the inputs or outputs of all its relations have in common. An empty name stands for each relation's own.
    io: Io,
    filename: Option<String>,
    has_objects: bool,
    size_limit: Option<u64>,
    /// The columns of a `.partial`.
    key: Vec<Name>,
}

/// Records each directive in the relations that it names.
pub(super) fn attach(directives: &[Directive], schema: &Schema, relations: &mut [Relation], report: &mut Reporter) {
    let mut written = HashMap::default();
    for directive in directives {
        let failures = report.failures();
        let options = IoOptions::of(directive, report);
        let is_sound = report.failures() == failures;
        for name in &directive.relations {
            let Some(id) = schema.relation(name, report).filter(|_| is_sound) else { continue };
            let applied = report.ok(apply(directive.kind, &options, name, schema.is_inline(id), &mut relations[id]));
            let output = applied.and(relations[id].outputs.last()).filter(|_| directive.kind == DirectiveKind::Output);
            report.extend(output.and_then(|output| claim_file(id, output, &mut written)));
        }
    }
}

fn apply(kind: DirectiveKind, options: &IoOptions, name: &Name, is_inline: bool, to: &mut Relation) -> Fallible<()> {
    let refuse = |fault: &str| Err(name.span.error(format!("`{name}` {fault}")));
    match kind {
        _ if is_inline => return refuse("is `inline`, so it has no tuples to read, write or count"),
        DirectiveKind::Input if to.traits.delta_of.is_some() => {
            return refuse("is a `debug_delta`, and takes no input");
        }
        DirectiveKind::Input => to.inputs.push(options.io(name, to, kind)?),
        DirectiveKind::Output => to.outputs.push(options.io(name, to, kind)?),
        DirectiveKind::LimitSize if to.traits.size_limit.is_some() => return refuse("has a `.limitsize` already"),
        DirectiveKind::LimitSize if options.size_limit.is_none() => return refuse("needs a limit, as in `(n=100)`"),
        DirectiveKind::LimitSize => to.traits.size_limit = options.size_limit,
        DirectiveKind::Partial if to.traits.partial_key.is_some() => return refuse("has a `.partial` already"),
        DirectiveKind::Partial if options.key.is_empty() => return refuse("needs at least one column for its key"),
        DirectiveKind::Partial => to.traits.partial_key = Some(key_columns(&options.key, to)?),
        DirectiveKind::PrintSize if to.print_size => return refuse("has a `.printsize` already"),
        DirectiveKind::PrintSize => to.print_size = true,
    }
    Ok(())
}

fn key_columns(key: &[Name], relation: &Relation) -> Fallible<Vec<usize>> {
    let names: Vec<_> = relation.columns.iter().map(|column| column.name.as_str()).collect();
    if let Some(name) = key.iter().find(|name| !names.contains(&name.text.as_str())) {
        let error = name.span.error(format!("`{}` has no column `{name}`", relation.name));
        return Err(error.with_hint(format!("its columns are {}", names.join(", "))));
    }
    Ok((0..names.len()).filter(|&column| key.iter().any(|name| name.text == names[column])).collect())
}

/// Notes the file of an output, and gives a warning if another output that cannot share it has been noted.
fn claim_file(id: RelationId, output: &Io, written: &mut HashMap<PathBuf, (RelationId, Io)>) -> Option<Diagnostic> {
    let file = output.place.path().filter(|file| !is_device(file))?;
    let (other_id, other) = written.insert(file.clone(), (id, output.clone()))?;
    let warning = output.span.warning(format!("two outputs go to `{}`, which can hold only one", file.display()));
    let warning = warning.with_label(other.span, "this is the other").with_hint("give each its own `filename`");
    (!other.can_share_with(output, other_id == id)).then_some(warning)
}

/// Whether a path names a well-known device, which is written through and never replaced.
fn is_device(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder == Path::new("/dev") || folder == Path::new("/dev/fd"))
}

impl IoOptions {
    fn of(directive: &Directive, report: &mut Reporter) -> IoOptions {
        let mut options = IoOptions::default();
        let mut seen = HashMap::default();
        for parameter @ Parameter { key, .. } in &directive.parameters {
            report.extend(seen.insert(&key.text, key.span).map(|first| repeated("parameter", key, first)));
            report.ok(options.set(parameter, directive.kind));
        }
        let io = &options.io;
        let is_quoted = io.is_quoted.unwrap_or(matches!(io.format, Some(Format::Csv | Format::Tsv)));
        if is_quoted && io.delimiter.as_ref().is_some_and(|delimiter| delimiter.contains(&b'"')) {
            report.add(directive.relations[0].span.error("with `rfc4180`, the delimiter cannot hold a `\"`"));
        }
        options
    }

    fn set(&mut self, parameter: &Parameter, kind: DirectiveKind) -> Fallible<()> {
        let Parameter { key, value, span } = parameter;
        let io = &mut self.io;
        let is_input = kind == DirectiveKind::Input;
        match key.text.as_str() {
            _ if kind == DirectiveKind::Partial => self.key.push(key.clone()),
            "n" if kind == DirectiveKind::LimitSize => self.size_limit = Some(count(parameter, "tuples")?),
            "IO" => (io.place, io.format) = medium(parameter, is_input)?,
            "filename" | "dbname" => self.filename = Some(text(parameter)?),
            "name" => io.name = text(parameter)?,
            "delimiter" => io.delimiter = Some(bytes(parameter)?),
            "headers" => io.headers = Some(flag(parameter)?),
            "rfc4180" => io.is_quoted = Some(flag(parameter)?),
            "encoding" | "decimal" | "skip" | "comments" | "skip_empty" | "distinct" if !is_input => {
                return Err(key.span.warning(format!("this is ignored: `{key}` is for `.input`")));
            }
            "skip" => io.skipped.lines = count(parameter, "lines")?.try_into().unwrap_or(usize::MAX),
            "comments" => io.skipped.comments = Some(flag(parameter)?),
            "skip_empty" => io.skipped.empty = Some(flag(parameter)?),
            "distinct" => io.is_distinct = flag(parameter)?,
            "encoding" => io.encoding = Some(text(parameter)?),
            "decimal" if matches!(&value[..], b"," | b".") => io.has_decimal_comma = value == b",",
            "decimal" => return Err(invalid(parameter, "must be \",\" or \".\"")),
            "compress" => io.compress = value != b"false",
            "columns" => io.fields = Some(fields(parameter)?).filter(|_| is_input),
            "format" if matches!(&value[..], b"object" | b"list") => self.has_objects = value == b"object",
            "format" => return Err(span.warning("this is ignored: `format` is `object` or `list`, for JSON")),
            other => {
                let warning = key.span.warning(format!("the unknown parameter `{other}` is ignored"));
                let hint = format!("the parameters are {}", KEYS.join(", "));
                return Err(warning.with_hint(hint).suggesting(closest(other, KEYS)));
            }
        }
        Ok(())
    }

    fn io(&self, written: &Name, relation: &Relation, kind: DirectiveKind) -> Fallible<Io> {
        let name = if self.io.name.is_empty() { &written.text } else { &self.io.name };
        let mut io = Io { name: name.clone(), span: written.span, ..self.io.clone() };
        let arity = relation.columns.len();
        if let Some(listed) = io.fields.as_ref().map(Vec::len).filter(|&listed| listed < arity) {
            let columns = counted(arity, "column");
            return Err(io.span.error(format!("`{written}` has {columns}, but `columns` lists {listed}")));
        }
        io.fields.iter_mut().for_each(|fields| fields.truncate(arity));
        if self.has_objects && io.format == Some(Format::JsonArrays) {
            io.format = Some(Format::JsonObjects);
        }
        let is_lines = io.format.is_none_or(|format| format.is_text() && format.extension() != "json");
        io.compress &= is_lines && io.place != Place::Standard && kind == DirectiveKind::Output;
        let is_chosen = io.place == Place::Standard || self.filename.is_some();
        io.origin = if is_chosen { ChosenBy::Program } else { ChosenBy::Default };
        if let Place::File(file) = &mut io.place {
            let extension =
                io.format.map_or(if kind == DirectiveKind::Input { "facts" } else { "csv" }, Format::extension);
            let suffix = if io.compress { ".gz" } else { "" };
            *file = self.filename.clone().unwrap_or_else(|| format!("{name}.{extension}{suffix}"));
        }
        Ok(io)
    }
}

/// The place and the format that a value of `IO` stands for. A file has no name yet.
fn medium(parameter: &Parameter, is_input: bool) -> Fallible<(Place, Option<Format>)> {
    let given = text(parameter)?;
    let streams = [(if is_input { "stdin" } else { "stdout" }, None), ("json", Some(Format::JsonArrays))];
    let find = |media: &[(&str, Option<Format>)], place| Some((place, media.iter().find(|it| it.0 == given)?.1));
    find(&MEDIA, Place::default()).or(find(&streams, Place::Standard)).ok_or_else(|| {
        let names: Vec<&str> = MEDIA.iter().chain(&streams).map(|it| it.0).collect();
        let error = invalid(parameter, &format!("cannot be `{given}`"));
        error.with_hint(format!("it is one of {}", names.join(", "))).suggesting(closest(&given, names))
    })
}

/// The error for the value of a parameter.
fn invalid(parameter: &Parameter, fault: &str) -> Diagnostic {
    parameter.span.error(format!("`{}` {fault}", parameter.key))
}

fn count(parameter: &Parameter, things: &str) -> Fallible<u64> {
    let count = integer(text(parameter)?.as_bytes()).and_then(|count| count.try_into().ok());
    let is_signed = parameter.value.contains(&b'-');
    count.filter(|_| !is_signed).ok_or_else(|| invalid(parameter, &format!("must be a number of {things}")))
}

fn fields(parameter: &Parameter) -> Fallible<Vec<usize>> {
    let fields: Result<_, _> =
        text(parameter)?.split(':').map(|it| it.trim().parse::<u16>().map(usize::from)).collect();
    fields.map_err(|_| invalid(parameter, "must be numbers from 0 to 65535 between colons, such as \"2:0\""))
}

fn flag(parameter: &Parameter) -> Fallible<bool> {
    let value = str::from_utf8(&parameter.value).ok().and_then(|value| value.parse().ok());
    value.ok_or_else(|| invalid(parameter, "must be `true` or `false`"))
}

fn text(parameter: &Parameter) -> Fallible<String> {
    String::from_utf8(bytes(parameter)?).map_err(|_| invalid(parameter, "must be UTF-8"))
}

/// The value, in which the dialect decodes four escapes a second time: `"\\t"` is a tab too.
fn bytes(parameter: &Parameter) -> Fallible<Vec<u8>> {
    if parameter.value.is_empty() {
        return Err(invalid(parameter, "cannot be empty"));
    }
    if parameter.value.len() > limits::PARAMETER_BYTES {
        return Err(invalid(parameter, &format!("is longer than {} bytes", limits::PARAMETER_BYTES)));
    }
    let mut decoded = Vec::new();
    let mut rest = &parameter.value[..];
    loop {
        let (byte, after) = match rest {
            [] => return Ok(decoded),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b'"', after @ ..] => (b'"', after),
            [byte, after @ ..] => (*byte, after),
        };
        decoded.push(byte);
        rest = after;
    }
}
