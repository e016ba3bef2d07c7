//! The models read English only, so a turn in another language gets `unknown`, not a confident guess.

use whatlang::{Detector, Lang, Script};

/// Common in English, and no common word of a neighbouring language.
const ENGLISH_WORDS: [&str; 48] = [
    "the", "and", "you", "your", "it", "that", "this", "with", "have", "has", "had", "are", "not", "my", "what", "why",
    "how", "when", "where", "can", "just", "from", "they", "but", "please", "thanks", "thank", "yes", "is", "of",
    "for", "to", "we", "be", "at", "still", "again", "would", "could", "get", "got", "there", "sorry", "our", "now",
    "about", "any", "been",
];
/// Fewer words than this do not show their language.
const MIN_WORDS: usize = 4;
const MIN_LETTERS: usize = 4;

/// True only where that is clear: names, codes and terse English must pass.
pub fn is_foreign(text: &str) -> bool {
    let prose = text.split_whitespace().filter(|word| !word.contains(['@', '#', '/', '_', '<']));
    let words: Vec<_> = prose.flat_map(|word| word.split(|c: char| !c.is_alphanumeric())).collect();
    let words: Vec<_> =
        words.into_iter().filter(|word| word.chars().count() > 1 && word.chars().all(char::is_alphabetic)).collect();
    let english =
        words.iter().filter(|word| ENGLISH_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))).count();
    if english > 0 && 7 * english >= words.len() {
        return false;
    }
    let prose = words.join(" ");
    match whatlang::detect_script(&prose) {
        None => false,
        Some(Script::Latin) => words.len() >= MIN_WORDS && beats_english(&prose),
        Some(_) => prose.chars().count() >= MIN_LETTERS,
    }
}

/// Close relatives, such as Spanish and Portuguese, blur which language it is, but not that it is no English.
fn beats_english(prose: &str) -> bool {
    let rival = whatlang::detect_lang(prose).filter(|&language| language != Lang::Eng);
    let duel = rival.and_then(|rival| Detector::with_allowlist(vec![rival, Lang::Eng]).detect(prose));
    duel.is_some_and(|winner| winner.lang() != Lang::Eng && winner.is_reliable())
}
