//! One dialogue, written as `Name: text`. A turn runs until the next name.

use std::io;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::bytes::{Captures, Regex};
use serde_json::json;

use super::columns::names_a_note;
use super::{Line, Record, Sink};
use crate::codec::turn::role_named;
use crate::codec::{BadRecord, MAX_RECORD_BYTES, json, parse_time};

/// As in `[10:30] Ann Lee (customer): `. A name has up to four words.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^ (?: [\[(]? (?<time> [\d/.,T\ -]* \d:\d\d [\d:.+Z-]* (?:\s?(?i:[ap]m))? ) [\])]? [\s-]+ )?
        \** (?<name> [\w@+\#] [\w@+\#.'’&-]* (?:\ [\w@+\#.'’&-]+){0,3} ) \s* (?: [\[(] (?<note>[^\])]*) [\])] )? \**
        (?: :\**(?:\s+|$) | ：\s* | :(?<glued>\p{L}) )",
    )
    .expect("it is fixed")
});

pub fn opens_turn(line: &Line) -> bool {
    OPENING.is_match(head(line.content()))
}

/// As in `Sam (internal note): ` or `Private note: `.
fn is_private(turn: &Line) -> bool {
    let Some(opening) = OPENING.captures(head(turn.content())) else { return false };
    let part = |name| opening.name(name).map(|part| String::from_utf8_lossy(part.as_bytes()).to_lowercase());
    part("note").is_some_and(|note| names_a_note(&note))
        || part("name").is_some_and(|name| ["internal note", "private note"].contains(&name.as_str()))
}

/// No name lies further in, and a huge line would be slow to search.
fn head(line: &[u8]) -> &[u8] {
    &line[..line.len().min(256)]
}

pub fn read(lines: impl Iterator<Item = io::Result<Line>>, dialogue_id: &str, sink: Sink) -> Result<()> {
    let mut finish = |turn: Line| {
        if is_private(&turn) {
            return Ok(());
        }
        let json = to_json(turn.content(), dialogue_id);
        sink(Record::at_line(turn.number, json.as_deref().map_err(Clone::clone)))
    };
    let (mut current, mut margin, mut titles) = (None::<Line>, None, 0);
    for line in lines {
        let line = line?;
        // A line that is indented further than the first turn goes on with the turn above it.
        if !line.continues && opens_turn(&line) && indent(&line) <= *margin.get_or_insert(indent(&line) + 1) {
            current.replace(line).map(&mut finish).transpose()?;
        } else if let Some(turn) = &mut current {
            turn.bytes.extend(line.bytes.iter().take((MAX_RECORD_BYTES + 1).saturating_sub(turn.bytes.len())));
        } else {
            titles += usize::from(!line.content().is_empty());
        }
    }
    ensure!(current.is_some() || titles == 0, "no line starts with `Name:`; check --input-format");
    if titles > 0 {
        tracing::warn!("left out {titles} line(s) above the first speaker");
    }
    current.map_or(Ok(()), finish)
}

fn indent(line: &Line) -> usize {
    let margin = line.bytes.iter().take_while(|byte| byte.is_ascii_whitespace());
    margin
        .map(|byte| match byte {
            b' ' => 1,
            b'\t' => 4,
            _ => 0,
        })
        .sum()
}

fn to_json(turn: &[u8], dialogue_id: &str) -> Result<Vec<u8>, BadRecord> {
    let whole = json::utf8(turn)?;
    let opening = OPENING.captures(head(turn));
    let part = |name| Some(&whole[opening.as_ref()?.name(name)?.range()]);
    let start = |opening: &Captures| opening.name("glued").map_or(opening.get_match().end(), |glued| glued.start());
    let turn = json!({
        "dialogue_id": dialogue_id,
        "speaker": part("name"),
        "role": part("note").and_then(role_named).or(part("name").and_then(role_named)),
        "timestamp": part("time").and_then(|time| parse_time(time, None)),
        "text": whole[opening.as_ref().map_or(0, start)..].replace("\r\n", "\n").replace('\r', "\n"),
    });
    Ok(turn.to_string().into_bytes())
}
