//! The public sets of dialogues: RECCON, ECF 2.0, MAIA and DailyDialog.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Dialogue, GoldCause, LabelledTurn, emotion};
use crate::dialogue::{Emotion, Role};

/// The sets name these fields alike, but for the text.
#[derive(Deserialize)]
struct PublishedTurn {
    speaker: String,
    #[serde(alias = "utterance")]
    text: String,
    emotion: String,
    /// RECCON's cause turns, counted from 1, or "b" for a cause that nobody states.
    #[serde(rename = "expanded emotion cause evidence")]
    evidence: Option<Vec<Value>>,
    #[serde(rename = "expanded emotion cause span", default)]
    spans: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a dialogue of ECF 2.0 or of MAIA; a file of your own labels must end in .jsonl")]
enum Listed {
    Ecf {
        conversation: Vec<PublishedTurn>,
        /// As in `["4_surprise", "3_the cause's words"]`, with turns counted from 1.
        #[serde(rename = "emotion-cause_pairs")]
        pairs: Vec<(String, String)>,
    },
    Maia {
        turns: Vec<MaiaTurn>,
    },
}

/// Each list has an entry for each sentence.
#[derive(Deserialize)]
struct MaiaTurn {
    floor: String,
    text_src: Vec<String>,
    text_mt: Vec<String>,
    #[serde(rename = "Emotion")]
    emotions: Vec<Option<i8>>,
}

pub(super) fn read_json(text: &str) -> Result<Vec<Dialogue>> {
    if text.trim_start().starts_with('{') {
        let reccon: BTreeMap<String, [Vec<PublishedTurn>; 1]> =
            serde_json::from_str(text).context("it is not RECCON; a file of your own labels must end in .jsonl")?;
        return reccon.into_values().map(|[turns]| dialogue(turns)).collect();
    }
    let listed = serde_json::from_str::<Vec<Listed>>(text)?.into_iter().map(|listed| match listed {
        Listed::Ecf { conversation, pairs } => ecf(conversation, &pairs),
        Listed::Maia { turns } => Ok(Dialogue { turns: turns.into_iter().filter_map(maia).collect() }),
    });
    listed.collect()
}

/// ConvLab's archive of DailyDialog.
pub(super) fn read_daily_dialog(path: &Path) -> Result<Vec<Dialogue>> {
    #[derive(Deserialize)]
    struct Archived {
        turns: Vec<PublishedTurn>,
    }
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let json =
        std::io::read_to_string(archive.by_name("data/dialogues.json").context("it has no data/dialogues.json")?)?;
    serde_json::from_str::<Vec<Archived>>(&json)?.into_iter().map(|archived| dialogue(archived.turns)).collect()
}

fn dialogue(turns: Vec<PublishedTurn>) -> Result<Dialogue> {
    let turns = (1_u64..).zip(turns).map(|(number, turn)| {
        let cause = |(cited, span): (&Value, String)| {
            Some(GoldCause { distance: number.checked_sub(cited.as_u64()?)? as usize, span, feeling: None })
        };
        let causes = turn.evidence.map(|cited| cited.iter().zip(turn.spans).filter_map(cause).collect());
        Ok(LabelledTurn { causes, ..LabelledTurn::new(Some(turn.speaker), turn.text, emotion(&turn.emotion)?) })
    });
    Ok(Dialogue { turns: turns.collect::<Result<_>>()? })
}

fn ecf(conversation: Vec<PublishedTurn>, pairs: &[(String, String)]) -> Result<Dialogue> {
    let numbered = |field: &str| {
        let parts =
            field.split_once('_').and_then(|(number, rest)| Some((number.parse::<usize>().ok()?, rest.to_owned())));
        parts.with_context(|| format!("the pair {field:?} does not start with a turn's number"))
    };
    let pairs =
        pairs.iter().map(|(target, cause)| Ok((numbered(target)?.0, numbered(cause)?))).collect::<Result<Vec<_>>>()?;
    let mut dialogue = dialogue(conversation)?;
    for (number, turn) in (1..).zip(&mut dialogue.turns) {
        let own = pairs.iter().filter(|(target, (cited, _))| *target == number && (1..=number).contains(cited));
        turn.causes = Some(
            own.map(|(_, (cited, span))| GoldCause { distance: number - cited, span: span.clone(), feeling: None })
                .collect(),
        );
    }
    Ok(dialogue)
}

/// The English side of a turn, with the strongest emotion of its sentences.
fn maia(turn: MaiaTurn) -> Option<LabelledTurn> {
    const STRONGEST_FIRST: [(i8, Emotion); 4] =
        [(6, Emotion::Anger), (5, Emotion::Anger), (3, Emotion::Sadness), (1, Emotion::Happiness)];
    let (role, english) =
        if turn.floor == "inbound" { (Role::Customer, turn.text_mt) } else { (Role::Agent, turn.text_src) };
    let strongest = STRONGEST_FIRST.into_iter().find(|&(code, _)| turn.emotions.contains(&Some(code)));
    let emotion = strongest.map_or(Emotion::Neutral, |(_, emotion)| emotion);
    Some(LabelledTurn { role: Some(role), ..LabelledTurn::new(None, english.join(" "), emotion) })
        .filter(|turn| !turn.text.trim().is_empty())
}
