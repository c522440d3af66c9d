//! Understands `.input`, `.output`, `.printsize`, `.limitsize` and `.partial`. No parameter that would change the meaning is ignored.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use draupnir_ir::{Diagnostic, Format, Io, Origin, Place, Relation, RelationId, Skipped, Span, closest, counted};

use super::Schema;
use crate::ast::{Directive, DirectiveKind, Name, Parameter};
use crate::limits;
use crate::report::Report;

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
struct Options {
    /// What `IO` says: whether the place is a standard stream, and the format unless that is left open.
    is_standard: bool,
    format: Option<Format>,
    filename: Option<String>,
    name: Option<String>,
    delimiter: Option<Vec<u8>>,
    headers: Option<bool>,
    is_quoted: Option<bool>,
    encoding: Option<String>,
    has_decimal_comma: bool,
    has_objects: bool,
    compress: bool,
    fields: Option<Vec<usize>>,
    skipped: Skipped,
    is_distinct: bool,
    size_limit: Option<u64>,
    /// The columns of a `.partial`.
    key: Vec<Name>,
}

/// Records each directive in the relations that it names.
pub(super) fn attach(directives: &[Directive], schema: &Schema, relations: &mut [Relation], report: &mut Report) {
    let mut written = HashMap::new();
    for directive in directives {
        let (failures, options) = (report.failures(), Options::of(directive, report));
        let is_sound = report.failures() == failures;
        for name in &directive.relations {
            let Some(id) = schema.relation(name, report).filter(|_| is_sound) else { continue };
            match apply(directive.kind, &options, name, id, schema, &mut relations[id]) {
                Err(error) => report.add(error),
                Ok(Some(output)) => claim_file(id, output, &mut written, report),
                Ok(None) => {}
            }
        }
    }
}

/// Gives the output, if the directive is one.
fn apply<'r>(
    kind: DirectiveKind,
    options: &Options,
    name: &Name,
    id: RelationId,
    schema: &Schema,
    relation: &'r mut Relation,
) -> Result<Option<&'r Io>, Diagnostic> {
    let refuse = |fault: &str| Err(Diagnostic::error(name.span, format!("`{}` {fault}", name.text)));
    match kind {
        _ if schema.is_inline(id) => return refuse("is `inline`, so it has no tuples to read, write or count"),
        DirectiveKind::Input if relation.traits.delta_of.is_some() => {
            return refuse("is a `debug_delta`, and takes no input");
        }
        DirectiveKind::Input => relation.inputs.push(options.io(name, relation, kind)?),
        DirectiveKind::Output => {
            relation.outputs.push(options.io(name, relation, kind)?);
            return Ok(relation.outputs.last());
        }
        DirectiveKind::LimitSize if relation.traits.size_limit.is_some() => {
            return refuse("has a `.limitsize` already");
        }
        DirectiveKind::LimitSize if options.size_limit.is_none() => return refuse("needs a limit, as in `(n=100)`"),
        DirectiveKind::LimitSize => relation.traits.size_limit = options.size_limit,
        DirectiveKind::Partial if relation.traits.partial_key.is_some() => return refuse("has a `.partial` already"),
        DirectiveKind::Partial if options.key.is_empty() => return refuse("needs at least one column for its key"),
        DirectiveKind::Partial => relation.traits.partial_key = Some(key_columns(&options.key, relation)?),
        DirectiveKind::PrintSize if relation.print_size => return refuse("has a `.printsize` already"),
        DirectiveKind::PrintSize => relation.print_size = true,
    }
    Ok(None)
}

fn key_columns(key: &[Name], relation: &Relation) -> Result<Vec<usize>, Diagnostic> {
    let names = || relation.columns.iter().map(|column| column.name.as_str());
    let column = |name: &Name| {
        names().position(|known| known == name.text).ok_or_else(|| {
            let error = Diagnostic::error(name.span, format!("`{}` has no column `{}`", relation.name, name.text));
            error.with_hint(format!("its columns are {}", names().collect::<Vec<_>>().join(", ")))
        })
    };
    Ok(key.iter().map(column).collect::<Result<BTreeSet<_>, _>>()?.into_iter().collect())
}

fn claim_file(id: RelationId, output: &Io, written: &mut HashMap<PathBuf, (RelationId, Io)>, report: &mut Report) {
    if let Some(file) = output.place.path().filter(|file| !is_device(file))
        && let Some((other_id, other)) = written.insert(file.clone(), (id, output.clone()))
        && !other.can_share_with(output, other_id == id)
    {
        report.add(shared_file(&file, output.span, other.span));
    }
}

/// Whether a path names a well-known device, which is written through and never replaced.
fn is_device(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder == Path::new("/dev") || folder == Path::new("/dev/fd"))
}

fn shared_file(file: &Path, span: Span, other: Span) -> Diagnostic {
    Diagnostic::warning(span, format!("two outputs go to `{}`, which can hold only one", file.display()))
        .with_label(other, "this is the other")
        .with_hint("give each its own `filename`")
}

impl Options {
    fn of(directive: &Directive, report: &mut Report) -> Options {
        let mut options = Options::default();
        let mut seen = HashMap::new();
        for parameter in &directive.parameters {
            let key = &parameter.key;
            if let Some(first) = seen.insert(&key.text, key.span) {
                let message = format!("the parameter `{}` is repeated, and the last counts", key.text);
                report.add(Diagnostic::warning(key.span, message).with_label(first, "this is ignored"));
            }
            if let Err(diagnostic) = options.set(parameter, directive.kind) {
                report.add(diagnostic);
            }
        }
        let is_quoted = options.is_quoted.unwrap_or(matches!(options.format, Some(Format::Csv | Format::Tsv)));
        if is_quoted && options.delimiter.as_ref().is_some_and(|delimiter| delimiter.contains(&b'"')) {
            report.add(Diagnostic::error(
                directive.relations[0].span,
                "with `rfc4180`, the delimiter cannot hold a `\"`",
            ));
        }
        options
    }

    fn set(&mut self, parameter: &Parameter, kind: DirectiveKind) -> Result<(), Diagnostic> {
        let key = &parameter.key;
        match key.text.as_str() {
            _ if kind == DirectiveKind::Partial => self.key.push(key.clone()),
            "n" if kind == DirectiveKind::LimitSize => self.size_limit = Some(count(parameter, "tuples")?),
            "IO" => (self.is_standard, self.format) = medium(parameter, kind)?,
            "filename" | "dbname" => self.filename = Some(text(parameter)?),
            "name" => self.name = Some(text(parameter)?),
            "delimiter" => self.delimiter = Some(bytes(parameter)?),
            "headers" => self.headers = Some(flag(parameter)?),
            "rfc4180" => self.is_quoted = Some(flag(parameter)?),
            "encoding" | "decimal" | "skip" | "comments" | "skip_empty" | "distinct"
                if kind != DirectiveKind::Input =>
            {
                return Err(Diagnostic::warning(key.span, format!("this is ignored: `{}` is for `.input`", key.text)));
            }
            "skip" => self.skipped.lines = count(parameter, "lines")?.try_into().unwrap_or(usize::MAX),
            "comments" => self.skipped.comments = Some(flag(parameter)?),
            "skip_empty" => self.skipped.empty = Some(flag(parameter)?),
            "distinct" => self.is_distinct = flag(parameter)?,
            "encoding" => self.encoding = Some(text(parameter)?),
            "decimal" if matches!(&parameter.value[..], b"," | b".") => {
                self.has_decimal_comma = parameter.value == b","
            }
            "decimal" => return Err(Diagnostic::error(parameter.span, "`decimal` must be \",\" or \".\"")),
            "compress" => self.compress = parameter.value != b"false",
            "columns" => self.fields = Some(fields(parameter)?).filter(|_| kind == DirectiveKind::Input),
            "format" if matches!(&parameter.value[..], b"object" | b"list") => {
                self.has_objects = parameter.value == b"object"
            }
            "format" => {
                return Err(Diagnostic::warning(
                    parameter.span,
                    "this is ignored: `format` is `object` or `list`, for JSON",
                ));
            }
            other => {
                let warning = Diagnostic::warning(key.span, format!("the unknown parameter `{other}` is ignored"));
                return Err(match closest(other, KEYS) {
                    Some(meant) => warning.with_hint(format!("did you mean `{meant}`?")),
                    None => warning.with_hint(format!("the parameters are {}", KEYS.join(", "))),
                });
            }
        }
        Ok(())
    }

    fn io(&self, written: &Name, relation: &Relation, kind: DirectiveKind) -> Result<Io, Diagnostic> {
        let format =
            self.format.map(|it| if it == Format::JsonArrays && self.has_objects { Format::JsonObjects } else { it });
        let is_lines = format.is_none_or(|format| format.is_text() && format.extension() != "json");
        let compress = self.compress && is_lines && !self.is_standard && kind == DirectiveKind::Output;
        let extension = format.map_or(if kind == DirectiveKind::Input { "facts" } else { "csv" }, Format::extension);
        let (name, arity) = (self.name.as_ref().unwrap_or(&written.text).clone(), relation.columns.len());
        if let Some(fields) = self.fields.as_ref().filter(|fields| fields.len() < arity) {
            let (columns, listed) = (counted(arity, "column"), fields.len());
            return Err(Diagnostic::error(
                written.span,
                format!("`{}` has {columns}, but `columns` lists {listed}", written.text),
            ));
        }
        let file = || {
            self.filename.clone().unwrap_or_else(|| format!("{name}.{extension}{}", if compress { ".gz" } else { "" }))
        };
        Ok(Io {
            place: if self.is_standard { Place::Standard } else { Place::File(file()) },
            origin: if self.is_standard || self.filename.is_some() { Origin::Program } else { Origin::Default },
            format,
            name,
            delimiter: self.delimiter.clone(),
            headers: self.headers,
            is_quoted: self.is_quoted,
            encoding: self.encoding.clone(),
            has_decimal_comma: self.has_decimal_comma,
            fields: self.fields.as_ref().map(|fields| fields[..arity].to_vec()),
            has_foreign_fields: false,
            skipped: self.skipped,
            is_distinct: self.is_distinct,
            is_counted: false,
            compress,
            span: written.span,
        })
    }
}

fn medium(parameter: &Parameter, kind: DirectiveKind) -> Result<(bool, Option<Format>), Diagnostic> {
    let stream = if kind == DirectiveKind::Input { "stdin" } else { "stdout" };
    let streams = [(stream, (true, None)), ("json", (true, Some(Format::JsonArrays)))];
    let (media, given) =
        (MEDIA.map(|(name, format)| (name, (false, format))).into_iter().chain(streams), text(parameter)?);
    media.clone().find(|(name, _)| *name == given).map(|(_, medium)| medium).ok_or_else(|| {
        let names: Vec<&str> = media.map(|(name, _)| name).collect();
        let hint = closest(&given, names.iter().copied()).map(|meant| format!("did you mean `{meant}`?"));
        Diagnostic::error(parameter.span, format!("`IO` cannot be `{given}`"))
            .with_hint(hint.unwrap_or_else(|| format!("it is one of {}", names.join(", "))))
    })
}

fn count(parameter: &Parameter, things: &str) -> Result<u64, Diagnostic> {
    let text = text(parameter)?;
    let (digits, radix) = [("0x", 16), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)))
        .unwrap_or((&text, 10));
    u64::from_str_radix(digits, radix).map_err(|_| {
        Diagnostic::error(parameter.span, format!("`{}` must be a number of {things}", parameter.key.text))
    })
}

fn fields(parameter: &Parameter) -> Result<Vec<usize>, Diagnostic> {
    let fields: Result<_, _> =
        text(parameter)?.split(':').map(|field| field.trim().parse::<u16>().map(usize::from)).collect();
    fields.map_err(|_| {
        Diagnostic::error(parameter.span, "`columns` must be numbers from 0 to 65535 between colons, such as \"2:0\"")
    })
}

fn flag(parameter: &Parameter) -> Result<bool, Diagnostic> {
    match &parameter.value[..] {
        b"true" => Ok(true),
        b"false" => Ok(false),
        _ => Err(Diagnostic::error(parameter.span, format!("`{}` must be `true` or `false`", parameter.key.text))),
    }
}

fn text(parameter: &Parameter) -> Result<String, Diagnostic> {
    String::from_utf8(bytes(parameter)?)
        .map_err(|_| Diagnostic::error(parameter.span, format!("`{}` must be UTF-8", parameter.key.text)))
}

/// The value, in which the dialect decodes four escapes a second time: `"\\t"` is a tab too.
fn bytes(parameter: &Parameter) -> Result<Vec<u8>, Diagnostic> {
    if parameter.value.is_empty() {
        return Err(Diagnostic::error(parameter.span, format!("`{}` cannot be empty", parameter.key.text)));
    }
    if parameter.value.len() > limits::PARAMETER_BYTES {
        let message = format!("`{}` is longer than {} bytes", parameter.key.text, limits::PARAMETER_BYTES);
        return Err(Diagnostic::error(parameter.span, message));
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
