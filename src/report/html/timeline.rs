//! How many turns were upset or happy, over time or, with no times, by place in the dialogue.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::event::EmotionEvent;
use crate::reasons::Period;
use crate::report::reasons::minute;

const STEPS: usize = 48;
/// Past this many, times are rounded to a coarser grain.
const MAX_TIMES: usize = 10_000;

#[derive(Debug, Default)]
pub(super) struct Timeline {
    /// By the second, less its last `grain` bits.
    by_time: BTreeMap<i64, Moods>,
    grain: u32,
    by_place: BTreeMap<usize, Moods>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Moods {
    turns: usize,
    upset: usize,
    happy: usize,
}

#[derive(Debug, Serialize)]
pub(super) struct Step {
    label: String,
    #[serde(flatten)]
    moods: Moods,
}

impl Moods {
    fn add(&mut self, other: Self) {
        *self =
            Self { turns: self.turns + other.turns, upset: self.upset + other.upset, happy: self.happy + other.happy };
    }
}

impl Timeline {
    pub fn add(&mut self, event: &EmotionEvent) {
        let mood = event.emotion.mood();
        let moods = Moods { turns: 1, upset: (mood < 0).into(), happy: (mood > 0).into() };
        self.by_place.entry(event.context_turns.min(STEPS)).or_default().add(moods);
        if let Some(time) = event.timestamp {
            self.by_time.entry(time.as_second() >> self.grain).or_default().add(moods);
        }
        if self.by_time.len() > MAX_TIMES {
            self.grain += 1;
            for (time, moods) in std::mem::take(&mut self.by_time) {
                self.by_time.entry(time >> 1).or_default().add(moods);
            }
        }
    }

    pub fn total(&self) -> Moods {
        let mut total = Moods::default();
        self.by_place.values().for_each(|&moods| total.add(moods));
        total
    }

    pub fn has_times(&self) -> bool {
        self.by_time.len() > 1
    }

    pub fn steps(&self) -> Vec<Step> {
        let time = |second: i64| Timestamp::from_second(second << self.grain).unwrap_or(Timestamp::MIN);
        let whole = self.by_time.keys().fold(None, |period, &second| Some(Period::stretched(period, time(second))));
        let Some(whole) = whole.filter(|_| self.has_times()) else {
            return self
                .by_place
                .iter()
                .map(|(place, &moods)| Step { label: format!("turn {place}"), moods })
                .collect();
        };
        let start = |step: usize| whole.start + whole.end.duration_since(whole.start) / STEPS as i32 * step as i32;
        let mut steps: Vec<_> =
            (0..STEPS).map(|step| Step { label: minute(start(step)), moods: Moods::default() }).collect();
        self.by_time.iter().for_each(|(&second, &moods)| steps[whole.step(time(second), STEPS)].moods.add(moods));
        steps
    }
}
