//! Committed offsets, and the note that is stored with each.

use std::collections::BTreeMap;

use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::message::Partition;

pub(super) type Bookmarks = BTreeMap<Partition, Bookmark>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bookmark {
    /// The offset to read next.
    pub next: i64,
    /// `None` where someone else committed it, as a reset does.
    pub note: Option<Note>,
}

/// What has been read before a bookmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Note {
    /// Nothing: the group was put here.
    Placed,
    /// This many dead letters, and no turn on any partition of the topic.
    Unreadable(u64),
    Readable,
}

/// Its one variant is the format's version.
#[derive(Serialize, Deserialize)]
enum Stored {
    #[serde(rename = "emocause/1")]
    V1(Note),
}

pub(super) fn to_list(bookmarks: &Bookmarks) -> KafkaResult<TopicPartitionList> {
    let list = Partition::list(bookmarks.iter().map(|(partition, at)| (partition, Offset::Offset(at.next))))?;
    for (mut element, bookmark) in list.elements().into_iter().zip(bookmarks.values()) {
        if let Some(note) = bookmark.note {
            element.set_metadata(serde_json::to_string(&Stored::V1(note)).expect("a note is plain data"));
        }
    }
    Ok(list)
}

/// A partition with no committed offset is left out.
pub(super) fn from_list(list: &TopicPartitionList) -> KafkaResult<Bookmarks> {
    let mut bookmarks = Bookmarks::new();
    for element in list.elements() {
        element.error()?;
        if let Offset::Offset(next) = element.offset() {
            let note = serde_json::from_str(element.metadata()).ok().map(|Stored::V1(note)| note);
            bookmarks.insert(Partition::of(&element), Bookmark { next, note });
        }
    }
    Ok(bookmarks)
}
