//! Small graphs with large closures. The sizes give results of the order of those of the real sets they stand in for.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::{Random, shuffle};
use crate::scale::Scale;

/// A triangulated square, with each edge towards the lower id, as the lower half of a finite-element matrix has it.
pub fn mesh(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, side) = (Random(1), scale.side(128));
    for node in 0..side * side {
        let (left, up) = (node % side > 0, node >= side);
        if left {
            row!(folder, "edge", node, node - 1);
        }
        if up {
            row!(folder, "edge", node, node - side);
        }
        if left && up {
            let (from, to) = if random.chance(90) { (node, node - side - 1) } else { (node - 1, node - side) };
            row!(folder, "edge", from, to);
        }
    }
    Ok(())
}

/// A slab of cubes with a few diagonals, which make generations overlap.
pub fn lattice(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, side, layers) = (Random(1), scale.side(52), 6);
    let layer = side * side;
    for node in 0..layers * layer {
        let (left, up, over) = (node % side > 0, node % layer >= side, node >= layer);
        let diagonal = left && up && random.below(1000) < 4;
        for (present, step) in [(left, 1), (up, side), (over, layer), (diagonal, side + 1)] {
            if present {
                row!(folder, "edge", node, node - step);
            }
        }
    }
    Ok(())
}

/// A grid of one-way streets with gaps, so that paths are long and most crossings reach few others.
pub fn road(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, side) = (Random(1), scale.side(420));
    for node in 0..side * side {
        for (inside, step) in [(node % side + 1 < side, 1), (node / side + 1 < side, side)] {
            if random.chance(62) && inside {
                row!(folder, "edge", node, node + step);
            }
        }
    }
    Ok(())
}

/// Hosts of which some know several others at random, and the rest know none. It has one giant cycle of cycles.
pub fn p2p(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, hosts) = (Random(1), scale.count(10_500));
    for host in 0..hosts {
        let known = if random.chance(42) { 5 + random.below(9) } else { 0 };
        for _ in 0..known {
            row!(folder, "edge", host, random.below(hosts));
        }
    }
    Ok(())
}

/// Votes for a few candidates by voters of very unequal zeal. The graph is dense, so a join finds each pair many times.
pub fn vote(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, users) = (Random(1), scale.count(7_000));
    for _ in 0..scale.count(100_000) {
        // Every third user stands for election.
        row!(folder, "edge", random.popular(users, 2), 3 * random.popular(users / 3, 2));
    }
    Ok(())
}

/// Rings of 200 nodes with chords. They keep the closure small enough to derive by doubling, which is cubic in a ring.
pub fn ring(folder: &mut Folder, scale: Scale) -> Result<()> {
    const RING: u64 = 200;
    let (mut random, nodes) = (Random(1), scale.count(40_000).next_multiple_of(RING));
    let bits = nodes.ilog2() + 1;
    for node in 0..nodes {
        let first = node - node % RING;
        row!(folder, "edge", shuffle(node, bits), shuffle(first + (node + 1) % RING, bits));
        if random.chance(20) {
            row!(folder, "edge", shuffle(node, bits), shuffle(first + random.below(RING), bits));
        }
    }
    Ok(())
}
