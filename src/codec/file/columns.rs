//! The ordinary names of a CSV's columns, and the turn that a row gives.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use crate::codec::turn::role_named;
use crate::codec::{BadRecord, Reason};

const TEXT: &str =
    "text message_text message_body message_content full_text body content utterance message comment tweet";

/// Each field's names, the surest first. Case, spaces and punctuation do not count.
const NAMES: [(&str, &str); 11] = [
    ("text", TEXT),
    (
        "dialogue_id",
        "dialogue_id dialog_id conversation_id conv_id chat_id thread_id ticket_id session_id case_id dialogue dialog conversation chat thread ticket session",
    ),
    ("turn_id", "turn_id message_id msg_id utterance_id comment_id post_id tweet_id id"),
    (
        "reply_to",
        "reply_to reply_to_id in_reply_to in_reply_to_id in_reply_to_status_id in_response_to_tweet_id parent_id",
    ),
    (
        "speaker",
        "speaker speaker_name author author_name sender sender_name from user_name user name speaker_id author_id sender_id user_id",
    ),
    (
        "role",
        "role speaker_role author_role sender_role participant_role speaker_type author_type sender_type user_type",
    ),
    ("timestamp", "timestamp created_at sent_at date_time created sent time"),
    ("action", "action"),
    ("feed", "feed"),
    ("meta", "meta"),
    ("date", "date"),
];

/// Each kind of column that can mark a row as a private note, and how to tell that from its cell.
type Marker = fn(&str) -> bool;
const PRIVACY: [(&str, Marker); 3] = [
    ("private is_private private_note internal is_internal internal_note", |cell| {
        !["false", "f", "no", "n", "0", "public"].contains(&cell)
    }),
    ("public is_public", |cell| !["true", "t", "yes", "y", "1", "public"].contains(&cell)),
    ("visibility type kind message_type comment_type part_type", names_a_note),
];

/// As in `note`, `Internal comment` or `private_note`.
pub fn names_a_note(label: &str) -> bool {
    let is_private = |word: &str| ["private", "internal", "note", "whisper"].contains(&word);
    !label.starts_with("voice") && label.split(|c: char| !c.is_alphabetic()).any(is_private)
}

const IDS: [&str; 3] = ["dialogue_id", "turn_id", "reply_to"];

static ROUNDED_ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d(?:[.,]\d+)?[eE]\+\d+$").expect("it is fixed"));
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d\d?:\d\d").expect("it is fixed"));

/// How many of a turn's fields these are the names of; 0 without the text.
pub fn known(names: &[String]) -> usize {
    position(names, TEXT).map_or(0, |_| NAMES.iter().filter(|(_, known)| position(names, known).is_some()).count())
}

pub fn text_names() -> String {
    TEXT.replace(' ', ", ")
}

fn position(header: &[String], names: &str) -> Option<usize> {
    let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    names.split(' ').find_map(|name| header.iter().position(|column| plain(column) == plain(name)))
}

pub struct Columns {
    fields: BTreeMap<&'static str, usize>,
    /// From columns such as `meta.queue`.
    meta: Vec<(String, usize)>,
    privacy: Vec<(usize, Marker)>,
}

impl Columns {
    pub fn find(header: &[String]) -> Self {
        let found = NAMES.into_iter().filter_map(|(field, names)| Some((field, position(header, names)?)));
        let fields: BTreeMap<_, _> = found.collect();
        let guessed = fields.iter().filter(|&(field, &at)| header[at] != *field);
        let guessed = guessed.map(|(field, &at)| format!("{:?} as {field}", header[at])).join(", ");
        if !guessed.is_empty() {
            tracing::info!("reading the columns {guessed}");
        }
        if !fields.contains_key("dialogue_id") && !fields.contains_key("reply_to") {
            tracing::warn!("no column such as dialogue_id or conversation_id, so each row stands alone");
        }
        let meta = header
            .iter()
            .zip(0..)
            .filter_map(|(name, at)| Some((name.to_lowercase().strip_prefix("meta.")?.to_owned(), at)));
        let privacy = PRIVACY
            .into_iter()
            .flat_map(|(names, marks)| names.split(' ').filter_map(move |name| Some((position(header, name)?, marks))));
        Self { fields, meta: meta.collect(), privacy: privacy.collect() }
    }

    /// `None` for a private note.
    pub fn turn(&self, row: &[&str]) -> Result<Option<Value>, BadRecord> {
        let filled = |at: usize| row.get(at).map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
        let cell = |field: &str| filled(*self.fields.get(field)?);
        if self.privacy.iter().any(|&(at, marks)| filled(at).is_some_and(|cell| marks(&cell.to_lowercase()))) {
            return Ok(None);
        }
        let invalid = |why: String| Err(Reason::InvalidField.because(why));
        if let Some(id) = IDS.into_iter().find(|id| cell(id).is_some_and(|id| ROUNDED_ID.is_match(id))) {
            return invalid(format!("a spreadsheet has rounded `{id}`; export it again with the column as text"));
        }
        let timestamp = match (cell("date"), cell("timestamp")) {
            // A time of day with no date orders nothing that the rows do not.
            (date, Some(time)) if TIME_OF_DAY.is_match(time) => date.map(|date| format!("{date} {time}")),
            (date, time) => time.or(date).map(String::from),
        };
        if timestamp.as_ref().and_then(|time| time.parse::<f64>().ok()).is_some_and(|days| (30e3..60e3).contains(&days))
        {
            return invalid("`timestamp` is a spreadsheet's count of days; export it as 2027-01-31 10:00:00".into());
        }
        let Ok(mut meta) = cell("meta").map_or(Ok(Map::new()), serde_json::from_str) else {
            return invalid("`meta` must be a JSON object".into());
        };
        meta.extend(self.meta.iter().map(|(name, at)| (name.clone(), filled(*at).into())));

        let mut turn = Value::from_iter(self.fields.keys().map(|&field| (field, cell(field))));
        // Data frames write a column of whole numbers with gaps as 17.0.
        for id in IDS {
            turn[id] = cell(id)
                .map(|id| id.strip_suffix(".0").filter(|whole| whole.parse::<u64>().is_ok()).unwrap_or(id))
                .into();
        }
        turn["text"] = self.fields.get("text").and_then(|&at| row.get(at)).copied().into();
        turn["role"] = cell("role").or(cell("speaker").filter(|name| role_named(name).is_some())).into();
        turn["timestamp"] = timestamp.into();
        turn["meta"] = meta.into();
        if self.fields.contains_key("reply_to") && !self.fields.contains_key("dialogue_id") {
            turn["feed"] = cell("feed").unwrap_or("csv").into();
        }
        Ok(Some(turn))
    }
}
