//! The operations on times, which are seconds since 1970 in UTC.
//!
//! The calendar is that of chrono, which reaches the year 262142. That of jiff ends with the year 9999.

use std::error::Error;
use std::fmt::Write;

use chrono::format::{self, Fixed, Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};
use draupnir_cursors::Word;
use draupnir_cursors::word::{from_number, to_number};
use draupnir_ir::scalar::quote;
use draupnir_ir::{Builtin, WordSize};

use super::halt::{Served, fail};
use super::values::Values;
use crate::scalar::Arithmetic;

/// The most bytes that each byte of a format gives.
const GROWTH: usize = 20;

pub(super) fn on_date(values: &mut Values, builtin: Builtin, operands: &[Word]) -> Served {
    let number = |at: usize| to_number(operands[at]);
    let time = || {
        DateTime::from_timestamp(number(0), 0)
            .map_or_else(|| fail(format!("{} is outside the calendar", number(0))), Ok)
    };
    let value = match builtin {
        Builtin::Date => {
            let [month, day] = [1, 2].map(|at| u32::try_from(number(at)).ok());
            let date = || NaiveDate::from_ymd_opt(number(0).try_into().ok()?, month?, day?);
            let Some(date) = date() else {
                return fail(format!("there is no date {}-{}-{}", number(0), number(1), number(2)));
            };
            date.and_time(NaiveTime::MIN).and_utc().timestamp()
        }
        Builtin::ParseDate => {
            let text = values.text(operands[0])?;
            let form = values.text(operands[1])?;
            let is_checked = values.arithmetic == Arithmetic::Checked;
            let time = parse(&String::from_utf8_lossy(&text), &String::from_utf8_lossy(&form), is_checked);
            time.or_else(|cause| {
                fail(format!("cannot read {} as a date of the form {}: {cause}", quote(&text), quote(&form)))
            })?
        }
        Builtin::FormatDate => {
            let form = values.text(operands[1])?;
            let mut text = String::new();
            values.heap.afford(GROWTH * form.len())?;
            return match write!(text, "{}", time()?.format(&String::from_utf8_lossy(&form))) {
                Ok(()) => values.new_text(text.as_bytes()),
                Err(_) => fail(format!("{} is not a format of `strftime`", quote(&form))),
            };
        }
        Builtin::Year => time()?.year().into(),
        Builtin::Month => time()?.month().into(),
        Builtin::Day => time()?.day().into(),
        Builtin::Hour => time()?.hour().into(),
        Builtin::Minute => time()?.minute().into(),
        Builtin::Second => time()?.second().into(),
        _ => time()?.weekday().number_from_monday().into(),
    };
    if values.arithmetic.word_size() == WordSize::Bits32 && i32::try_from(value).is_err() {
        return fail("this time does not fit in 32 bits");
    }
    Ok(from_number(value))
}

/// The names of zones that mean the same everywhere and all year. `CST` and `IST` each stand for three.
const UTC_NAMES: [&str; 4] = ["UTC", "UT", "GMT", "Z"];

/// The parts that a format leaves out are the first day of the month or year, midnight, and UTC. A zone that has no fixed
/// offset is an error if the program `is_checked`, and else counts as UTC.
fn parse(text: &str, form: &str, is_checked: bool) -> Result<i64, Box<dyn Error>> {
    // Unlike `%z`, this also takes `+00`, as PostgreSQL and DuckDB write it, and `Z`.
    let any_offset = || StrftimeItems::new("%#z");
    let mut parsed = Parsed::new();
    let mut rest = text;
    let mut zone = None;
    for item in StrftimeItems::new(form) {
        rest = match item {
            Item::Fixed(Fixed::TimezoneOffset | Fixed::TimezoneOffsetColon) => {
                format::parse_and_remainder(&mut parsed, rest, any_offset())?
            }
            Item::Fixed(Fixed::TimezoneName) => {
                let is_part = |it: char| it.is_alphanumeric() || "+-:/_".contains(it);
                let (name, rest) = rest.split_at(rest.find(|it| !is_part(it)).unwrap_or(rest.len()));
                zone = Some(name);
                rest
            }
            other => format::parse_and_remainder(&mut parsed, rest, [other].iter())?,
        };
    }
    format::parse(&mut parsed, rest, std::iter::empty::<Item>())?;
    if let Some(name) = zone.filter(|_| parsed.offset().is_none())
        && !UTC_NAMES.iter().any(|utc| utc.eq_ignore_ascii_case(name))
    {
        let unknown =
            |_| format!("the zone {} has no fixed offset; write it as one, such as -05:00", quote(name.as_bytes()));
        format::parse(&mut parsed, name, any_offset())
            .or_else(|it| if is_checked { Err(unknown(it)) } else { Ok(()) })?;
    }
    if parsed.timestamp().is_none() {
        // Each of these is refused if the text has said otherwise.
        if parsed.to_naive_date().is_err() {
            _ = parsed.set_month(1);
            _ = parsed.set_day(1);
        }
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0)?;
        }
        _ = parsed.set_minute(0);
    }
    _ = parsed.set_offset(0);
    Ok(parsed.to_datetime()?.timestamp())
}
