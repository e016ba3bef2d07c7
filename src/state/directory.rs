//! The state folder: `ROOT/emocause-USER-NAME/SLOT/PARTITION.sqlite`.
//!
//! Each process locks the first free slot, so instances on one host never share a file, and a restarted one finds the
//! files that it left.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use crate::threads::locked;

const LOCK: &str = "lock";
const PRIVATE: u32 = 0o700;

pub struct StateDir {
    folder: PathBuf,
    opened_at: Instant,
    held: Mutex<Held>,
}

struct Held {
    slot: Slot,
    leases: BTreeMap<i32, Weak<PathBuf>>,
}

struct Slot {
    folder: PathBuf,
    lock: File,
}

/// The right to use one partition's file, for as long as any clone lives.
#[derive(Clone, Debug)]
pub struct Lease(Arc<PathBuf>);

impl StateDir {
    /// `name` tells apart the services that share `root`.
    pub fn open(root: &Path, name: &str) -> io::Result<Self> {
        let folder = root.join(format!("emocause-{}-{name:.200}", user_id()));
        let held = Held { slot: Slot::first_free(&folder)?, leases: BTreeMap::new() };
        Ok(Self { folder, opened_at: Instant::now(), held: Mutex::new(held) })
    }

    /// Only the service's user can open it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// `None` while the partition's last lease is still held.
    pub fn lease(&self, partition: i32) -> io::Result<Option<Lease>> {
        let mut held = locked(&self.held);
        if held.is_leased(partition) {
            return Ok(None);
        }
        if held.slot.was_deleted() {
            held.slot = Slot::first_free(&self.folder)?;
        }
        let path = Arc::new(held.slot.folder.join(format!("{partition}.sqlite")));
        held.leases.insert(partition, Arc::downgrade(&path));
        Ok(Some(Lease(path)))
    }

    /// Removes the files that no instance has used for `unused`, since later deletes do not reach their text.
    pub fn remove_unused(&self, unused: Duration) -> io::Result<()> {
        // A process that has just started has yet to learn which of its old files it needs.
        if self.opened_at.elapsed() < unused {
            return Ok(());
        }
        let held = locked(&self.held);
        for slot in fs::read_dir(&self.folder)? {
            let slot = slot?.path();
            let is_own = slot == held.slot.folder;
            let mut old = old_files(&slot, SystemTime::now() - unused)?;
            old.retain(|(partition, _)| !(is_own && held.is_leased(*partition)));
            let other = if is_own || old.is_empty() { None } else { Slot::lock(slot)? };
            if is_own || other.is_some() {
                old.iter().try_for_each(|(_, path)| fs::remove_file(path))?;
            }
        }
        Ok(())
    }
}

impl Held {
    fn is_leased(&self, partition: i32) -> bool {
        self.leases.get(&partition).is_some_and(|lease| lease.strong_count() > 0)
    }
}

impl Slot {
    fn first_free(parent: &Path) -> io::Result<Self> {
        create_private(parent)?;
        // The root may be open to all, as /var/tmp is, so someone else may have put a folder or a link here first.
        if fs::symlink_metadata(parent)?.uid() != user_id() {
            return Err(io::Error::other(format!("{} belongs to another user", parent.display())));
        }
        fs::set_permissions(parent, Permissions::from_mode(PRIVATE))?;
        (0u32..)
            .find_map(|number| Self::lock(parent.join(number.to_string())).transpose())
            .expect("slots never run out")
    }

    /// `None` where another process has it.
    fn lock(folder: PathBuf) -> io::Result<Option<Self>> {
        create_private(&folder)?;
        let lock = File::create(folder.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn was_deleted(&self) -> bool {
        !self.lock.metadata().is_ok_and(|lock| lock.nlink() > 0)
    }
}

impl Lease {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes the partition's file and its journal, so that the next store starts empty.
    pub(super) fn discard(&self) -> io::Result<()> {
        for path in [self.0.to_path_buf(), self.0.with_extension("sqlite-journal")] {
            fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }
}

fn user_id() -> u32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

pub(super) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder)
}

/// A slot's files that were last written before a time, each with its partition.
fn old_files(slot: &Path, before: SystemTime) -> io::Result<Vec<(i32, PathBuf)>> {
    let is_old = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at <= before);
    let numbered = |path: PathBuf| Some((path.file_stem()?.to_str()?.parse().ok()?, path));
    Ok(fs::read_dir(slot)?.flatten().map(|file| file.path()).filter(is_old).filter_map(numbered).collect())
}
