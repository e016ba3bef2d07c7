//! Bytes to changes, and records to bytes.

mod error;
mod time;
mod turn;

use anyhow::Result;
use jiff::Timestamp;

pub use error::{BadRecord, DecodeError, Reason};
pub use time::parse_time;

use crate::dialogue::Change;
use crate::event::Record;

pub const MAX_RECORD_BYTES: usize = 1 << 20;

/// A record as it was read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Input<'a> {
    pub value: &'a [u8],
    pub key: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
    /// The Kafka timestamp.
    pub received: Option<Timestamp>,
    /// Where it was read, as in `chats/3/1041`. It differs between records and is the same on any replay.
    pub origin: &'a str,
}

#[derive(Default)]
pub struct Decoder {}

impl Decoder {
    /// The changes that a record asks for: all of them, or an error.
    pub fn decode(&mut self, input: Input) -> Result<Vec<Change>, DecodeError> {
        if input.value.len() > MAX_RECORD_BYTES {
            return Err(Reason::TooLarge.because(format!("the record is over {MAX_RECORD_BYTES} bytes")).into());
        }
        let change = turn::read(input.value, None)?;
        Ok(vec![Change { received: input.received, origin: input.origin.to_owned(), ..change }])
    }
}

#[derive(Default)]
pub struct Encoder {}

impl Encoder {
    /// Settles the schema of a topic's records, so that `encode` needs no registry afterwards.
    /// `kind` is `emotions`, `causes`, `alerts` or `summaries`.
    pub fn prepare(&mut self, _kind: &str, _topic: &str) -> Result<()> {
        Ok(())
    }

    pub fn encode(&self, record: &Record, _topic: &str) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(record)?)
    }
}
