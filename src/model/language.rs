//! The models read English only, so a turn in another language gets `unknown`, not a confident guess.

use whatlang::{Detector, Lang, Script};

/// Fewer words, or letters of an alphabet other than Latin, do not show their language.
const MIN_WORDS: usize = 4;
const MIN_LETTERS: usize = 4;
/// About the lowest at which well under 1 in 500 English turns of the training data is mistaken.
const MIN_CONFIDENCE: f64 = 0.55;

/// True only where that is clear: names, codes and terse English must pass.
/// `is_known` says whether the model's vocabulary has a word whole.
pub fn is_foreign(text: &str, is_known: impl Fn(&str) -> bool) -> bool {
    let prose = text.split_whitespace().filter(|word| !word.contains(['@', '#', '/', '_', '<']));
    let words = prose.flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    let words: Vec<_> =
        words.filter(|word| word.chars().count() > 1 && word.chars().all(char::is_alphabetic)).collect();
    if 5 * words.iter().filter(|word| !is_known(word)).count() < 2 * words.len() {
        return false;
    }
    let prose = words.join(" ");
    match whatlang::detect_script(&prose) {
        None => false,
        Some(Script::Latin) => words.len() >= MIN_WORDS && beats_english(&prose),
        Some(Script::Mandarin | Script::Hiragana | Script::Katakana | Script::Hangul) => true,
        Some(_) => prose.chars().count() >= MIN_LETTERS,
    }
}

/// Close relatives, such as Spanish and Portuguese, blur which language it is, but not that it is no English.
fn beats_english(prose: &str) -> bool {
    let rival = whatlang::detect_lang(prose).filter(|&language| language != Lang::Eng);
    let duel = rival.and_then(|rival| Detector::with_allowlist(vec![rival, Lang::Eng]).detect(prose));
    duel.is_some_and(|winner| winner.lang() != Lang::Eng && winner.confidence() > MIN_CONFIDENCE)
}
