//! Sets whose input is large, or whose shape is hard for a join.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::{Random, shuffle};
use crate::scale::Scale;

/// A weighted graph with the skewed degrees of a social network.
pub fn social(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, bits) = (Random(1), scale.bits(21));
    for _ in 0..scale.count(24_000_000) {
        let (from, to) = random.skewed_edge(bits);
        row!(folder, "edge", from, to, 1 + random.below(100));
    }
    row!(folder, "source", 0);
    Ok(())
}

/// A smaller graph of the same kind, with no weights.
pub fn skewed(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, bits) = (Random(1), scale.bits(18));
    for _ in 0..scale.count(1_500_000) {
        let (from, to) = random.skewed_edge(bits);
        row!(folder, "edge", from, to);
    }
    Ok(())
}

/// A hub and a rim. It has few triangles, but any join of two edges is quadratic.
pub fn wheel(folder: &mut Folder, scale: Scale) -> Result<()> {
    let spokes = scale.count(500_000);
    for rim in 1..=spokes {
        row!(folder, "edge", 0, rim);
        row!(folder, "edge", rim, 0);
        row!(folder, "edge", rim, rim % spokes + 1);
    }
    Ok(())
}

/// One path, on which each round of a recursion finds one tuple.
pub fn chain(folder: &mut Folder, scale: Scale) -> Result<()> {
    let steps = scale.count(1_000_000);
    let bits = steps.ilog2() + 1;
    for step in 0..steps {
        row!(folder, "edge", shuffle(step, bits), shuffle(step + 1, bits), 1);
    }
    row!(folder, "source", 0);
    Ok(())
}

/// Random links between long URLs.
pub fn web(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, pages) = (Random(1), scale.count(4_000_000));
    for _ in 0..2 * pages {
        row!(folder, "link", url(random.below(pages)), url(random.below(pages)));
    }
    for page in 0..100 {
        row!(folder, "seed", url(page));
    }
    Ok(())
}

fn url(page: u64) -> String {
    let noise = Random(page).next();
    format!("https://site{}.example/articles/{noise:016x}/{page}.html", noise % 50_000)
}

/// A log with eight columns, whose times are one apart on average.
pub fn events(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, events, users) = (Random(1), scale.count(1_000_000), scale.count(20_000));
    for id in 0..events {
        let (time, user, host) = (random.below(events), random.popular(users, 2), random.popular(users, 2));
        let (kind, status, bytes, port) =
            (random.below(20), random.below(5), random.below(1 << 20), random.below(1024));
        row!(folder, "event", id, time, user, host, kind, status, bytes, port);
    }
    Ok(())
}
