//! Writes a data set: `generate NAME DIR [SCALE]`. The same arguments always give the same bytes.
//!
//! The number of input rows is about proportional to the scale. Every set is streamed in constant memory.

mod c_program;
mod folder;
mod graphs;
mod java;
mod large;
mod logs;
mod ontology;
mod random;
mod scale;

use std::io::{Error, Result};

use folder::Folder;
use scale::Scale;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let (name, path, scale) = match &arguments[..] {
        [_, name, path] => (name, path, "1"),
        [_, name, path, scale] => (name, path, scale.as_str()),
        _ => return Err(Error::other("usage: generate NAME DIR [SCALE]")),
    };
    let write: fn(&mut Folder, Scale) -> Result<()> = match name.as_str() {
        "mesh" => graphs::mesh,
        "lattice" => graphs::lattice,
        "road" => graphs::road,
        "p2p" => graphs::p2p,
        "vote" => graphs::vote,
        "ring" => graphs::ring,
        "alias" => c_program::alias,
        "valueflow" => c_program::valueflow,
        "ontology" => ontology::ontology,
        "java" => java::java,
        "social" => large::social,
        "skewed" => large::skewed,
        "wheel" => large::wheel,
        "chain" => large::chain,
        "web" => large::web,
        "events" => large::events,
        "readings" => logs::readings,
        "clicks" => logs::clicks,
        other => return Err(Error::other(format!("no data set is named {other}"))),
    };
    let scale = Scale::parse(scale)?;
    let mut folder = Folder::create(path)?;
    write(&mut folder, scale)?;
    folder.finish()
}
