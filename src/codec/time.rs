//! The usual ways to write a time.

use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

/// Forms that can be read one way only, besides ISO 8601 and RFC 2822.
const FORMATS: [&str; 6] = [
    "%a %b %d %H:%M:%S %z %Y",
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
    "%Y-%m-%d %H:%M:%S%.f UTC",
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M",
];

/// A time with no zone is taken as UTC. `format` is the user's own, in `strptime`'s notation.
pub fn parse_time(text: &str, format: Option<&str>) -> Option<Timestamp> {
    let text = text.trim();
    (format.and_then(|format| formatted(text, format)))
        .or_else(|| since_epoch(text))
        .or_else(|| text.parse().ok())
        .or_else(|| Offset::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
        .or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
        .or_else(|| FORMATS.iter().find_map(|format| formatted(text, format)))
}

fn formatted(text: &str, format: &str) -> Option<Timestamp> {
    let time = strtime::parse(format, text).ok()?;
    time.to_timestamp().or_else(|_| Offset::UTC.to_timestamp(time.to_datetime()?)).ok()
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by size: right from 1974 to 5138.
fn since_epoch(text: &str) -> Option<Timestamp> {
    let plain = text.contains(['e', 'E']).then(|| text.parse::<f64>().ok()).flatten().map(|float| float.to_string());
    let text = plain.as_deref().unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let decimals = match whole.parse::<u64>().ok()? {
        ..100_000_000_000 => 9,
        100_000_000_000..100_000_000_000_000 => 6,
        100_000_000_000_000..100_000_000_000_000_000 => 3,
        _ => 0,
    };
    let nanoseconds = format!("{whole}{fraction:0<decimals$.decimals$}").parse().ok()?;
    Timestamp::from_nanosecond(nanoseconds).ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))
}
