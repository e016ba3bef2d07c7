//! JSON Lines, arrays of objects, and objects that are spread over lines.

use std::io;

use anyhow::Result;

use super::{Line, Record, Sink};
use crate::codec::json::Nesting;
use crate::codec::{BadRecord, MAX_RECORD_BYTES, Reason};

pub fn opens_json(line: &Line) -> bool {
    line.content().starts_with(b"{") || opens_array(line)
}

/// A transcript's line may open with a time in brackets.
fn opens_array(line: &Line) -> bool {
    let inside = line.content().strip_prefix(b"[");
    inside.is_some_and(|inside| matches!(inside.trim_ascii_start().first(), None | Some(b'{' | b']')))
}

pub fn read(mut lines: impl Iterator<Item = io::Result<Line>>, sink: Sink) -> Result<()> {
    let mut seen_json = false;
    while let Some(line) = lines.next().transpose()? {
        if !seen_json && (opens_array(&line) || line.content() == b"{") {
            return read_by_brackets([Ok(line)].into_iter().chain(lines), sink);
        }
        seen_json |= opens_json(&line);
        if !line.continues && !line.content().is_empty() {
            let json = if line.is_too_long() { Err(BadRecord::too_large()) } else { Ok(line.content()) };
            sink(Record::at_line(line.number, json))?;
        }
    }
    Ok(())
}

/// Each item of an outermost array is a record, and so is each value outside one.
fn read_by_brackets(lines: impl Iterator<Item = io::Result<Line>>, sink: Sink) -> Result<()> {
    let (mut nesting, mut in_array) = (Nesting::default(), false);
    let (mut item, mut start) = (Vec::new(), 0);
    for line in lines {
        let line = line?;
        for &byte in &line.bytes {
            let outside = nesting.depth == 0 && !nesting.in_string;
            let ends = match byte {
                b'[' if outside && !in_array && item.is_empty() => {
                    in_array = true;
                    false
                }
                b']' if outside && in_array => {
                    in_array = false;
                    true
                }
                b',' | b'\n' | b'\r' if outside => true,
                // No string holds a raw line end, so the item was cut short there.
                b'\n' if nesting.in_string => {
                    nesting = Nesting::default();
                    in_array &= !opens_array(&line);
                    true
                }
                _ if item.is_empty() && byte.is_ascii_whitespace() => false,
                _ => {
                    start = if item.is_empty() { line.number } else { start };
                    // One byte past the limit is enough to have it refused.
                    item.extend((item.len() <= MAX_RECORD_BYTES).then_some(byte));
                    nesting.read(byte);
                    !outside && nesting.depth == 0 && !nesting.in_string
                }
            };
            if ends && !item.is_empty() {
                sink(Record::at_line(start, Ok(&item)))?;
                item.clear();
            }
        }
    }
    if in_array || !item.is_empty() {
        let why = "the input ends before the JSON does; was it cut short, or is a bracket or a quote missing?";
        sink(Record::at_line(start.max(1), Err(Reason::Malformed.because(why))))?;
    }
    Ok(())
}
