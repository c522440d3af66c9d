//! A checked program as bytes, so that a host which starts many short processes pays for the front end and lowering once.
//!
//! An image is a checksum, and then a [`Header`], the checked program and its flow graph in the format of postcard. Only the
//! build that wrote an image reads the last two. Any other checks the text in the header again, so the header never changes.

use draupnir_datalog as datalog;
use draupnir_ir::{SavedFile, Sources};
use draupnir_runtime::Definition;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::check::{assemble, define};
use super::{Program, Settings};
use crate::{Error, ErrorKind};

/// The part of an image that every version reads.
#[derive(Deserialize, Serialize)]
struct Header {
    /// Stands for the build and for the settings that the check depended on.
    fingerprint: u64,
    /// The memory that the checked program takes.
    weight: usize,
    /// The file that is the whole expanded text.
    text: u32,
    files: Vec<SavedFile>,
}

fn fingerprint(build: &str, settings: &Settings) -> u64 {
    let datalog::Settings { word_size, pragmas, no_preprocessor, io_functors, .. } = &settings.text;
    let text = (word_size, pragmas, no_preprocessor, io_functors, settings.is_sandboxed, settings.is_unoptimised);
    xxh3_64(format!("{:?}", (env!("CARGO_PKG_VERSION"), build, text)).as_bytes())
}

impl Program {
    /// The checked program and all its source files as bytes, which [`Self::from_image`] reads in a fraction of the time
    /// of a check. `build` is any text that differs between two builds of the host.
    ///
    /// ```
    /// use draupnir::{Inputs, Options, Program, Settings};
    ///
    /// let image = Program::parse("answer.dl", ".decl answer(n: number) .output answer answer(42).")?.image("build 7");
    /// let program = Program::from_image(&image, "build 7", &Settings::new())?;
    /// assert_eq!(program.eval(Inputs::new(), &Options::new())?.relation("answer")?.len(), 1);
    /// # Ok::<(), draupnir::Error>(())
    /// ```
    pub fn image(&self, build: &str) -> Vec<u8> {
        let Definition { checked, sources, .. } = &self.definition;
        let header = Header {
            fingerprint: fingerprint(build, &self.settings),
            weight: checked.weight,
            text: checked.text.file,
            files: sources.save().collect(),
        };
        let body = postcard::to_allocvec(&(header, checked, draupnir_planner::lower(checked)))
            .expect("a vector takes any value of known length");
        [&xxh3_64(&body).to_le_bytes()[..], &body].concat()
    }

    /// The program of an [image](Self::image), with no warnings. Like any code, an image must come from a trusted place.
    ///
    /// If the build or the settings are not those of the image, its text is checked again. Macros stay as they were expanded.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::BadProgram`] if the image is damaged, or as for [`Self::parse`].
    pub fn from_image(image: &[u8], build: &str, settings: &Settings) -> Result<Self, Error> {
        let damaged = || Error::new(ErrorKind::BadProgram, "the image of the program is damaged");
        let is_intact = |(sum, body): &(&[u8; 8], &[u8])| u64::from_le_bytes(**sum) == xxh3_64(body);
        let (_, body) = image.split_first_chunk().filter(is_intact).ok_or_else(damaged)?;
        let (header, rest): (Header, _) = postcard::take_from_bytes(body).map_err(|_| damaged())?;
        let sources = Sources::restore(header.files);
        // The front end words the refusal of a program that is too large.
        let fits = settings.text.room.as_ref().is_none_or(|room| header.weight <= room.bytes);
        let (definition, graph) = if fits && header.fingerprint == fingerprint(build, settings) {
            let (checked, graph) = postcard::from_bytes(rest).map_err(|_| damaged())?;
            (assemble(checked, sources, Vec::new(), settings), Some(graph))
        } else {
            let compiled = datalog::compile_assembled(&sources, header.text, &settings.text);
            (Definition { warnings: Vec::new(), ..define(compiled, sources, settings)? }, None)
        };
        Ok(Self { definition, settings: settings.clone(), graph })
    }
}
