//! Tells a pipeline that fails to commit the same input again and again from one that was set back once.

use std::collections::BTreeMap;

use super::bookmark::Bookmarks;
use super::message::Partition;

#[derive(Default)]
pub(super) struct Setbacks {
    /// For each partition, the offset that first failed to commit, and the failures since.
    unreached: BTreeMap<Partition, (i64, u32)>,
    latest: String,
}

impl Setbacks {
    pub fn failed(&mut self, bookmarks: &Bookmarks, why: &str) {
        for (partition, bookmark) in bookmarks {
            self.unreached.entry(partition.clone()).or_insert((bookmark.next, 0)).1 += 1;
        }
        why.clone_into(&mut self.latest);
    }

    pub fn committed(&mut self, bookmarks: &Bookmarks) {
        self.unreached
            .retain(|partition, (next, _)| bookmarks.get(partition).is_none_or(|reached| reached.next < *next));
    }

    pub fn release(&mut self, partition: &Partition) {
        self.unreached.remove(partition);
    }

    /// Why commits keep failing, if they do.
    pub fn persistent(&self) -> Option<&str> {
        self.unreached.values().any(|&(_, failures)| failures > 1).then_some(&self.latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::bookmark::Bookmark;

    #[test]
    fn a_second_failure_persists_until_its_offset_is_passed_or_its_partition_goes() {
        let partition = Partition { topic: "in".into(), index: 0 };
        let at = |next| Bookmarks::from([(partition.clone(), Bookmark { next, note: None })]);
        let mut setbacks = Setbacks::default();
        setbacks.failed(&at(10), "once");
        assert_eq!(setbacks.persistent(), None);
        setbacks.committed(&at(4));
        setbacks.failed(&at(12), "twice");
        assert_eq!(setbacks.persistent(), Some("twice"));
        setbacks.committed(&at(10));
        assert_eq!(setbacks.persistent(), None);

        (0..2).for_each(|_| setbacks.failed(&at(20), "again"));
        setbacks.release(&partition);
        assert_eq!(setbacks.persistent(), None);
    }
}
