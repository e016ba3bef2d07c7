//! Ordered keys and their values in one SQLite database, with checksums, since SQLite keeps none.
//!
//! Each key's row holds the checksum of its value, which is tested when the value is read. The file also holds a sum
//! over all key rows, which is tested when it is opened. So a key cannot go missing unnoticed, and opening a large
//! file reads only its keys.
//!
//! A transaction is always open. Whatever was written since the last `commit` is undone when the database is dropped,
//! or when it is next opened after a crash.

use std::path::PathBuf;

use rusqlite::{Connection, OptionalExtension, params};

use super::directory::{Lease, create_private};
use super::error::StateError;

type Result<T> = std::result::Result<T, StateError>;

/// A file of another version is dropped and built again from the changelog, so this needs no migration.
const FILE_VERSION: u32 = 3;

/// Values have a table of their own, so that the tree of keys stays small and new values are appended.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS keys (key BLOB PRIMARY KEY, checksum INTEGER, record INTEGER) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, value BLOB);
    CREATE TABLE IF NOT EXISTS totals (id INTEGER PRIMARY KEY, version INTEGER, checksum INTEGER);";

/// Where a store puts what does not fit in its cache.
#[derive(Clone, Debug, Default)]
pub enum Storage {
    /// In memory, compressed. Nothing is written to disk.
    #[default]
    Memory,
    /// In a file with no name, which is gone however the process ends. `None` is the system's temporary folder.
    Temporary(Option<PathBuf>),
    /// In a partition's file, which outlives the process.
    Kept(Lease),
}

impl Storage {
    /// Empties a kept file, which no store may have open.
    pub fn discard(&self) -> Result<()> {
        if let Self::Kept(lease) = self {
            lease.discard()?;
        }
        Ok(())
    }
}

pub(super) struct Database {
    pub(super) connection: Connection,
    /// The sum over all rows of `keys`.
    checksum: i64,
    /// It comes after the connection, so that the file is closed before another owner can lease it.
    _storage: Storage,
}

impl Database {
    pub fn open(storage: Storage, cache_bytes: usize) -> Result<Self> {
        let connection = match &storage {
            Storage::Memory => Connection::open_in_memory()?,
            // SQLite creates this file only once its own cache is full.
            Storage::Temporary(None) => Connection::open("")?,
            Storage::Temporary(Some(folder)) => {
                create_private(folder)?;
                Connection::open(tempfile::NamedTempFile::new_in(folder)?.path())?
            }
            Storage::Kept(lease) => Connection::open(lease.path())?,
        };
        // A journal that is deleted at each commit keeps no old text. Waiting for the disk is needless, since the
        // checksums catch what a power cut leaves behind.
        let journal = if matches!(storage, Storage::Kept(_)) { "DELETE" } else { "OFF" };
        let cache_kib = (cache_bytes >> 10).max(64);
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = {journal}; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
             PRAGMA cell_size_check = ON; PRAGMA cache_size = -{cache_kib}; {SCHEMA} BEGIN;"
        ))?;
        let checksum = verify(&connection)?;
        Ok(Self { connection, checksum, _storage: storage })
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT checksum, value FROM keys LEFT JOIN records ON id = record WHERE key = ?";
        let read = |row: &rusqlite::Row| Ok((row.get::<_, u32>(0)?, row.get::<_, Vec<u8>>(1)?));
        match self.connection.prepare_cached(sql)?.query_row([key], read).optional()? {
            Some((checksum, value)) if checksum != crc32fast::hash(&value) => {
                Err(StateError::Damaged("a value does not match its checksum".into()))
            }
            found => Ok(found.map(|(_, value)| value)),
        }
    }

    /// The least key that starts with `prefix`.
    pub fn first(&self, prefix: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut select = self.connection.prepare_cached("SELECT key FROM keys WHERE key >= ? ORDER BY key LIMIT 1")?;
        let key: Option<Vec<u8>> = select.query_row([prefix], |row| row.get(0)).optional()?;
        Ok(key.filter(|key| key.starts_with(prefix)))
    }

    /// All keys that start with `prefix`, in order.
    pub fn keys(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut select = self.connection.prepare_cached("SELECT key FROM keys WHERE key >= ? ORDER BY key")?;
        let keys = select.query_map([prefix], |row| row.get::<_, Vec<u8>>(0))?;
        Ok(keys
            .take_while(|key| !matches!(key, Ok(key) if !key.starts_with(prefix)))
            .collect::<rusqlite::Result<_>>()?)
    }

    /// The key must be absent. One with no value is found by `first` and `keys` alone.
    pub fn insert(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let record = match value {
            Some(value) => self.connection.prepare_cached("INSERT INTO records (value) VALUES (?)")?.insert([value])?,
            None => 0,
        };
        let checksum = value.map_or(0, crc32fast::hash);
        self.connection.prepare_cached("INSERT INTO keys VALUES (?, ?, ?)")?.execute(params![key, checksum, record])?;
        self.checksum = self.checksum.wrapping_add(row_checksum(key, checksum, record));
        Ok(())
    }

    pub fn remove(&mut self, key: &[u8]) -> Result<()> {
        let mut select = self.connection.prepare_cached("SELECT checksum, record FROM keys WHERE key = ?")?;
        if let Some((checksum, record)) = select.query_row([key], |row| Ok((row.get(0)?, row.get(1)?))).optional()? {
            self.connection.prepare_cached("DELETE FROM keys WHERE key = ?")?.execute([key])?;
            self.connection.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([record])?;
            self.checksum = self.checksum.wrapping_sub(row_checksum(key, checksum, record));
        }
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        self.connection.execute("REPLACE INTO totals VALUES (1, ?, ?)", params![FILE_VERSION, self.checksum])?;
        Ok(self.connection.execute_batch("COMMIT; BEGIN")?)
    }
}

/// Returns the sum over all key rows, if it is the one that was committed.
fn verify(connection: &Connection) -> Result<i64> {
    let totals = connection.query_row("SELECT version, checksum FROM totals", [], |row| Ok((row.get(0)?, row.get(1)?)));
    let (version, expected) = totals.optional()?.unwrap_or((FILE_VERSION, 0));
    if version != FILE_VERSION {
        return Err(StateError::Damaged(format!("its file has version {version}, from another release")));
    }
    let mut select = connection.prepare("SELECT key, checksum, record FROM keys")?;
    let (mut rows, mut sum) = (select.query([])?, 0i64);
    while let Some(row) = rows.next()? {
        let key = row.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?;
        sum = sum.wrapping_add(row_checksum(key, row.get(1)?, row.get(2)?));
    }
    if sum == expected { Ok(sum) } else { Err(StateError::Damaged("its keys do not match their checksum".into())) }
}

fn row_checksum(key: &[u8], value_checksum: u32, record: i64) -> i64 {
    let mut hasher = crc32fast::Hasher::new_with_initial(value_checksum ^ record as u32);
    hasher.update(key);
    hasher.finalize().into()
}
