//! What holds for any JSON that is read.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{BadRecord, Reason};

static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})").expect("it is fixed")
});

/// Half an emoji, as JavaScript leaves when it cuts a text, becomes one U+FFFD.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, BadRecord> {
    let text = utf8(bytes)?.trim_start_matches('\u{feff}');
    Ok(SURROGATES.replace_all(text, |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned()))
}

pub fn utf8(bytes: &[u8]) -> Result<&str, BadRecord> {
    str::from_utf8(bytes).map_err(|error| {
        Reason::Malformed.because(format!("byte {} is not UTF-8; save the input as UTF-8", error.valid_up_to() + 1))
    })
}

/// Only for errors of syntax, whose messages give a position and no value.
pub fn malformed(error: serde_json::Error) -> BadRecord {
    Reason::Malformed.because(format!("it is not valid JSON: {error}").replace("at line 1 column", "at column"))
}

/// Follows brackets and strings a byte at a time, in constant memory.
#[derive(Default)]
pub struct Nesting {
    pub depth: usize,
    pub in_string: bool,
    escaped: bool,
}

impl Nesting {
    pub fn read(&mut self, byte: u8) {
        match (self.in_string, byte) {
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => self.depth += 1,
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}
