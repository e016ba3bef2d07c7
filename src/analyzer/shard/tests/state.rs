//! Expiry and the stored form.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::dialogue::{Role, seeded};
use crate::state::{Entry, UnreadableEntry};

/// Entries as `key<TAB>value`. They must stay readable for as long as version 1 is.
const VERSION_1: &str = include_str!("version-1.tsv");

#[test]
fn idle_dialogues_expire_and_leave_nothing() {
    let (mut store, mut steps) = (shard(LIMITS), Vec::new());
    store.apply(within("old", post("a")), second(0), &mut steps).unwrap();
    store.apply(within("new", at(9_999_999_999, post("b"))), second(50), &mut steps).unwrap();
    store.expire(second(120), 10, &mut steps).unwrap();
    assert_eq!(told(&steps), ["a", "b", "Expired old"]);
    store.expire(second(200), 10, &mut steps).unwrap();
    assert!(store.take_changelog().all(|entry| entry.value.is_none()));
    assert_eq!((store.live_dialogues(), store.weight()), (0, 0));
}

#[test]
fn deleted_words_leave_the_changelog() {
    let secret = Change { text: "secret".into(), speaker: Some("secret".into()), ..post("a") };
    for deletion in [delete("a"), delete_dialogue()] {
        let mut store = shard(LIMITS);
        apply(&mut store, [secret.clone()]);
        let mut topic: BTreeMap<_, _> = store.take_changelog().map(|entry| (entry.key, entry.value)).collect();
        apply(&mut store, [deletion]);
        topic.extend(store.take_changelog().map(|entry| (entry.key, entry.value)));
        assert!(topic.into_values().flatten().all(|value| !String::from_utf8(value).unwrap().contains("secret")));
    }
}

#[test]
fn version_1_is_written_and_read_unchanged() {
    let meta = [("queue".to_owned(), "billing".to_owned())].into();
    let first = Change { speaker: Some("ann".into()), role: Some(Role::Customer), meta, ..at(1, post("a")) };
    let second = at(2, reply("b", "a"));
    let lone = Change { dialogue_id: None, standalone: true, ..delete("c") };
    let mut written = shard(LIMITS);
    apply(&mut written, [first, second, at(3, edit("b", "x")), lone]);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let lines = written.take_changelog().map(|entry| format!("{}\t{}\n", text(entry.key), text(entry.value.unwrap())));
    // Activity only orders dialogues, and may be counted in any way. The stored reply also had a feed.
    let activity = regex::Regex::new(r#""activity":\d+|"alias":\w+|,"scoped":true"#).unwrap();
    let comparable = |text: &str| activity.replace_all(text, "").lines().map(String::from).sorted().collect_vec();
    assert_eq!(comparable(&lines.collect::<String>()), comparable(VERSION_1));

    let mut read = shard(LIMITS);
    for (key, value) in VERSION_1.lines().map(|line| line.split_once('\t').unwrap()) {
        read.restore(&Entry { key: key.into(), value: Some(value.into()) }).unwrap();
    }
    assert_eq!(
        told(&apply(&mut read, [post("a"), at(3, edit("b", "x")), post("c")])),
        ["repeated", "repeated", "c x' a"]
    );
}

#[test]
fn a_later_version_is_refused() {
    let entry =
        Entry { key: br#"{"header":{"dialogue":"d"}}"#.into(), value: Some(br#"{"version":2,"state":[]}"#.into()) };
    assert_eq!(shard(LIMITS).restore(&entry).unwrap_err().downcast_ref(), Some(&UnreadableEntry::Version(2)));
}

fn any_change() -> impl Strategy<Value = Change> {
    use proptest::option::weighted;
    let action = prop::sample::select(&[Action::Post, Action::Post, Action::Post, Action::Edit, Action::Delete][..]);
    let ids = (weighted(0.8, "[xyz]"), weighted(0.9, "[1-6]"), weighted(0.3, "[1-6]"), weighted(0.3, "f"));
    (action, ids, "[ab]", weighted(0.7, 0..300i64)).prop_map(|(action, (dialogue, turn, parent, feed), text, time)| {
        Change {
            action,
            dialogue_id: dialogue.map(Into::into),
            turn_id: turn.map(Into::into),
            reply_to: parent.map(Into::into),
            feed: feed.map(Into::into),
            speaker: Some(text.as_str().into()).filter(|_| time.is_some_and(|time| time % 3 > 0)),
            text,
            timestamp: time.map(second),
            ..Change::default()
        }
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_restored_store_goes_on_as_the_live_one_does(
        batches in prop::collection::vec(prop::collection::vec(any_change(), 1..6), 0..12),
        later in prop::collection::vec(any_change(), 20),
        bytes in 1_000..20_000usize,
        compacted in 0..100usize,
    ) {
        let limits = Limits { bytes, ..LIMITS };
        let (mut live, mut restored, mut log) = (shard(LIMITS), shard(limits), Vec::new());
        for batch in batches {
            apply(&mut live, batch);
            log.extend(live.take_changelog());
        }
        for (offset, entry) in log.iter().enumerate() {
            if offset >= compacted || log[offset + 1..].iter().all(|later| later.key != entry.key) {
                restored.restore(entry).unwrap();
            }
        }
        prop_assert_eq!((restored.live_dialogues(), restored.entries()), (live.live_dialogues(), live.entries()));
        prop_assert_eq!(apply(&mut restored, later.clone()), apply(&mut live, later));
        prop_assert_eq!(restored.take_changelog().collect_vec(), live.take_changelog().collect_vec());
    }

    #[test]
    fn delivering_everything_again_changes_nothing(changes in prop::collection::vec(any_change(), 0..30)) {
        let named = changes.into_iter().filter(|change| change.turn_id.is_some() && change.feed.is_none());
        let named = named.map(|change| Change { standalone: true, ..change }).collect_vec();
        // An id that is used again after a silence starts the dialogue anew, and its past is forgotten.
        let mut store = shard(Limits { idle: Duration::MAX, ..LIMITS });
        apply(&mut store, named.clone());
        prop_assert!(told(&apply(&mut store, named)).iter().all(|step| ["repeated", "deleted"].contains(&step.as_str())));
    }
}

#[test]
fn a_feeds_thread_that_was_stored_without_its_feed_goes_on() {
    let mut read = shard(LIMITS);
    for (key, value) in VERSION_1.lines().map(|line| line.split_once('\t').unwrap()) {
        if !key.ends_with(r#""a"]}"#) {
            read.restore(&Entry { key: key.into(), value: Some(value.into()) }).unwrap();
        }
    }
    let in_feed = |feed: &str, id| Change { feed: Some(feed.into()), ..at(4, reply(id, "b")) };
    assert_eq!(told(&apply(&mut read, [in_feed("f", "c"), in_feed("other", "d")])), ["c x'", "d"]);
}

#[test]
fn a_tenant_takes_over_only_what_release_0_1_0_stored_under_an_id_that_is_no_counter() {
    for (id, stored_before, expected) in
        [("CH0123456789", true, "c x' a"), ("1001", true, "c"), ("CH0123456789", false, "c")]
    {
        let mut store = shard(LIMITS);
        for (key, value) in VERSION_1.lines().map(|line| line.split_once('\t').unwrap()).filter(|_| stored_before) {
            store
                .restore(&Entry { key: key.replace(r#""d""#, &format!("{id:?}")).into(), value: Some(value.into()) })
                .unwrap();
        }
        apply(&mut store, [within(id, post("a"))]);
        assert_eq!(
            told(&apply(&mut store, [Change { tenant: Some("shop".into()), ..within(id, post("c")) }])),
            [expected]
        );
    }
}

#[test]
fn a_turn_keeps_its_vector_on_disk_but_not_under_another_model() {
    let window = |store: &mut Shard, id| apply(store, [post(id)]).iter().find_map(Step::window).unwrap().clone();
    let mut store = shard(Limits { bytes: 1, ..LIMITS }).read_by("one");
    let vector: Box<[_]> = [0.5, -3.0].map(half::f16::from_f32).into();
    window(&mut store, "a").target().vector.set(vector.clone()).unwrap();
    apply(&mut store, [within("other", post("x"))]);
    assert_eq!(window(&mut store, "b").candidates()[1].vector.get(), Some(&vector));
    assert_eq!(store.take_loads(), 1);
    assert!(store.take_changelog().all(|entry| !String::from_utf8_lossy(&entry.value.unwrap()).contains("ADgAwg")));
    assert_eq!(window(&mut store.read_by("two"), "c").candidates()[2].vector.get(), None);
}
