//! Dates, by counting off years and months. It knows no formats.

use super::super::{Result, Stop};
use super::Datum;

const DAY: i64 = 86_400;

/// The years that it counts through.
const YEARS: std::ops::Range<i64> = 1600..2400;

pub fn apply(name: &str, operands: &[Datum]) -> Result<Datum> {
    let (time, unknown) =
        (operands[0].integer(), || Stop::Invalid(format!("the reference does not know {name}{operands:?}")));
    let date = || {
        let year = YEARS.take_while(|&year| start(year, 1) <= time).last().filter(|_| time < start(YEARS.end, 1))?;
        Some((year, (1..=12).rfind(|&month| start(year, month) <= time)?))
    };
    Ok(Datum::number(match (name, operands) {
        ("date", [_, month, day]) if YEARS.contains(&time) => match (time, month.integer(), day.integer()) {
            (year, month @ 1..=12, day) if (1..=days(year, month)).contains(&day) => {
                start(year, month) + (day - 1) * DAY
            }
            _ => return Err(Stop::Failed("there is no such date".into())),
        },
        ("year", _) => date().ok_or_else(unknown)?.0,
        ("month", _) => date().ok_or_else(unknown)?.1,
        ("day", _) => date().map(|(year, month)| (time - start(year, month)) / DAY + 1).ok_or_else(unknown)?,
        ("hour", _) => time.rem_euclid(DAY) / 3600,
        ("minute", _) => time.rem_euclid(3600) / 60,
        ("second", _) => time.rem_euclid(60),
        // 1970 began on a Thursday.
        ("weekday", _) => (time.div_euclid(DAY) + 3).rem_euclid(7) + 1,
        _ => return Err(unknown()),
    }))
}

fn leap_days_before(year: i64) -> i64 {
    (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400
}

fn days(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + leap_days_before(year + 1) - leap_days_before(year),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The first second of a month.
fn start(year: i64, month: i64) -> i64 {
    let whole_years = (year - 1970) * 365 + leap_days_before(year) - leap_days_before(1970);
    (whole_years + (1..month).map(|month| days(year, month)).sum::<i64>()) * DAY
}
