//! The public sets of stand-alone posts: GoEmotions and TweetEval. They label emotions and no causes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{Dialogue, LabelledTurn, text_of};
use crate::dialogue::Emotion;

fn post(text: &str, emotion: Emotion) -> Dialogue {
    Dialogue { turns: vec![LabelledTurn::new(None, text.trim().to_owned(), emotion)] }
}

/// Keeps the comments whose labels all name one of our emotions. `labels.txt` must lie beside the file.
pub(super) fn read_go_emotions(path: &Path) -> Result<Vec<Dialogue>> {
    let names = text_of(&path.with_file_name("labels.txt"))?;
    let emotions = names.lines().map(go_emotion).collect_vec();
    let comment = |line: &str| {
        let (text, labels) = line.split('\t').next_tuple()?;
        let labels: Vec<_> = labels
            .split(',')
            .map(|label| emotions.get(label.parse::<usize>().ok()?).copied())
            .collect::<Option<_>>()?;
        Some(labels.into_iter().all_equal_value().ok().flatten().map(|emotion| post(text, emotion)))
    };
    let text = text_of(path)?;
    let comments = (1..)
        .zip(text.lines())
        .map(|(number, line)| comment(line).with_context(|| format!("line {number} is not a comment and its labels")));
    comments.flatten_ok().collect()
}

/// Approval, gratitude, remorse and the like are left out: in a support chat they are mostly routine.
fn go_emotion(name: &str) -> Option<Emotion> {
    Some(match name {
        "neutral" | "curiosity" | "confusion" => Emotion::Neutral,
        "anger" | "annoyance" => Emotion::Anger,
        "disgust" => Emotion::Disgust,
        "fear" | "nervousness" => Emotion::Fear,
        "joy" | "admiration" | "amusement" | "excitement" | "love" | "pride" | "relief" => Emotion::Happiness,
        "sadness" | "disappointment" | "grief" => Emotion::Sadness,
        "surprise" => Emotion::Surprise,
        _ => return None,
    })
}

/// Reads `NAME_text.txt` with `NAME_labels.txt`. Optimism, which is none of our emotions, is left out.
pub(super) fn read_tweet_eval(path: &Path) -> Result<Vec<Dialogue>> {
    let split = path
        .file_name()
        .and_then(|name| name.to_str()?.strip_suffix("_text.txt"))
        .context("TweetEval's files end in _text.txt, and the ECPE corpus needs a clause model")?;
    let (texts, labels) = (text_of(path)?, text_of(&path.with_file_name(format!("{split}_labels.txt")))?);
    ensure!(texts.lines().count() == labels.lines().count(), "{split}_labels.txt has another number of lines");
    let tweets = texts.lines().zip(labels.lines()).filter_map(|(text, label)| match label.trim() {
        "0" => Some(post(text, Emotion::Anger)),
        "1" => Some(post(text, Emotion::Happiness)),
        "3" => Some(post(text, Emotion::Sadness)),
        _ => None,
    });
    Ok(tweets.collect())
}
