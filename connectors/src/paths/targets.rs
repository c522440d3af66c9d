//! Where outputs go, and whether they can without destroying anything. This is settled before any work is done.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use draupnir_compute::SWITCH;
use draupnir_formats::Target;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{ChosenBy, Diagnostic, Format, Io, Place, Program, Relation, Sources};
use draupnir_storage::page_file::is_database_file;

use super::forms::{OutputForm, output_path};
use super::is_uri;
use super::search::input_files;
use crate::options::RunOptions;

/// The device and the inode of a regular file, which are the same whatever links lead to it.
type FileId = (u64, u64);

type Directive<'p> = (&'p Relation, &'p Io);

/// What a run reads a file for.
#[derive(Clone, Copy)]
enum FileUse<'p> {
    Program,
    Input(Directive<'p>),
}

fn output_files<'p>(program: &'p Program, options: &RunOptions) -> impl Iterator<Item = (Directive<'p>, PathBuf)> {
    let outputs = program.relations.iter().flat_map(|relation| relation.outputs.iter().map(move |io| (relation, io)));
    let paths = outputs.filter(|(_, io)| matches!(&io.place, Place::File(name) if !is_uri(io, name)));
    paths.filter_map(|output| Some((output, output_path(output.1, options)?)))
}

fn file_id(metadata: std::io::Result<Metadata>) -> Option<FileId> {
    metadata.ok().filter(Metadata::is_file).map(|file| (file.dev(), file.ino()))
}

/// The program, what it includes, and the files of all its inputs, even of those that no output needs.
fn read_files<'p>(program: &'p Program, sources: &Sources, options: &RunOptions) -> HashMap<FileId, Vec<FileUse<'p>>> {
    let mut readers = HashMap::<_, Vec<_>>::new();
    let mut add =
        |metadata, reader| file_id(metadata).into_iter().for_each(|id| readers.entry(id).or_default().push(reader));
    (0..sources.save().len() as u32).for_each(|file| add(fs::metadata(sources.name(file)), FileUse::Program));
    for relation in &program.relations {
        for io in &relation.inputs {
            let reader = FileUse::Input((relation, io));
            match &io.place {
                Place::File(name) => {
                    let files = input_files(io, name, options).map_or(Vec::new(), |found| found.files);
                    files.iter().for_each(|file| add(fs::metadata(file), reader));
                }
                Place::Standard => {
                    add(std::io::stdin().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata()), reader);
                }
                Place::Given(_) | Place::Kept => {}
            }
        }
    }
    readers
}

/// Whether a run writes the file that a path leads to.
pub fn is_output_file(path: &Path, program: &Program, options: &RunOptions) -> bool {
    let Ok(target) = Target::resolve(path) else { return false };
    output_files(program, options).any(|(_, path)| Target::resolve(&path).is_ok_and(|other| other == target))
}

/// Whether writing to a path would replace a file that a run reads.
pub fn is_input_file(path: &Path, program: &Program, sources: &Sources, options: &RunOptions) -> bool {
    file_id(fs::metadata(path)).is_some_and(|id| read_files(program, sources, options).contains_key(&id))
}

/// Refuses an output that cannot be written, that would replace a database or a file that the run reads, or that another
/// would replace.
pub fn check_outputs(program: &Program, sources: &Sources, options: &RunOptions) -> Result<(), Error> {
    let readers = LazyCell::new(|| read_files(program, sources, options));
    let mut writers = HashMap::<PathBuf, Vec<Directive>>::new();
    for (output @ (_, io), path) in output_files(program, options) {
        let refuse = |kind, diagnostic: Diagnostic| Error::in_program(kind, &diagnostic, sources);
        let target = Target::resolve(&path).map_err(|error| {
            refuse(ErrorKind::Io, Diagnostic::error(io.span, error.to_string())).caused_by(&error.source)
        })?;
        if !options.exact_files && OutputForm::of_output(io, options).belies(&path) {
            let hint = "it may end in .csv, .tsv or .jsonl, also with .gz or .zst, or in .parquet, .arrow or .sqlite";
            let message = format!("{} would not be what its name says", path.display());
            return Err(refuse(ErrorKind::BadOption, Diagnostic::error(io.span, message).with_hint(hint)));
        }
        let Target::File(file) = target else { continue };
        if is_database_file(&file) {
            let message = format!("this output would replace the database {}", path.display());
            return Err(refuse(ErrorKind::Io, Diagnostic::error(io.span, message).with_hint("give it another file")));
        }
        let mut readers = file_id(fs::metadata(&file)).and_then(|id| readers.get(&id)).into_iter().flatten();
        if let Some(diagnostic) = readers.find_map(|&reader| replaces(output, reader, &path, options)) {
            return Err(refuse(ErrorKind::Io, diagnostic));
        }
        let earlier = writers.entry(file).or_default();
        if let Some(diagnostic) = earlier.iter().find_map(|&other| collides(output, other, &path, options)) {
            return Err(refuse(ErrorKind::BadProgram, diagnostic));
        }
        earlier.push(output);
    }
    Ok(())
}

/// The refusal of an output to a file that is read, unless it spares what is read.
fn replaces((relation, io): Directive, reader: FileUse, path: &Path, options: &RunOptions) -> Option<Diagnostic> {
    let refusal =
        |what: String| Diagnostic::error(io.span, format!("this output would replace {}, {what}", path.display()));
    let way_out = match io.origin {
        ChosenBy::Default => "`-D` names another folder for the outputs",
        ChosenBy::Program => "give the output another `filename`",
        ChosenBy::Caller => "write to another file, and rename that afterwards",
    };
    let FileUse::Input((read, input)) = reader else {
        return Some(refusal("which is part of the program".into()).with_hint(way_out));
    };
    let origins = [io.origin, input.origin];
    let is_souffles = !origins.contains(&ChosenBy::Caller);
    let is_same_relation = relation.name == read.name;
    // In a database, an output replaces only an earlier output, and no other table.
    let is_harmless = OutputForm::of_output(io, options).format == Format::Sqlite
        && (is_same_relation || !io.name.eq_ignore_ascii_case(&input.name));
    let hint =
        if is_souffles && input.origin == ChosenBy::Program { format!("{way_out}; {SWITCH}") } else { way_out.into() };
    (!(is_harmless || is_souffles && options.exact_files))
        .then(|| refusal(format!("from which `{}` is read", read.name)).with_hint(hint))
}

/// The refusal of two outputs to one file, unless one merely repeats the other or they are different tables.
fn collides(one: Directive, other: Directive, path: &Path, options: &RunOptions) -> Option<Diagnostic> {
    let is_same_relation = one.0.name == other.0.name;
    let [one, other] =
        [one.1, other.1].map(|io| Io { format: Some(OutputForm::of_output(io, options).format), ..io.clone() });
    // The front end warns of these, and Soufflé lets the later one win.
    let is_souffles = one.place.path() == other.place.path() && ![one.origin, other.origin].contains(&ChosenBy::Caller);
    let way_out = "give one of them another `filename`";
    (!(other.can_share_with(&one, is_same_relation) || is_souffles && options.exact_files)).then(|| {
        Diagnostic::error(one.span, format!("two outputs go to {}, so one would be lost", path.display()))
            .with_label(other.span, "this one goes there too")
            .with_hint(if is_souffles { format!("{way_out}; {SWITCH}") } else { way_out.into() })
    })
}
