//! Finds tight groups of complaints, and gathers them into the few broad themes that people would name.
//!
//! The largest tight groups are the first centres of spherical k-means. Neighbouring centres are then merged, the
//! cheapest pair first, until few are left. A text that is near no centre stays in its tight group.

use std::cmp::Reverse;
use std::collections::HashMap;

use compact_str::CompactString;
use itertools::Itertools;

use super::islands::{SEARCHED_TEXTS, islands};
use super::linkage::{ALIKE, link};
use super::meanings::Meaning;
use super::vectors::{add, dot, length, products, sum, unit};
use super::words::stems;

/// The centres are fitted to this many texts at most, which bounds the memory.
const FITTED: usize = 12_000;
/// What all texts share is half discounted at this many. A few texts may well share their fault.
const HALF_DISCOUNTED: f32 = 200.0;
/// Texts are less alike by this much once all that they share is gone.
const SHARED_LIKENESS: f32 = 0.09;

/// Each narrower cut of a tight group asks for this much more likeness.
const NARROWER: f32 = 0.08;
const NARROWER_CUTS: usize = 2;

/// A word speaks for the texts that hold it once there are this many...
const WORD_TEXTS: usize = 4;
/// ...and with half of its weight at this many.
const WORD_HALF_WEIGHT: f32 = 40.0;
/// Words that say less than this together are not scaled up to a unit vector.
const FAINT_WORDS: f32 = 0.15;

const SEED_TEXTS: usize = 3;
const TEXTS_FOR_A_SEED: usize = 20;
const FEWEST_SEEDS: usize = 100;
const MOST_SEEDS: usize = 300;
/// A text joins a centre if it is at least this share as close to it as the members are on average.
const NEAR_ENOUGH: f32 = 0.45;

/// As many as a reader takes in. More remain where they are not related.
const THEMES: usize = 20;
/// The cosine between centres from which they are related.
const RELATED: f32 = 0.45;
/// A merge costs the cosine that texts lose to their centre. Two centres that cost this little are one theme...
const CHEAP: f32 = 1.5;
/// ...and none are merged that cost more than this for each text of the input.
const DEAR: f32 = 0.01;

/// A text and its meaning.
pub(super) type Item<'a> = (&'a str, &'a Meaning);

pub(super) struct Grouping<'a> {
    items: &'a [Item<'a>],
    /// The direction that the texts share, and how much of it is taken from each.
    shared: Vec<f32>,
    discount: f32,
    /// The largest first. Each item is in one.
    tight: Vec<Vec<usize>>,
}

/// Sums over the members.
#[derive(Clone, Default)]
struct Centre {
    /// It says which centre is nearest.
    point: Vec<f32>,
    /// It says what is near at all.
    meaning: Vec<f32>,
    size: usize,
}

/// A text as the centre of itself alone.
type Text = Centre;

impl<'a> Grouping<'a> {
    /// The order of `items` must have nothing to do with their times, or chance groups would look like trends.
    pub fn new(items: &'a [Item<'a>], progress: impl FnMut(usize)) -> Self {
        let shared = unit(sum(items.iter().take(FITTED).map(|(_, meaning)| meaning.vector())));
        let discount = items.len() as f32 / (items.len() as f32 + HALF_DISCOUNTED);
        let mut grouping = Self { items, shared, discount, tight: Vec::new() };
        grouping.tight = link(items.len(), grouping.alike(), |at| grouping.own(at), progress);
        grouping.tight.sort_by_key(|members| Reverse(members.len()));
        grouping
    }

    /// The tight groups, and then their ever narrower parts. A new fault may be only a part of an old subject.
    pub fn nested(&self) -> Vec<Vec<usize>> {
        let cuts = (1..=NARROWER_CUTS).scan(self.tight.clone(), |groups, cut| {
            let alike = self.alike() + cut as f32 * NARROWER;
            let parts = groups.iter().filter(|members| members.len() > SEED_TEXTS).flat_map(|members| {
                let parts = link(members.len(), alike, |at| self.own(members[at]), drop);
                parts.into_iter().map(|part| part.into_iter().map(|at| members[at]).collect_vec())
            });
            *groups = parts.collect();
            Some(groups.clone())
        });
        let all = self.tight.iter().cloned().chain(cuts.flatten());
        all.update(|members| members.sort_unstable()).unique().collect()
    }

    /// The small groups that are least like the rest. See [`islands`].
    pub fn islands(&self, seeds: &[Vec<usize>]) -> Vec<Vec<usize>> {
        if !SEARCHED_TEXTS.contains(&self.items.len()) {
            return Vec::new();
        }
        islands(&(0..self.items.len()).map(|at| self.own(at)).collect_vec(), seeds)
    }

    /// Each item is in one.
    pub fn themes(&self) -> Vec<Vec<usize>> {
        let words = self.word_meanings();
        let text = |at: usize| self.text(at, &words);
        let fitted = (0..self.items.len().min(FITTED)).map(text).collect_vec();
        let seeds = self.tight.iter().take_while(|members| members.len() >= SEED_TEXTS);
        let seeds = seeds.take((fitted.len() / TEXTS_FOR_A_SEED).clamp(FEWEST_SEEDS, MOST_SEEDS));
        let seed = |members: &Vec<usize>| members.iter().take(FITTED / MOST_SEEDS).map(|&at| text(at)).collect_vec();
        let centres = seeds.map(|members| Centre::of(&seed(members))).collect();
        let centres = refine(merge(refine(centres, &fitted, 2), fitted.len()), &fitted, 6);

        let (mut themes, mut placed) = (vec![Vec::new(); centres.len()], Vec::with_capacity(self.items.len()));
        placed.extend(nearest(&centres, &fitted));
        drop(fitted);
        while placed.len() < self.items.len() {
            let rest = (placed.len()..self.items.len()).take(FITTED).map(text).collect_vec();
            placed.extend(nearest(&centres, &rest));
        }
        for (at, theme) in placed.iter().enumerate() {
            theme.iter().for_each(|&theme| themes[theme].push(at));
        }
        let strays = |members: &Vec<usize>| members.iter().copied().filter(|&at| placed[at].is_none()).collect_vec();
        themes.into_iter().chain(self.tight.iter().map(strays)).filter(|members| !members.is_empty()).collect()
    }

    fn alike(&self) -> f32 {
        ALIKE - self.discount * SHARED_LIKENESS
    }

    /// The meaning without what all of the texts share.
    fn own(&self, at: usize) -> Vec<f32> {
        let mut vector = self.items[at].1.vector();
        let shared = dot(&vector, &self.shared);
        add(&mut vector, -self.discount * shared, &self.shared);
        unit(vector)
    }

    /// A word means what the texts that hold it mean. So its translations mean much the same.
    fn word_meanings(&self) -> HashMap<CompactString, Vec<f32>> {
        let stems = self.items.iter().take(FITTED).map(|(text, _)| stems(text)).collect_vec();
        let (counts, mut meanings) = (stems.iter().flatten().counts(), HashMap::new());
        for (at, stems) in stems.iter().enumerate() {
            let own = self.own(at);
            for stem in stems.iter().filter(|&stem| counts[stem] >= WORD_TEXTS) {
                add(meanings.entry(stem.clone()).or_default(), 1.0 / (counts[stem] as f32 + WORD_HALF_WEIGHT), &own);
            }
        }
        meanings
    }

    /// Its words draw a text towards the fault that it names, and away from its tone and its particulars.
    fn text(&self, at: usize, words: &HashMap<CompactString, Vec<f32>>) -> Text {
        let (text, meaning) = self.items[at];
        let (mut point, words) = (self.own(at), sum(stems(text).iter().filter_map(|stem| words.get(stem))));
        add(&mut point, 1.0 / length(&words).max(FAINT_WORDS), &words);
        Text { point: unit(point), meaning: meaning.vector(), size: 1 }
    }
}

impl Centre {
    fn of<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut centre = Self::default();
        for part in parts {
            add(&mut centre.point, 1.0, &part.point);
            add(&mut centre.meaning, 1.0, &part.meaning);
            centre.size += part.size;
        }
        centre
    }
}

/// The dot products of the points, and those of the meanings, row after row.
fn likenesses(rows: &[Centre], columns: &[Centre]) -> [Vec<f32>; 2] {
    let parts: [fn(&Centre) -> &[f32]; 2] = [|it| &it.point, |it| &it.meaning];
    parts.map(|part| products(&rows.iter().map(part).collect_vec(), &columns.iter().map(part).collect_vec()))
}

/// For each text, the nearest of the centres that are near enough.
fn nearest(centres: &[Centre], texts: &[Text]) -> Vec<Option<usize>> {
    let [points, meanings] = likenesses(texts, centres);
    let lengths = centres.iter().map(|centre| length(&centre.point)).collect_vec();
    let least = centres.iter().map(|it| NEAR_ENOUGH * dot(&it.meaning, &it.meaning) / it.size as f32).collect_vec();
    let of_row = |row: usize| {
        let near = (0..centres.len()).filter(|&centre| meanings[row + centre] >= least[centre]);
        near.max_by(|&a, &b| (points[row + a] / lengths[a]).total_cmp(&(points[row + b] / lengths[b])))
    };
    (0..texts.len()).map(|text| of_row(text * centres.len())).collect()
}

fn refine(mut centres: Vec<Centre>, texts: &[Text], rounds: usize) -> Vec<Centre> {
    for _ in 0..rounds {
        let mut members = vec![Vec::new(); centres.len()];
        for (text, centre) in texts.iter().zip(nearest(&centres, texts)) {
            centre.into_iter().for_each(|centre| members[centre].push(text));
        }
        centres = members.into_iter().filter(|members| !members.is_empty()).map(Centre::of).collect();
    }
    centres
}

fn merge(mut centres: Vec<Centre>, texts: usize) -> Vec<Centre> {
    let count = centres.len();
    let ([mut points, mut meanings], mut left) = (likenesses(&centres, &centres), (0..count).collect_vec());
    loop {
        let entries = |matrix: &[f32], a: usize, b: usize| [(a, a), (b, b), (a, b)].map(|(a, b)| matrix[a * count + b]);
        let cost = |(a, b): (usize, usize)| {
            let ([aa, bb, ab], [own_a, own_b, between]) = (entries(&points, a, b), entries(&meanings, a, b));
            let cost = aa.sqrt() + bb.sqrt() - (aa + bb + 2.0 * ab).sqrt();
            (between >= RELATED * (own_a * own_b).sqrt()).then_some((a, b, cost))
        };
        let affordable = if left.len() > THEMES { CHEAP.max(DEAR * texts as f32) } else { CHEAP };
        let pairs = left.iter().enumerate().flat_map(|(at, &a)| left[at + 1..].iter().map(move |&b| (a, b)));
        let cheapest = pairs.filter_map(cost).min_by(|x, y| x.2.total_cmp(&y.2));
        let Some((a, b, _)) = cheapest.filter(|&(.., cost)| cost <= affordable) else {
            return left.into_iter().map(|at| std::mem::take(&mut centres[at])).collect();
        };
        for matrix in [&mut points, &mut meanings] {
            (0..count).for_each(|other| matrix[a * count + other] += matrix[b * count + other]);
            (0..count).for_each(|other| matrix[other * count + a] += matrix[other * count + b]);
        }
        centres[a] = Centre::of([&centres[a], &centres[b]]);
        left.retain(|&at| at != b);
    }
}
