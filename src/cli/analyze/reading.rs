//! The first stage of `analyze`: a file in, changes out, and bad records reported.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Sender;

use crate::cli::options::InputOptions;
use crate::codec::file::{self, Source};
use crate::codec::{DecodeError, Decoder, Framing, Input};
use crate::dialogue::Change;

pub struct Reading {
    input: Box<dyn Read + Send>,
    /// `None` for standard input.
    path: Option<PathBuf>,
    format: file::Format,
    mapped: bool,
    decoder: Decoder,
}

impl Reading {
    pub fn open(path: PathBuf, options: &InputOptions) -> Result<Self> {
        let rules = options.rules()?;
        let path = Some(path).filter(|path| path != "-");
        let input: Box<dyn Read + Send> = match &path {
            Some(path) => Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?),
            None => Box::new(io::stdin()),
        };
        if path.is_none() && io::stdin().is_terminal() {
            tracing::info!("reading turns from the terminal; end with Ctrl-D, or name a file");
        }
        let mapped = rules.mapping.is_some();
        Ok(Self { input, path, format: options.input_format, mapped, decoder: Decoder::new(Framing::Json, rules) })
    }

    /// Fails if any record was bad, but only after it has sent the rest.
    pub fn send_to(mut self, changes: &Sender<Change>) -> Result<()> {
        let (mut records, mut bad, mut sent) = (0u64, 0u64, 0u64);
        let source = Source { format: self.format, path: self.path.as_deref(), mapped: self.mapped };
        file::read(BufReader::new(self.input), &source, &mut |file::Record { place, json }| {
            records += 1;
            let decode = |value| self.decoder.decode(Input { value, origin: &place, ..Input::default() });
            match json.map_err(DecodeError::from).and_then(decode) {
                Ok(decoded) => {
                    sent += decoded.len() as u64;
                    for change in decoded {
                        changes.send(change)?;
                    }
                }
                Err(error) => {
                    bad += 1;
                    tracing::error!("{place}: {error}");
                }
            }
            Ok(())
        })
        .with_context(|| {
            format!("cannot read {}", source.path.map_or("the input".into(), |path| path.to_string_lossy()))
        })?;
        ensure!(bad == 0, "{bad} of {records} records could not be read");
        if sent == 0 {
            tracing::warn!("found no turn in {records} records");
        }
        Ok(())
    }
}
