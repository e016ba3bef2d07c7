//! Picks a bundle's thresholds on validation data, from what the exported graphs really give.

use itertools::iproduct;

use crate::corpus::Dialogue;
use crate::dialogue::Emotion;
use crate::eval::{self, Figures};
use crate::model::{Pair, Prediction, Thresholds};

const NEUTRAL_BIASES: [f32; 6] = [0.0, -0.4, 0.4, -0.8, 0.8, -1.2];

/// One validation set, and the predictions for it under the default thresholds.
pub struct Validation<'a> {
    pub dialogues: &'a [Dialogue],
    pub predictions: Vec<Prediction>,
}

impl Validation<'_> {
    pub fn figures(&self, thresholds: &Thresholds) -> Figures {
        eval::score(self.dialogues, &self.decided(thresholds))
    }

    fn decided(&self, thresholds: &Thresholds) -> Vec<Prediction> {
        let decide = |prediction: &Prediction| {
            if prediction.emotion == Emotion::Unknown {
                return prediction.clone();
            }

            let pairs = prediction
                .pairs
                .iter()
                .map(|pair| Pair { bytes: pair.bytes.clone(), ..thresholds.pair(pair.distance, pair.confidence) });
            let decided = Prediction { pairs: pairs.collect(), ..thresholds.decide_again(prediction.scores) };
            thresholds.with_signals(decided, prediction.signal_scores)
        };
        self.predictions.iter().map(decide).collect()
    }

    fn log_likelihood(&self, thresholds: &Thresholds) -> f64 {
        let gold = self.dialogues.iter().flat_map(|dialogue| &dialogue.turns).map(|turn| turn.emotion);
        let total: f64 =
            gold.zip(self.decided(thresholds)).map(|(gold, said)| f64::from(said.scores[gold]).max(1e-9).ln()).sum();
        total / self.predictions.len() as f64
    }
}

/// Each set has an equal say. The grids are coarse, since validation sets are small.
pub fn pick(sets: &[Validation], upset_slack: Option<f64>) -> Thresholds {
    let biases = upset_slack.map_or(NEUTRAL_BIASES.into(), |slack| vec![sensitive_bias(sets, slack)]);
    let decisions = iproduct!(biases, [0.5, 0.45, 0.55, 0.4, 0.6, 0.35, 0.3]);
    let decisions = decisions.map(|(neutral_bias, cause)| Thresholds {
        neutral_bias,
        cause,
        far_cause: cause,
        ..Thresholds::default()
    });
    let decision = on_all(decisions, sets, |set, thresholds| {
        let Figures { emotions, causes, .. } = set.figures(thresholds);
        causes.map_or(emotions.emotion_macro_f1, |causes| (causes.pair_f1 + causes.cause_f1) / 2.0)
    });
    let far_causes = [0.5, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2].map(|far_cause| Thresholds { far_cause, ..decision });
    // Far causes are a fifth of all, so alone the pairs' figure would all but give them up.
    let decision = on_all(far_causes.into_iter(), sets, |set, thresholds| {
        set.figures(thresholds).causes.map_or(0.0, |causes| causes.pair_f1 + causes.far_cause_f1 / 4.0)
    });
    let signals = [None, Some(0.4), Some(0.6), Some(0.3), Some(0.7)].map(|signal| Thresholds { signal, ..decision });
    let decision = on_all(signals.into_iter(), sets, |set, thresholds| {
        set.figures(thresholds).signals.map_or(0.0, |signals| signals.signal_macro_f1)
    });
    // The temperature changes no decision.
    let temperatures = (8..=25_u8).map(|tenths| Thresholds { temperature: f32::from(tenths) / 10.0, ..decision });
    on_all(temperatures, sets, Validation::log_likelihood)
}

/// The lowest neutral bias whose mean upset F1 is within `slack` of the best.
fn sensitive_bias(sets: &[Validation], slack: f64) -> f32 {
    let rated = NEUTRAL_BIASES.map(|neutral_bias| {
        let choice = Thresholds { neutral_bias, ..Thresholds::default() };
        (neutral_bias, sets.iter().map(|set| set.figures(&choice).emotions.upset_f1).sum::<f64>() / sets.len() as f64)
    });
    let highest = rated.iter().map(|&(_, f1)| f1).fold(0.0, f64::max);
    rated
        .into_iter()
        .filter(|&(_, f1)| f1 >= highest - slack)
        .map(|(bias, _)| bias)
        .reduce(f32::min)
        .unwrap_or_default()
}

fn on_all<'a>(
    choices: impl Iterator<Item = Thresholds>,
    sets: &[Validation<'a>],
    merit: impl Fn(&Validation<'a>, &Thresholds) -> f64,
) -> Thresholds {
    best(choices, |choice| sets.iter().map(|set| merit(set, choice)).sum()).unwrap_or_default()
}

/// The first of the best.
pub fn best<T: Copy>(choices: impl Iterator<Item = T>, merit: impl Fn(&T) -> f64) -> Option<T> {
    let rated = choices.map(|choice| (choice, merit(&choice)));
    rated.min_by(|(_, a), (_, b)| b.total_cmp(a)).map(|(choice, _)| choice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::LabelledTurn;

    #[test]
    fn slack_trades_upset_f1_for_fewer_misses() {
        // Each turn's label, and how far the model's logit of `neutral` lies above that of `anger`.
        let turns = [(Emotion::Anger, -2.0), (Emotion::Anger, 0.2), (Emotion::Neutral, 0.6), (Emotion::Neutral, 3.0)];
        let dialogues = turns.map(|(label, _)| Dialogue { turns: vec![LabelledTurn::new(None, "text".into(), label)] });
        let predictions =
            turns.map(|(_, lead)| Thresholds::default().decide(&[lead, 0.0, -9.0, -9.0, -9.0, -9.0, -9.0]));
        let sets = [Validation { dialogues: &dialogues, predictions: predictions.into() }];
        assert_eq!([0.0, 25.0].map(|slack| pick(&sets, Some(slack)).neutral_bias), [-0.4, -1.2]);
    }
}
