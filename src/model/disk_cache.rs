//! Keeps what the encoder made of recent texts in a file, for when so many dialogues are live that memory cannot.
//!
//! The file is a ring, so the newest entries overwrite the oldest. An entry can therefore outlast its dialogue. It is
//! encrypted under a key that is made from its own text, so once the text is gone, nothing can read it.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use chacha20poly1305::aead::{Aead, Generate};
use chacha20poly1305::{ChaCha20Poly1305, Key, KeyInit, Nonce};
use sha2::{Digest, Sha256};

/// An entry takes at least this much of the file, which bounds the index in memory.
const LEAST_ENTRY_BYTES: u64 = 2048;
/// The dialogues themselves are on the same disk, so the cache takes at most one part in this many of its free space.
const FREE_SPACE_PARTS: u64 = 4;
/// Overwritten entries leave the index this many times in each round of the file.
const SWEEPS: u64 = 8;

pub struct DiskCache {
    /// It has no name, so it is gone however the process ends.
    file: File,
    capacity: u64,
    /// It is random, so that a key cannot be found from the disk alone by guessing the text.
    salt: Key,
    /// Positions count on from one round of the file to the next, so none is used twice.
    entries: HashMap<u64, Range<u64>>,
    end: u64,
}

impl DiskCache {
    pub fn open(folder: &Path, most_bytes: u64) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        let disk = rustix::fs::fstatvfs(&file)?;
        let capacity = most_bytes.min(disk.f_bavail * disk.f_frsize / FREE_SPACE_PARTS).max(LEAST_ENTRY_BYTES);
        Ok(Self { file, capacity, salt: Key::generate(), entries: HashMap::new(), end: 0 })
    }

    /// An entry that is overwritten, damaged or unreadable fails to decrypt, and so is simply missing.
    pub(super) fn get(&self, text: &str) -> Option<Vec<u8>> {
        let Range { start, end } = *self.entries.get(&self.name(text))?;
        let mut sealed = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut sealed, start % self.capacity).ok()?;
        self.cipher(text).decrypt(&nonce(start), &*sealed).ok()
    }

    /// What cannot be written is left out, since the text can always be encoded again.
    pub(super) fn insert(&mut self, text: &str, value: &[u8]) {
        let size = (value.len() + size_of::<chacha20poly1305::Tag>()) as u64;
        if size > self.capacity {
            return;
        }
        let fits = self.end % self.capacity + size <= self.capacity;
        let start = if fits { self.end } else { self.end.next_multiple_of(self.capacity) };
        self.advance_to(start + size.max(LEAST_ENTRY_BYTES));
        if let Ok(sealed) = self.cipher(text).encrypt(&nonce(start), value)
            && self.file.write_all_at(&sealed, start % self.capacity).is_ok()
        {
            self.entries.insert(self.name(text), start..start + size);
        }
    }

    pub(super) fn remove(&mut self, text: &str) {
        self.entries.remove(&self.name(text));
    }

    fn advance_to(&mut self, end: u64) {
        let sweep = |position| position / (self.capacity / SWEEPS);
        if sweep(end) > sweep(self.end) {
            self.entries.retain(|_, entry| entry.start + self.capacity >= end);
        }
        self.end = end;
    }

    fn name(&self, text: &str) -> u64 {
        let hash = self.hash("name", text);
        u64::from_le_bytes(std::array::from_fn(|at| hash[at]))
    }

    fn cipher(&self, text: &str) -> ChaCha20Poly1305 {
        ChaCha20Poly1305::new(&self.hash("key", text))
    }

    fn hash(&self, purpose: &str, text: &str) -> Key {
        Sha256::new().chain_update(self.salt).chain_update(purpose).chain_update(text).finalize()
    }
}

fn nonce(position: u64) -> Nonce {
    let bytes = u128::from(position).to_le_bytes();
    Nonce::from_fn(|at| bytes[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: u64 = 64 << 10;

    fn cache() -> DiskCache {
        DiskCache::open(&std::env::temp_dir(), CAPACITY).unwrap()
    }

    #[test]
    fn it_keeps_the_newest_entries_within_its_size_and_never_gives_a_wrong_one() {
        let (mut cache, mut chance, mut values) = (cache(), fastrand::Rng::with_seed(1), Vec::new());
        for number in 0..200_usize {
            let size = if number % 50 == 0 { 2 * CAPACITY as usize } else { chance.usize(..6000) };
            values.push(vec![number as u8; size]);
            cache.insert(&number.to_string(), &values[number]);
            for earlier in (0..4).map(|_| chance.usize(number.saturating_sub(30)..=number)) {
                match cache.get(&earlier.to_string()) {
                    Some(found) => assert_eq!(found, values[earlier]),
                    None => assert!(number - earlier > 8 || earlier % 50 == 0, "{earlier} is missing at {number}"),
                }
            }
        }
        assert!(cache.file.metadata().unwrap().len() <= CAPACITY);
        assert!(cache.entries.len() as u64 <= CAPACITY / LEAST_ENTRY_BYTES * (SWEEPS + 1) / SWEEPS);
    }

    #[test]
    fn an_entry_is_unreadable_without_its_text_and_missing_once_damaged_or_removed() {
        let (mut cache, value) = (cache(), [7; 100]);
        ["damaged", "removed", "kept"].iter().for_each(|text| cache.insert(text, &value));
        let stored = io::Read::bytes(io::BufReader::new(&cache.file)).map(Result::unwrap).collect::<Vec<_>>();
        assert!(stored.len() > 300 && !stored.windows(8).any(|bytes| bytes == &value[..8]));

        cache.entries.insert(cache.name("other"), cache.entries[&cache.name("kept")].clone());
        cache.file.write_all_at(&[!stored[5]], 5).unwrap();
        cache.remove("removed");
        let found = ["other", "damaged", "removed", "kept"].map(|text| cache.get(text));
        assert_eq!(found, [None, None, None, Some(value.into())]);
    }
}
