//! The graphs that a compiler would extract from a C program: functions of a few values each, and calls between them.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::Random;
use crate::scale::Scale;

/// The values of one function. The first is its parameter and the last its result.
const VALUES: u64 = 16;

/// Assignments and dereferences. Functions fall into modules, and those of a module pass around one context.
pub fn alias(folder: &mut Folder, scale: Scale) -> Result<()> {
    const MODULE: u64 = 200;
    let (mut random, functions) = (Random(1), scale.count(2_400));
    for function in 0..functions {
        let (first, rank) = (function * VALUES, function % MODULE);
        if rank > 0 && random.chance(90) {
            let caller = function - rank + random.popular(rank, 2);
            row!(folder, "assign", caller * VALUES + random.popular(VALUES, 3), first);
        }
        for value in 1..VALUES {
            let (from, to) = (first + random.below(value), first + value);
            match random.below(100) {
                0..25 => row!(folder, "dereference", from, to),
                25..85 => row!(folder, "assign", from, to),
                85..88 => row!(folder, "assign", to, from),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Assignments, and calls and returns that are labelled with their site. Low functions are a library that many call.
pub fn valueflow(folder: &mut Folder, scale: Scale) -> Result<()> {
    const MODULE: u64 = 375;
    let (mut random, functions, mut site) = (Random(1), scale.count(3_000), 0);
    for function in 0..functions {
        let (first, rank) = (function * VALUES, function % MODULE);
        for value in 1..VALUES {
            let (from, to) = (first + value - 1 - random.popular(value, 3), first + value);
            if rank > 0 && random.chance(12) {
                let callee = (function - rank + random.popular(rank, 2)) * VALUES;
                row!(folder, "call", from, callee, site);
                row!(folder, "ret", callee + VALUES - 1, to, site);
                site += 1;
            } else {
                row!(folder, "assign", from, to);
            }
            if random.chance(25) {
                row!(folder, "assign", first + random.below(value), to);
            }
        }
        // Flows through global variables, which no call has to match.
        for _ in 0..4 {
            if rank > 0 {
                let reader = function - 1 - random.below(rank.min(12));
                row!(folder, "assign", first + random.below(VALUES), reader * VALUES + random.below(VALUES));
            }
        }
    }
    Ok(())
}
