//! Puts the files and the rows of a caller in the place of a program's directives.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{ChosenBy, Format, Io, Place, Program, Relation, RelationId, closest};

use super::forms::named_form;
use crate::options::{Redirections, RunOptions};

/// The program as it runs under the options. `fed` has the relation of each of the caller's feeds.
pub fn redirect<'p>(original: &'p Program, options: &RunOptions, fed: &[String]) -> Result<Cow<'p, Program>, Error> {
    let mut program = Cow::Borrowed(original);
    let mut replaced = HashSet::new();
    let Redirections { inputs, outputs } = &options.redirections;
    for (id, is_counted) in original.counted_relations().into_iter().enumerate() {
        if is_counted && !options.exact_files && !original.relations[id].inputs.is_empty() {
            program.to_mut().relations[id].inputs.iter_mut().for_each(|io| io.is_counted = !io.is_distinct);
        }
    }
    for (id, directives) in inputs_apart(original, inputs, fed)? {
        program.to_mut().relations[id].inputs = directives;
    }
    for (name, path) in outputs {
        let id = find(original, name, false)?;
        let declared = &original.relations[id];
        let directives = &mut program.to_mut().relations[id].outputs;
        if replaced.insert(id) {
            directives.clear();
        }
        directives.push(directive(declared, declared.outputs.first(), path)?);
    }
    for (id, declared) in original.relations.iter().enumerate() {
        if options.keeps_outputs && !declared.outputs.is_empty() {
            let directives = &mut program.to_mut().relations[id].outputs;
            directives.retain(|io| io.origin == ChosenBy::Caller);
            directives.push(of_caller(Place::Kept, declared, declared.outputs.first()));
        }
    }
    let readers = program.relations.iter().flat_map(|it| &it.inputs).filter(|io| io.place == Place::Standard);
    if readers.clone().count() > 1 && readers.clone().any(|io| io.origin == ChosenBy::Caller) {
        return Err(Error::new(ErrorKind::BadOption, "only one input can be read from standard input"));
    }
    Ok(program)
}

/// The directives that read some files and feeds, by relation, apart from the program's own.
pub fn inputs_apart(
    program: &Program,
    files: &[(String, PathBuf)],
    fed: &[String],
) -> Result<BTreeMap<RelationId, Vec<Io>>, Error> {
    let mut inputs = BTreeMap::<RelationId, Vec<Io>>::new();
    for (name, path) in files {
        let id = find(program, name, true)?;
        inputs.entry(id).or_default().push(directive(
            &program.relations[id],
            program.relations[id].inputs.first(),
            path,
        )?);
    }
    for (feed, name) in fed.iter().enumerate() {
        let id = find(program, name, true)?;
        let place = Place::Given(feed);
        inputs.entry(id).or_default().push(of_caller(
            place,
            &program.relations[id],
            program.relations[id].inputs.first(),
        ));
    }
    if !inputs.is_empty() {
        let counted = program.counted_relations();
        for (&id, directives) in &mut inputs {
            let is_distinct = program.relations[id].inputs.first().is_some_and(|written| written.is_distinct);
            directives.iter_mut().for_each(|io| io.is_counted = counted[id] && !is_distinct);
        }
    }
    Ok(inputs)
}

fn of_caller(place: Place, relation: &Relation, written: Option<&Io>) -> Io {
    Io::new(place, ChosenBy::Caller, relation.name.clone(), written.map_or(relation.span, |io| io.span))
}

fn find(program: &Program, name: &str, is_input: bool) -> Result<RelationId, Error> {
    let Some(id) = program.relations.iter().position(|relation| relation.name == name) else {
        let meant = closest(name, program.relations.iter().map(|relation| relation.name.as_str()));
        let message = format!("the program has no relation `{name}` to {}", if is_input { "read" } else { "write" });
        let hint = meant.map(|meant| format!("did you mean `{meant}`?"));
        return Err(Error::with_hint(ErrorKind::BadOption, message, hint));
    };
    let fault = match &program.relations[id].traits {
        traits if traits.is_inline => "is `inline`, so it has no tuples to read or write",
        traits if traits.delta_of.is_some() && is_input => "is a `debug_delta`, and takes no input",
        _ => return Ok(id),
    };
    Err(Error::new(ErrorKind::BadOption, format!("`{name}` {fault}")))
}

/// It keeps the parameters of the one that was `written`, unless the name stands for another format than that one's.
/// Only `columns` and `encoding` then hold.
fn directive(relation: &Relation, written: Option<&Io>, path: &Path) -> Result<Io, Error> {
    let place = match path.to_str() {
        Some("-") => Place::Standard,
        Some(name) => Place::File(name.to_owned()),
        None => return Err(Error::new(ErrorKind::BadOption, format!("the path {} is not UTF-8", path.display()))),
    };
    let bare = Io::new(place.clone(), ChosenBy::Caller, relation.name.clone(), relation.span);
    let Some(written) = written else { return Ok(bare) };
    let is_delimited = |format: Format| matches!(format, Format::Facts | Format::Csv | Format::Tsv);
    let old = written.format.or(written.place.path().and_then(|path| named_form(&path).0)).unwrap_or(Format::Facts);
    let format = match named_form(path).0 {
        None if old != Format::Sqlite || place != Place::Standard => written.format,
        Some(new) if new.extension() == old.extension() => written.format,
        Some(new) if is_delimited(new) && is_delimited(old) => None,
        _ => {
            let fields = written.fields.clone();
            let encoding = written.encoding.clone();
            return Ok(Io { span: written.span, fields, has_foreign_fields: true, encoding, ..bare });
        }
    };
    Ok(Io { place, origin: ChosenBy::Caller, format, compress: false, ..written.clone() })
}
