//! Numbered lines of bounded length, which end in LF, CRLF or CR.

use std::io::{self, BufRead};

use crate::codec::MAX_RECORD_BYTES;

/// A line, or a piece of one that is too long to be a record. No byte of the input is left out.
pub struct Line {
    pub number: usize,
    /// A CR ends a line at once, so the LF of a CRLF opens the next.
    pub bytes: Vec<u8>,
    /// It follows another piece of the same line.
    pub continues: bool,
}

impl Line {
    pub fn content(&self) -> &[u8] {
        self.bytes.trim_ascii()
    }

    pub fn is_too_long(&self) -> bool {
        self.bytes.len() > LONGEST
    }
}

const LONGEST: usize = MAX_RECORD_BYTES + "\r\n".len();

pub struct Lines<R> {
    input: R,
    ended: usize,
    last_byte: u8,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, ended: 0, last_byte: b'\n' }
    }

    fn read(&mut self) -> io::Result<Option<Line>> {
        let is_end = |byte: u8| matches!(byte, b'\n' | b'\r');
        let mut line = Line { number: self.ended + 1, bytes: Vec::new(), continues: !is_end(self.last_byte) };
        while !line.is_too_long() {
            let buffered = self.input.fill_buf()?;
            let owed = usize::from(self.last_byte == b'\r' && buffered.starts_with(b"\n"));
            let end = buffered[owed..].iter().position(|&byte| is_end(byte));
            let taken = end.map_or(buffered.len(), |end| owed + end + 1);
            let Some(&last_byte) = buffered[..taken].last() else { break };
            self.last_byte = last_byte;
            line.bytes.extend(&buffered[..taken]);
            self.input.consume(taken);
            if end.is_some() {
                self.ended += 1;
                break;
            }
        }
        Ok((!line.bytes.is_empty()).then_some(line))
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = io::Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::dialogue::seeded())]

    #[test]
    fn lines_keep_every_byte_and_their_numbers_however_the_input_is_cut(text in "[ab\r\n]{0,30}", buffer in 1..8usize) {
        let lines = Lines::new(io::BufReader::with_capacity(buffer, text.as_bytes()));
        let lines: Vec<_> = lines.map(Result::unwrap).collect();
        assert_eq!(lines.iter().flat_map(|line| line.bytes.clone()).collect::<Vec<_>>(), text.as_bytes());
        let plain = text.replace("\r\n", "\n");
        let expected: Vec<_> = plain.split(['\r', '\n']).collect();
        assert!(lines.iter().all(|line| line.content() == expected[line.number - 1].as_bytes()));
    }
}
