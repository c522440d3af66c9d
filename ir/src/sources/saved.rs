//! Sources as plain texts and numbers, for a database or an image to keep. `docs/format.md` has their meaning.

use serde::{Deserialize, Serialize};

use super::{LineMark, SourcePiece, Sources, Span};

/// One file. Images of programs hold its fields in this order, so they never change.
#[derive(Deserialize, Serialize)]
pub struct SavedFile {
    /// The file's name.
    pub name: String,
    /// The file's bytes.
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
    /// For each piece its start, the span that it is from, and that of the macro's use, which is empty if it has none.
    pub pieces: Vec<[u32; 7]>,
    /// For each renumbered line its true number, and the number and the file name that it is reported under.
    pub line_marks: Vec<(usize, usize, String)>,
}

impl Sources {
    /// All its files, in order.
    pub fn save(&self) -> impl ExactSizeIterator<Item = SavedFile> {
        let piece = |&SourcePiece { start, from, call }: &SourcePiece| {
            let call = call.unwrap_or_default();
            [start, from.file, from.start, from.end, call.file, call.start, call.end]
        };
        self.files.iter().map(move |file| SavedFile {
            name: file.name.clone(),
            text: file.text.clone(),
            pieces: file.pieces.iter().map(piece).collect(),
            line_marks: file.line_marks.iter().map(|(&line, mark)| (line, mark.number, mark.name.clone())).collect(),
        })
    }

    /// The sources that were [saved](Self::save).
    pub fn restore(files: Vec<SavedFile>) -> Self {
        let piece = |[start, rest @ ..]: [u32; 7]| {
            let [from, call] = [0, 3].map(|at| Span { file: rest[at], start: rest[at + 1], end: rest[at + 2] });
            SourcePiece { start, from, call: (call.start < call.end).then_some(call) }
        };
        let mut sources = Self::new();
        for SavedFile { name, text, pieces, line_marks } in files {
            let file = sources.add_pieces(name, text, pieces.into_iter().map(piece).collect());
            let marks = line_marks.into_iter().map(|(line, number, name)| (line, LineMark { number, name }));
            sources.files[file as usize].line_marks.extend(marks);
        }
        sources
    }
}
