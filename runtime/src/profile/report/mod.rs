//! The profile as one page that needs no other file: the JSON, and the scripts that draw it.
//!
//! Users' text is only ever in the JSON, and the scripts only ever make text nodes of it.

use std::io::{self, Write};

use super::{Profile, write_json};

const SCRIPTS: [&str; 5] = [
    include_str!("elements.js"),
    include_str!("charts.js"),
    include_str!("layout.js"),
    include_str!("graph.js"),
    include_str!("page.js"),
];

pub(crate) fn write_html(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}<style>\n{}</style>\n", include_str!("page.html"), include_str!("page.css"))?;
    out.write_all(b"<script id=\"profile\" type=\"application/json\">\n")?;
    write_json(profile, &mut WithoutTags(out))?;
    out.write_all(b"</script>\n<script>\n\"use strict\";\n")?;
    SCRIPTS.iter().try_for_each(|script| out.write_all(script.as_bytes()))?;
    out.write_all(b"</script>\n")
}

/// Escapes each `<` of some JSON, so that no string in it can end its element or open a comment.
struct WithoutTags<'a, W>(&'a mut W);

impl<W: Write> Write for WithoutTags<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (at, piece) in bytes.split(|&byte| byte == b'<').enumerate() {
            if at > 0 {
                self.0.write_all(b"\\u003c")?;
            }
            self.0.write_all(piece)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
