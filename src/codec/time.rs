//! The usual ways to write a time.

use itertools::iproduct;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

/// Forms that can be read one way only, besides ISO 8601 and RFC 2822. Any date may go with any clock.
const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
const CLOCKS: [&str; 8] =
    ["", " %H:%M", " %T%.f", " %T%.f UTC", " %T%.f %z", " %T%.f %:z", " %I:%M %p", " %I:%M:%S %p"];
const TWITTER: &str = "%a %b %d %T %z %Y";

/// A time with no zone is taken as UTC. `format` is the user's own, in `strptime`'s notation.
pub fn parse_time(text: &str, format: Option<&str>) -> Option<Timestamp> {
    let text = text.trim();
    (format.and_then(|format| formatted(text, format)))
        .or_else(|| compact(text))
        .or_else(|| since_epoch(text))
        .or_else(|| text.parse().ok())
        .or_else(|| Offset::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
        .or_else(|| rfc2822::DateTimeParser::new().parse_timestamp(text).ok())
        .or_else(|| formatted(text, TWITTER))
        .or_else(|| {
            let mut times =
                iproduct!(DATES, CLOCKS).filter_map(|(date, clock)| formatted(text, &format!("{date}{clock}")));
            // `%Y` also takes the 10 of 10/11/12.
            times.find(|time| time.as_second() >= 0)
        })
}

fn formatted(text: &str, format: &str) -> Option<Timestamp> {
    let time = strtime::parse(format, text).ok()?;
    time.to_timestamp().or_else(|_| Offset::UTC.to_timestamp(time.to_datetime()?)).ok()
}

/// ISO 8601 without separators. As a count since 1970 it would lie in 1970 or after 2500.
fn compact(text: &str) -> Option<Timestamp> {
    let format = match text.len() {
        8 => "%Y%m%d",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    formatted(text, format).filter(|_| text.starts_with("19") || text.starts_with("20"))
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

#[test]
fn the_usual_forms_are_read_and_ambiguous_ones_are_not() {
    let forms = [
        "2027-01-31T10:30:00Z",
        "2027-01-31T11:30:00+01:00",
        "2027-01-31 10:30",
        "2027-01-31 11:30:00 +0100",
        "2027-01-31 10:30:00 UTC",
        "31.01.2027 10:30",
        "Jan 31, 2027 10:30 AM",
        "Sun, 31 Jan 2027 10:30:00 GMT",
        "Sun Jan 31 10:30:00 +0000 2027",
        "20270131103000",
        "1801391400",
        "1801391400.0",
        "1.8013914e9",
        "1801391400000",
        "1801391400000000",
        "1801391400000000000",
    ];
    let expected = Timestamp::from_second(1_801_391_400).ok();
    for form in forms {
        assert_eq!(parse_time(form, None), expected, "{form}");
    }
    assert_eq!(parse_time("31/01/2027 10:30", Some("%d/%m/%Y %H:%M")), expected);
    assert_eq!(parse_time("1801391400.25", None).unwrap().subsec_millisecond(), 250);
    for form in ["01/02/2027", "10/11/12", "10.11.12", "yesterday", "1e400", "12.ab"] {
        assert_eq!(parse_time(form, None), None, "{form}");
    }
}
