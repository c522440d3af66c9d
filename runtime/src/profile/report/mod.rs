//! The profile as one page that needs no other file: the JSON, and the scripts that draw it.
//!
//! Users' text is only ever in the JSON, and the scripts only ever make text nodes of it.

use std::io::{self, Write};

use super::document::Profile;
use super::json;

const SCRIPTS: [&str; 5] = [
    include_str!("elements.js"),
    include_str!("charts.js"),
    include_str!("layout.js"),
    include_str!("graph.js"),
    include_str!("page.js"),
];

pub(super) fn write_html(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    write!(out, "{}<style>\n{}</style>\n", include_str!("page.html"), include_str!("page.css"))?;
    out.write_all(b"<script id=\"profile\" type=\"application/json\">\n")?;
    json::write(profile, true, out)?;
    out.write_all(b"</script>\n<script>\n\"use strict\";\n")?;
    SCRIPTS.iter().try_for_each(|script| out.write_all(script.as_bytes()))?;
    out.write_all(b"</script>\n")
}
