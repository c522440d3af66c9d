//! Goes through the frames of a compressed file in order, and cuts them into pieces.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

use super::codec::Codec;
use super::lookahead::Lookahead;
use crate::format::text::ByteStream;

/// The part of a file that no piece has been cut from.
pub(super) struct Frames {
    codec: Codec,
    /// None after the end or a failure.
    position: Option<Position>,
}

enum Position {
    BeforeFrame(Lookahead),
    InGzip(Box<GzDecoder<Lookahead>>),
    #[cfg(feature = "zstd")]
    InZstd(zstd::Decoder<'static, Lookahead>),
}

/// What has been put in a buffer, with its length.
pub(super) enum Cut {
    /// Whole frames, still compressed, whose text fits in a buffer of the same size.
    Frames(usize),
    Text(usize, Sequel),
}

/// What comes after some text.
pub(super) enum Sequel {
    More,
    End,
    Failure(io::Error),
}

impl Frames {
    pub fn new(codec: Codec, bytes: ByteStream, piece_bytes: usize) -> Self {
        Self { codec, position: Some(Position::BeforeFrame(Lookahead::new(bytes, piece_bytes))) }
    }

    /// Puts the next piece in a buffer of `piece_bytes`.
    pub fn cut(&mut self, buffer: &mut [u8]) -> Cut {
        let mut filled = 0;
        self.cut_until_failure(buffer, &mut filled).unwrap_or_else(|error| Cut::Text(filled, Sequel::Failure(error)))
    }

    fn cut_until_failure(&mut self, buffer: &mut [u8], filled: &mut usize) -> io::Result<Cut> {
        while *filled < buffer.len() {
            let mut decode = |decoder: &mut dyn Read| decoder.read(&mut buffer[*filled..]).inspect(|it| *filled += it);
            self.position = match self.position.take() {
                None => return Ok(Cut::Text(*filled, Sequel::End)),
                Some(Position::InGzip(mut member)) => Some(match decode(&mut member)? {
                    0 => Position::BeforeFrame(without_padding(member.into_inner())?),
                    _ => Position::InGzip(member),
                }),
                #[cfg(feature = "zstd")]
                Some(Position::InZstd(mut frame)) => Some(match decode(&mut frame)? {
                    0 => Position::BeforeFrame(frame.finish()),
                    _ => Position::InZstd(frame),
                }),
                Some(Position::BeforeFrame(mut input)) => {
                    let bytes = input.peek()?;
                    match self.small_frames(bytes, buffer.len()) {
                        0 if bytes.is_empty() => None,
                        0 => Some(self.enter(input)?),
                        _ if *filled > 0 => {
                            self.position = Some(Position::BeforeFrame(input));
                            break;
                        }
                        length => {
                            input.read_exact(&mut buffer[..length])?;
                            let is_gzip = matches!(self.codec, Codec::Gzip);
                            let input = if is_gzip { without_padding(input)? } else { input };
                            self.position = Some(Position::BeforeFrame(input));
                            return Ok(Cut::Frames(length));
                        }
                    }
                }
            };
        }
        Ok(Cut::Text(*filled, Sequel::More))
    }

    /// The length of the first frames that are whole in some bytes, and that say that their text fits in `room`.
    fn small_frames(&self, bytes: &[u8], room: usize) -> usize {
        let mut room = room as u64;
        let mut end = 0;
        while let Some((length, text_bytes)) = self.codec.sizes(&bytes[end..]).filter(|&(_, text)| text <= room) {
            room -= text_bytes;
            end += length;
        }
        end
    }

    fn enter(&self, input: Lookahead) -> io::Result<Position> {
        match self.codec {
            Codec::Gzip => Ok(Position::InGzip(Box::new(GzDecoder::new(input)))),
            #[cfg(feature = "zstd")]
            Codec::Zstd(window_log) => {
                let mut decoder = zstd::Decoder::with_buffer(input)?.single_frame();
                decoder.window_log_max(window_log).map(|()| Position::InZstd(decoder))
            }
        }
    }
}

/// Passes over the zeros after a member of gzip that fill the block of a tape, which the decoder of `flate2` refuses.
fn without_padding(mut input: Lookahead) -> io::Result<Lookahead> {
    while let zeros @ 1.. = input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
        input.consume(zeros);
    }
    Ok(input)
}
