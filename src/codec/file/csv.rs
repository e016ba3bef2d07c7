//! Rows under a header, split by commas, semicolons, tabs or bars.

use std::io;

use anyhow::{Result, bail};
use csv_core::{ReadRecordResult, ReaderBuilder};
use itertools::Itertools;
use serde_json::Value;

use super::columns::{self, Columns};
use super::{Line, OPENING_LINES, Record, Sink};
use crate::codec::{BadRecord, MAX_RECORD_BYTES, Reason, json};

const MAX_COLUMNS: usize = 4096;
const MAX_HEADER_BYTES: usize = 64 * 1024;

/// How many columns the line names, if it is a header.
pub fn header_width(line: &Line, mapped: bool) -> Option<usize> {
    header(line, mapped).map(|(_, names)| names.len())
}

pub fn read(mut lines: impl Iterator<Item = io::Result<Line>>, mapped: bool, sink: Sink) -> Result<()> {
    let opening = lines.by_ref().take(OPENING_LINES);
    let Some((delimiter, names)) = opening.process_results(|mut lines| lines.find_map(|line| header(&line, mapped)))?
    else {
        bail!("no header names a column of text ({}); rename the column, or give a --mapping", columns::text_names());
    };
    let columns = (!mapped).then(|| Columns::find(&names));
    let to_json = |cells: Vec<&str>| match &columns {
        _ if cells.iter().all(|cell| cell.trim().is_empty()) || cells == names => Ok(None),
        _ if cells.iter().skip(names.len()).any(|cell| !cell.trim().is_empty()) => {
            Err(Reason::Malformed.because(format!(
                "it has {} cells under a header of {}; quote a text that holds the separator",
                cells.len(),
                names.len()
            )))
        }
        Some(columns) => columns.turn(&cells),
        None => Ok(Some(Value::from_iter(names.iter().cloned().zip(cells)))),
    };
    let (mut row, mut start) = (Row::new(delimiter, MAX_RECORD_BYTES), None);
    for line in lines.chain([Ok(Line { number: 0, bytes: b"\n".into(), continues: false })]) {
        let line = line?;
        if start.is_none() && line.content().is_empty() {
            continue;
        }
        let number = *start.get_or_insert(line.number);
        if number != line.number && !line.continues && closes_mid_cell(&line.bytes, delimiter) {
            // The quote was a stray one, and has swallowed the rows since.
            let why = format!("a quote is left open, so the rows up to line {} cannot be told apart", line.number);
            sink(Record::at_line(number, Err(Reason::Malformed.because(why))))?;
            (row, start) = (Row::new(delimiter, MAX_RECORD_BYTES), None);
            continue;
        }
        match row.read(&line.bytes) {
            ReadRecordResult::InputEmpty => continue,
            ReadRecordResult::Record => start = None,
            _ => bail!(
                "line {number}: the row is over {MAX_RECORD_BYTES} bytes or {MAX_COLUMNS} cells; is a quote left open?"
            ),
        }
        if let Some(json) = row.take().and_then(to_json).transpose() {
            let json = json.map(|json| json.to_string());
            sink(Record::at_line(number, json.as_ref().map(String::as_bytes).map_err(Clone::clone)))?;
        }
    }
    let open = |number| Record::at_line(number, Err(Reason::Malformed.because("a quote is opened and never closed")));
    start.map_or(Ok(()), |number| sink(open(number)))
}

/// Whether a line that starts inside quotes closes them anywhere but at the end of a cell.
fn closes_mid_cell(line: &[u8], delimiter: u8) -> bool {
    let mut runs = line.chunk_by(|a, b| a == b).skip_while(|run| run[0] != b'"' || run.len() % 2 == 0);
    runs.nth(1).is_some_and(|after| ![delimiter, b'\r', b'\n'].contains(&after[0]))
}

/// The separator and the names. A mapping may read any columns, so for one any line of several cells will do.
fn header(line: &Line, mapped: bool) -> Option<(u8, Vec<String>)> {
    if line.bytes.len() > MAX_HEADER_BYTES {
        return None;
    }
    let bytes = [String::from_utf8_lossy(&line.bytes).as_bytes(), b"\n"].concat();
    let split = |delimiter| {
        let mut row = Row::new(delimiter, bytes.len());
        (row.read(&bytes) == ReadRecordResult::Record).then_some(())?;
        Some((delimiter, row.take().ok()?.into_iter().map(|name| name.trim().to_owned()).collect_vec()))
    };
    // In a title such as "Export of chats, message, and more" one known word is chance.
    let is_prose = |names: &[String]| {
        names.iter().any(|name| name.split_whitespace().count() > 2) && bytes.windows(2).any(|pair| pair == b", ")
    };
    let fits = |names: &[String]| {
        columns::known(names) > usize::from(is_prose(names))
            || mapped && names.iter().filter(|name| !name.is_empty()).count() > 1
    };
    b"|\t;,".iter().copied().filter_map(split).filter(|(_, names)| fits(names)).max_by_key(|(_, names)| names.len())
}

/// A row that is fed a line at a time, so that it has a true line number and a bounded size.
struct Row {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    bytes_used: usize,
    ends_used: usize,
}

impl Row {
    fn new(delimiter: u8, capacity: usize) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self { parser, bytes: vec![0; capacity], ends: vec![0; MAX_COLUMNS], bytes_used: 0, ends_used: 0 }
    }

    fn read(&mut self, line: &[u8]) -> ReadRecordResult {
        let (result, _, bytes, ends) =
            self.parser.read_record(line, &mut self.bytes[self.bytes_used..], &mut self.ends[self.ends_used..]);
        self.bytes_used += bytes;
        self.ends_used += ends;
        result
    }

    fn take(&mut self) -> Result<Vec<&str>, BadRecord> {
        self.bytes_used = 0;
        let ends = &self.ends[..std::mem::take(&mut self.ends_used)];
        [&0].into_iter().chain(ends).tuple_windows().map(|(&start, &end)| json::utf8(&self.bytes[start..end])).collect()
    }
}
