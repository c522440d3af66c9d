//! Understands `.input`, `.output` and `.printsize`. No parameter that would change the meaning is ignored.

use std::collections::HashMap;
use std::path::Path;

use super::Schema;
use crate::ast::{Directive, DirectiveKind, Name, Parameter};
use crate::diagnostic::{Report, closest};
use crate::program::{Io, Place, Relation};
use crate::{Diagnostic, Span, limits};

const KEYS: [&str; 5] = ["IO", "filename", "name", "delimiter", "headers"];

/// The parameters of one directive.
#[derive(Default)]
struct Options {
    stdout: bool,
    filename: Option<String>,
    name: Option<String>,
    delimiter: Option<Vec<u8>>,
    headers: bool,
}

/// Records each directive in the relations that it names.
pub(super) fn attach(directives: &[Directive], schema: &Schema, relations: &mut [Relation], report: &mut Report) {
    let mut written = HashMap::new();
    for directive in directives {
        let options = Options::of(directive, report);
        for name in &directive.relations {
            let Some(id) = schema.relation(name, report) else { continue };
            let relation = &mut relations[id];
            match directive.kind {
                DirectiveKind::Input => relation.inputs.push(options.io(name, "facts")),
                DirectiveKind::Output => {
                    let output = options.io(name, "csv");
                    let contents = (id, output.delimiter.clone(), output.headers);
                    if let Some(file) = output.place.path().filter(|file| !is_device(file))
                        && let Some((other, span)) = written.insert(file.clone(), (contents.clone(), name.span))
                        && other != contents
                    {
                        report.add(shared_file(&file, name.span, span));
                    }
                    relation.outputs.push(output);
                }
                DirectiveKind::LimitSize => {}
                DirectiveKind::PrintSize if relation.print_size => {
                    report.add(Diagnostic::error(name.span, format!("`{}` has a `.printsize` already", name.text)));
                }
                DirectiveKind::PrintSize => relation.print_size = true,
            }
        }
    }
}

/// Whether a path names a well-known device, which is written through and never replaced.
fn is_device(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder == Path::new("/dev") || folder == Path::new("/dev/fd"))
}

fn shared_file(file: &Path, span: Span, other: Span) -> Diagnostic {
    Diagnostic::warning(span, format!("two outputs go to `{}`, and one will replace the other", file.display()))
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
        options
    }

    fn set(&mut self, parameter: &Parameter, kind: DirectiveKind) -> Result<(), Diagnostic> {
        let key = &parameter.key;
        match key.text.as_str() {
            "IO" => self.stdout = is_stdout(parameter, kind)?,
            "filename" => self.filename = Some(text(parameter)?),
            "name" => self.name = Some(text(parameter)?),
            "delimiter" => self.delimiter = Some(bytes(parameter)?),
            "headers" => self.headers = flag(parameter)?,
            "rfc4180" if !flag(parameter)? => {}
            "rfc4180" | "columns" | "compress" | "format" | "dbname" => {
                return Err(Diagnostic::unsupported(key.span, &format!("the parameter `{}`", key.text)));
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

    fn io(&self, relation: &Name, extension: &str) -> Io {
        let name = self.name.as_ref().unwrap_or(&relation.text).clone();
        let file = || self.filename.clone().unwrap_or_else(|| format!("{name}.{extension}"));
        Io {
            place: if self.stdout { Place::Stdout } else { Place::File(file()) },
            name,
            delimiter: self.delimiter.clone().unwrap_or_else(|| b"\t".to_vec()),
            headers: self.headers,
            span: relation.span,
        }
    }
}

fn is_stdout(parameter: &Parameter, kind: DirectiveKind) -> Result<bool, Diagnostic> {
    let error = |message: String| Err(Diagnostic::error(parameter.span, message));
    match (text(parameter)?.as_str(), kind) {
        ("file", _) => Ok(false),
        ("stdout", DirectiveKind::Input) => error("`.input` cannot read from `stdout`".to_owned()),
        ("stdout", _) => Ok(true),
        (known @ ("stdin" | "json" | "jsonfile" | "sqlite"), _) => {
            Err(Diagnostic::unsupported(parameter.span, &format!("`IO={known}`")))
        }
        (other, _) => error(format!("`IO` must be `file` or `stdout`, not `{other}`")),
    }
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
