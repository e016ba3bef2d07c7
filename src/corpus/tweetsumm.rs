//! TweetSumm's support threads, joined with labels that hold none of their text.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Dialogue, GoldCause, LabelledTurn, text_of};
use crate::dialogue::{Emotion, Role};

#[derive(Deserialize)]
struct Labels {
    /// Counted from 0, without the header.
    row: usize,
    turns: Vec<TurnLabels>,
}

#[derive(Deserialize)]
struct TurnLabels {
    role: Role,
    emotion: Emotion,
    upset: Option<f32>,
    #[serde(default)]
    causes: Vec<CodePoints>,
}

#[derive(Deserialize)]
struct CodePoints {
    turn: usize,
    start: usize,
    end: usize,
}

pub(super) fn read(threads: &Path, labels: &Path) -> Result<Vec<Dialogue>> {
    let rows = csv::Reader::from_path(threads)?.into_records().collect::<Result<Vec<_>, _>>()?;
    let lines = text_of(labels)?;
    let joined = (1..)
        .zip(lines.lines())
        .map(|(number, line)| join(&rows, line).with_context(|| format!("line {number} of {}", labels.display())));
    joined.collect()
}

fn join(rows: &[csv::StringRecord], line: &str) -> Result<Dialogue> {
    let labels: Labels = serde_json::from_str(line)?;
    let thread = rows.get(labels.row).and_then(|row| row.get(0)).context("there is no such row")?;
    let texts: Vec<_> = thread.split("<BR>").map(str::trim).filter(|text| !text.is_empty()).collect();
    ensure!(texts.len() == labels.turns.len(), "the row has another number of turns");
    let turns = labels.turns.iter().enumerate().map(|(index, turn)| {
        let cause = |cause: &CodePoints| {
            let distance = index.checked_sub(cause.turn).context("a cause comes after its emotion")?;
            let span = texts[cause.turn].chars().take(cause.end).skip(cause.start).collect();
            Ok(GoldCause { distance, span, feeling: None })
        };
        Ok(LabelledTurn {
            role: Some(turn.role),
            upset: turn.upset,
            causes: Some(turn.causes.iter().map(cause).collect::<Result<_>>()?),
            ..LabelledTurn::new(None, texts[index].to_owned(), turn.emotion)
        })
    });
    Ok(Dialogue { turns: turns.collect::<Result<_>>()? })
}
