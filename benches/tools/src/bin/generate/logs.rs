//! Long logs, whose rows mean something only in the order of their times. No two rows have the same time.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::{Random, shuffle};
use crate::scale::Scale;

const ROWS: u64 = 50_000_000;

/// The values of a thousand sensors, in no order.
pub fn readings(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, rows, sensors) = (Random(1), scale.count(ROWS), 1000);
    let bits = rows.ilog2() + 1;
    for id in 0..rows {
        row!(folder, "reading", random.below(sensors), shuffle(id, bits), random.below(1000));
    }
    for sensor in 0..sensors {
        row!(folder, "sensor", sensor);
    }
    Ok(())
}

/// The clicks in a shop as they arrive, about a hundred for each user.
pub fn clicks(folder: &mut Folder, scale: Scale) -> Result<()> {
    let (mut random, users) = (Random(1), scale.count(ROWS / 100));
    for time in 0..scale.count(ROWS) {
        let user = random.below(users);
        match random.below(100) {
            0..10 => row!(folder, "click", user, "start", time),
            10..15 => row!(folder, "click", user, "buy", time),
            _ => row!(folder, "click", user, format_args!("item{}", random.popular(1000, 2)), time),
        }
    }
    for user in 0..users {
        row!(folder, "user", user);
    }
    Ok(())
}
