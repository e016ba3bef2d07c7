//! Keeps a GPU busy. Each thread has a copy of the model, so while one tokenises or scores, another has the GPU.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::batching::workers::spread;
use super::interface::{Info, Model, Pairs, Usage};
use super::kinds::cached::grid::by_dialogue;
use super::prediction::Prediction;
use crate::dialogue::Window;

/// A lane gets at least this many turns where there are enough, since each run on a GPU has a fixed cost.
const LANE_TURNS: usize = 32;

pub(super) struct Lanes {
    lanes: Vec<Box<dyn Model>>,
    info: Info,
}

impl Lanes {
    /// `load` gives a model that uses one thread.
    pub fn load(count: usize, load: impl Fn() -> Result<Box<dyn Model>> + Sync) -> Result<Self> {
        let lanes = spread(&mut vec![(); count], vec![(); count], |(), ()| load())?;
        Ok(Self { info: Info { threads: count, ..lanes[0].info().clone() }, lanes })
    }

    fn share<'a, T>(&self, items: &'a [T]) -> Vec<&'a [T]> {
        items.chunks(items.len().div_ceil(self.lanes.len()).max(LANE_TURNS)).collect()
    }
}

impl Model for Lanes {
    fn info(&self) -> &Info {
        &self.info
    }

    /// A dialogue's windows stay together, so that few turns are encoded in two lanes.
    fn predict(&mut self, windows: &[Window], pairs: Pairs) -> Result<Vec<Prediction>> {
        by_dialogue(windows, |windows| {
            let shares = self.share(windows);
            spread(&mut self.lanes, shares, |lane, share| {
                lane.predict(&share.iter().copied().cloned().collect_vec(), pairs)
            })
        })
    }

    fn windows_at_once(&self) -> usize {
        self.lanes.len() * LANE_TURNS
    }

    fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let shares = self.share(texts);
        Ok(spread(&mut self.lanes, shares, |lane, share| lane.meanings(share))?.into_iter().flatten().collect())
    }

    fn forget(&mut self, text: &str) {
        self.lanes.iter_mut().for_each(|lane| lane.forget(text));
    }

    fn time_bare(&mut self, windows: &[Window]) -> Result<Duration> {
        self.lanes[0].time_bare(windows)
    }

    fn take_usage(&mut self) -> Usage {
        self.lanes.iter_mut().map(|lane| lane.take_usage()).fold(Usage::default(), |sum, next| Usage {
            cache_hits: sum.cache_hits + next.cache_hits,
            disk_hits: sum.disk_hits + next.disk_hits,
            cache_misses: sum.cache_misses + next.cache_misses,
            tokens: sum.tokens + next.tokens,
            pairs: sum.pairs + next.pairs,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::Arc;

    use super::*;
    use crate::dialogue::Turn;
    use crate::model::{Device, Settings, load};

    #[test]
    fn lanes_give_what_one_model_gives() {
        let one = || load(&Settings { bundle: None, device: Device::Cpu, threads: NonZeroUsize::new(1) });
        let texts =
            (0..80).map(|at| format!("Order {at} {}", ["came", "is broken, I am furious", "is great!"][at % 3]));
        let texts = texts.collect_vec();
        // Eight dialogues take turns. Each model gets turns of its own, since a turn keeps its vector.
        let judged = |model: &mut dyn Model| {
            let turns = texts.iter().map(|text| Arc::new(Turn::new(None, None, text))).collect_vec();
            let window =
                |at: usize| Window::new(turns[at].clone(), turns[..at].iter().rev().skip(7).step_by(8).cloned());
            let predictions = model.predict(&(0..turns.len()).map(window).collect_vec(), Pairs::Causes).unwrap();
            let causes = |it: &Prediction| it.causes().map(|pair| (pair.distance, pair.bytes.clone())).collect_vec();
            predictions.iter().map(|it| (it.emotion, causes(it))).collect_vec()
        };
        let mut lanes = Lanes::load(2, one).unwrap();
        assert_eq!(judged(&mut lanes), judged(&mut *one().unwrap()));
        assert!(lanes.lanes.iter_mut().all(|lane| lane.take_usage().tokens > 0));
    }
}
