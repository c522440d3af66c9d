//! Decompresses gzip and zstd ahead of the reader, on the threads that read the file.
//!
//! The text is made in *pieces*, which wait in a queue in the order of the file. A thread makes pieces while the queue has room,
//! and holds no lock meanwhile. Small frames that state their sizes are decompressed by any number of threads at once. Any other
//! frame is decompressed by one thread at a time, while the others parse its earlier pieces.
//!
//! Each thread adds room for one piece, and holds the compressed bytes of another.

mod codec;
mod frames;
mod lookahead;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

pub(super) use self::codec::Codec;
use self::frames::{Cut, Frames, Sequel};
use super::ByteStream;
use crate::output::BGZF_BYTES;

/// What the threads that read one compressed file share.
pub(super) struct Decompressor {
    codec: Codec,
    piece_bytes: usize,
    queue: Mutex<Queue>,
    has_piece: Condvar,
}

struct Queue {
    /// The rest of the file. It is absent while a thread cuts a piece from it, and once its last piece is cut.
    frames: Option<Frames>,
    /// A piece that is still being made is absent.
    pieces: VecDeque<Option<Piece>>,
    /// How many pieces the reader has taken.
    taken: usize,
    /// How many pieces may wait.
    room: usize,
    /// The buffers of earlier pieces. A new one would fault its pages in.
    spare: Vec<Vec<u8>>,
}

struct Piece {
    buffer: Vec<u8>,
    length: usize,
    sequel: Sequel,
}

/// Reads the pieces in order.
struct PieceReader {
    decompressor: Arc<Decompressor>,
    piece: Piece,
    offset: usize,
}

impl Decompressor {
    /// The size of the pieces for chunks of some size. A member of BGZF fits in one.
    pub fn piece_bytes(chunk_bytes: usize) -> usize {
        chunk_bytes.max(BGZF_BYTES)
    }

    /// The buffers that it holds with no thread's room: the bytes that are read ahead, and a piece before and after decoding.
    pub fn buffer_bytes(piece_bytes: usize) -> usize {
        3 * piece_bytes
    }

    /// A decompressor of some bytes, and the reader of their text.
    pub fn open(codec: Codec, bytes: ByteStream, piece_bytes: usize) -> (Arc<Self>, ByteStream) {
        let frames = Some(Frames::new(codec, bytes, piece_bytes));
        let queue = Mutex::new(Queue { frames, pieces: VecDeque::new(), taken: 0, room: 0, spare: Vec::new() });
        let decompressor = Arc::new(Self { codec, piece_bytes, queue, has_piece: Condvar::new() });
        let piece = Piece { buffer: vec![0; piece_bytes], length: 0, sequel: Sequel::More };
        (decompressor.clone(), Box::new(PieceReader { decompressor, piece, offset: 0 }))
    }

    /// The memory that a thread must have reserved to call [`Self::add_room`] and [`Self::work_ahead`].
    pub fn thread_bytes(&self) -> usize {
        2 * self.piece_bytes + Codec::SMALL_FRAME_BYTES
    }

    /// Lets one more piece wait.
    pub fn add_room(&self) {
        self.queue.lock().room += 1;
    }

    /// Makes pieces, until there is no room or the next one depends on what another thread is making.
    pub fn work_ahead(&self) {
        let mut queue = self.queue.lock();
        while queue.pieces.len() < queue.room
            && let Some(frames) = queue.frames.take()
        {
            self.make_piece(frames, &mut queue);
        }
    }

    /// Gives the next piece for the buffer of the last one, which must not have ended the text.
    fn next_piece(&self, used: Vec<u8>) -> Piece {
        let mut queue = self.queue.lock();
        queue.spare.push(used);
        loop {
            if let Some(piece) = queue.pieces.pop_front_if(|piece| piece.is_some()).flatten() {
                queue.taken += 1;
                return piece;
            }
            let is_empty = queue.pieces.is_empty();
            match queue.frames.take_if(|_| is_empty) {
                Some(frames) => self.make_piece(frames, &mut queue),
                None => self.has_piece.wait(&mut queue),
            }
        }
    }

    fn make_piece(&self, mut frames: Frames, queue: &mut MutexGuard<Queue>) {
        let new_buffer = || vec![0; self.piece_bytes];
        let number = queue.taken + queue.pieces.len();
        queue.pieces.push_back(None);
        let mut buffer = queue.spare.pop().unwrap_or_else(new_buffer);
        let cut = MutexGuard::unlocked(queue, || frames.cut(&mut buffer));
        queue.frames = matches!(cut, Cut::Frames(_) | Cut::Text(_, Sequel::More)).then_some(frames);
        let piece = match cut {
            Cut::Text(length, sequel) => Piece { buffer, length, sequel },
            Cut::Frames(length) => {
                let mut text = queue.spare.pop().unwrap_or_else(new_buffer);
                let decoded = MutexGuard::unlocked(queue, || self.codec.decompress(&buffer[..length], &mut text));
                queue.spare.push(buffer);
                match decoded {
                    Ok(length) => Piece { buffer: text, length, sequel: Sequel::More },
                    Err(error) => Piece { buffer: text, length: 0, sequel: Sequel::Failure(error) },
                }
            }
        };
        let place = number - queue.taken;
        queue.pieces[place] = Some(piece);
        self.has_piece.notify_one();
    }
}

impl Read for PieceReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.offset == self.piece.length {
            match &self.piece.sequel {
                Sequel::More => self.piece = self.decompressor.next_piece(std::mem::take(&mut self.piece.buffer)),
                Sequel::End => return Ok(0),
                Sequel::Failure(error) => {
                    let name = self.decompressor.codec.name();
                    return Err(io::Error::new(error.kind(), format!("in its {name} data: {error}")));
                }
            }
            self.offset = 0;
        }
        let count = (&self.piece.buffer[self.offset..self.piece.length]).read(out)?;
        self.offset += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;
    use crate::Compression;

    const PIECE_BYTES: usize = 2000;

    fn compressions() -> impl Iterator<Item = Compression> {
        [Compression::Gzip].into_iter().chain(cfg!(feature = "zstd").then_some(Compression::Zstd))
    }

    fn numbers(count: usize) -> Vec<u8> {
        (0..count).flat_map(|number| format!("{}\n", number * 7919 % 100_003).into_bytes()).collect()
    }

    /// One frame that does not state its size.
    fn streamed(compression: Compression, text: &[u8]) -> Vec<u8> {
        #[cfg(feature = "zstd")]
        if compression == Compression::Zstd {
            let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
            encoder.include_checksum(true).unwrap();
            encoder.write_all(text).unwrap();
            return encoder.finish().unwrap();
        }
        assert_eq!(compression, Compression::Gzip);
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    }

    /// Runs of frames of each kind: small, larger than a piece, empty, and with no size.
    fn mixed(compression: Compression, mut text: &[u8]) -> Vec<u8> {
        let mut file = Vec::new();
        for (turn, length) in [300, 1, 1900, 0, 700, 700, 2000, 5000, 40, 900, 2001].into_iter().cycle().enumerate() {
            let frame = text.split_off(..length.min(text.len())).unwrap();
            file.extend(if turn % 7 < 5 { compression.compress(frame).unwrap() } else { streamed(compression, frame) });
            if text.is_empty() {
                break;
            }
        }
        file
    }

    fn open(file: &[u8], piece_bytes: usize) -> (Arc<Decompressor>, ByteStream) {
        let codec = Codec::of(file, 4 << 20).unwrap().unwrap();
        Decompressor::open(codec, Box::new(io::Cursor::new(file.to_vec())), piece_bytes)
    }

    /// The text up to the end or the error, while some other threads work ahead.
    fn read(file: &[u8], helpers: usize) -> (Vec<u8>, io::Result<usize>) {
        let (decompressor, mut reader) = open(file, PIECE_BYTES);
        let is_read = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|| {
                    decompressor.add_room();
                    while !is_read.load(Ordering::Relaxed) {
                        decompressor.work_ahead();
                        std::thread::yield_now();
                    }
                });
            }
            let mut text = Vec::new();
            let outcome = reader.read_to_end(&mut text);
            is_read.store(true, Ordering::Relaxed);
            let queue = decompressor.queue.lock();
            assert!(queue.spare.len() + queue.pieces.len() <= 2 * helpers + 1);
            (text, outcome)
        })
    }

    #[test]
    fn frames_of_any_kind_give_their_text_in_order() {
        let text = numbers(30_000);
        for compression in compressions() {
            for file in [mixed(compression, &text), streamed(compression, &text), compression.compress(&text).unwrap()]
            {
                for helpers in [0, 1, 4] {
                    let (found, outcome) = read(&file, helpers);
                    assert_eq!(outcome.unwrap(), text.len());
                    assert!(found == text);
                }
            }
        }
    }

    #[test]
    fn a_changed_byte_never_changes_the_text_unseen() {
        let text = numbers(1500);
        for compression in compressions() {
            let file = mixed(compression, &text);
            for at in 6..file.len() {
                let mut damaged = file.clone();
                damaged[at] ^= 1 << (at % 8);
                match read(&damaged, usize::from(at % 50 == 0)) {
                    (found, Ok(_)) => assert!(found == text, "{compression:?} at {at}"),
                    (_, Err(error)) => assert!(error.to_string().starts_with("in its "), "{error}"),
                }
            }
        }
    }

    #[test]
    fn a_file_that_is_cut_short_gives_its_text_and_then_an_error() {
        let text = numbers(3000);
        for compression in compressions() {
            let whole = mixed(compression, &text);
            for last in [compression.compress(b"1\n").unwrap(), streamed(compression, b"1\n")] {
                for length in 1..last.len() {
                    let (found, outcome) = read(&[&whole, &last[..length]].concat(), 0);
                    assert!(found.starts_with(&text) && outcome.is_err(), "{compression:?} with {length}");
                }
            }
        }
    }

    #[test]
    fn what_the_writer_compresses_is_cut_without_decompressing_it() {
        let text = numbers(40_000);
        for compression in compressions() {
            let file = compression.compress(&text).unwrap().repeat(3);
            let codec = Codec::of(&file, 0).unwrap().unwrap();
            let mut frames = Frames::new(codec, Box::new(io::Cursor::new(file.clone())), 256 << 10);
            let mut buffer = vec![0; 256 << 10];
            let mut cut_bytes = 0;
            while let Cut::Frames(length) = frames.cut(&mut buffer) {
                cut_bytes += length;
            }
            assert_eq!(cut_bytes, file.len());
        }
    }
}
