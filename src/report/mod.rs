//! Records as people and their tools read them.

mod csv;
pub mod html;
pub mod reasons;
mod terminal;

use std::io::Write;

use anyhow::Result;

pub use csv::Csv;
pub use terminal::{Transcript, inert};

use crate::event::Record;

pub trait Report {
    fn write(&mut self, record: &Record) -> Result<()>;

    /// Shows what was written so far, where the format allows it.
    fn flush(&mut self) -> Result<()>;

    /// Called once, after the last record.
    fn finish(&mut self) -> Result<()> {
        self.flush()
    }
}

pub struct JsonLines<W>(pub W);

impl<W: Write> Report for JsonLines<W> {
    fn write(&mut self, record: &Record) -> Result<()> {
        serde_json::to_writer(&mut self.0, record)?;
        Ok(self.0.write_all(b"\n")?)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}
