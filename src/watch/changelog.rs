//! The stored form of stories: an entry for each header, each turn's mark and each open alert.

use std::collections::BTreeMap;

use compact_str::CompactString;
use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::stories::Packed;
use super::story::Story;
use crate::dialogue::{Entry, Key, UnreadableEntry};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Subject {
    Story(Key),
    Mark(Key, CompactString),
    Alert(Key, CompactString),
}

impl Watch {
    /// The entries for what has changed since the last call. Dropping them unread costs nothing.
    pub fn changelog(&mut self) -> impl Iterator<Item = Entry> {
        let stories = &self.stories;
        std::mem::take(&mut self.logged).into_iter().flat_map(move |(key, before)| {
            let [before, after] = [before.as_ref(), stories.get(&key)].map(|packed| packed.map(Packed::unpack));
            difference(&key, before.as_ref(), after.as_ref())
        })
    }

    /// Replays one entry of the changelog. It says `false` of an entry that is not watch's.
    pub fn restore(&mut self, entry: &Entry) -> Result<bool, UnreadableEntry> {
        let Ok(subject) = entry.read_key() else { return Ok(false) };
        let (Subject::Story(key) | Subject::Mark(key, _) | Subject::Alert(key, _)) = &subject;
        let mut story = self.stories.take(key).map(|packed| packed.unpack()).unwrap_or_default();
        match &subject {
            Subject::Story(_) => (story.clock, story.header) = entry.read_state()?.unwrap_or_default(),
            Subject::Mark(_, turn_id) => {
                story.marks.retain(|mark| mark.turn_id != *turn_id);
                story.marks.extend(entry.read_state()?);
                story.marks.sort_by_key(|mark| mark.place);
            }
            Subject::Alert(_, alert_id) => {
                story.alerts.retain(|alert| alert.alert_id != *alert_id);
                story.alerts.extend(entry.read_state()?);
                story.alerts.sort_by(|a, b| a.alert_id.cmp(&b.alert_id));
            }
        }
        if story != Story::default() {
            self.stories.put(key.clone(), &story);
        }
        Ok(true)
    }
}

fn difference(key: &Key, before: Option<&Story>, after: Option<&Story>) -> Vec<Entry> {
    let stories = [before, after];
    let headers = stories.map(|story| story.map(|story| ("", (&story.clock, &story.header))).into_iter().collect());
    let each = stories.map(Option::into_iter);
    let marks = each.clone().map(|story| story.flat_map(|it| &it.marks).map(|it| (&*it.turn_id, it)).collect());
    let alerts = each.map(|story| story.flat_map(|it| &it.alerts).map(|it| (&*it.alert_id, it)).collect());
    (changed(headers, |_| Subject::Story(key.clone())))
        .chain(changed(marks, |turn_id| Subject::Mark(key.clone(), turn_id.into())))
        .chain(changed(alerts, |alert_id| Subject::Alert(key.clone(), alert_id.into())))
        .collect()
}

fn changed<T: PartialEq + Serialize>(
    [before, after]: [BTreeMap<&str, T>; 2],
    subject: impl Fn(&str) -> Subject,
) -> impl Iterator<Item = Entry> {
    before.into_iter().merge_join_by(after, |old, new| old.0.cmp(new.0)).filter_map(move |pair| match pair {
        EitherOrBoth::Both(old, new) if old == new => None,
        EitherOrBoth::Both(_, (id, new)) | EitherOrBoth::Right((id, new)) => Some(Entry::new(&subject(id), Some(&new))),
        EitherOrBoth::Left((id, _)) => Some(Entry::new(&subject(id), None::<&T>)),
    })
}
