//! Sorts one tenant's complaints into themes: the catalog's where one fits, and the rest afresh.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use super::catalog::{Catalog, Ids};
use super::classifier::Classifier;
use super::complaints::{candidates, main_causes};
use super::dialogue::{Dialogue, Mention, push_sparingly};
use super::labels::Labeller;
use super::meanings::{Meaning, Meanings};
use super::reason::{Frame, Pick, Theme};
use super::surges::surges;
use super::themes::{Grouping, Item};
use super::trend::Counts;
use super::words::Shared;
use crate::dialogue::stable_hash;

/// A few dialogues often double by chance, but seldom grow by this factor.
const SOARED: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Encoding,
    Grouping,
}

pub(super) struct Sorter<'a, 'b> {
    pub catalog: &'a Catalog,
    pub classifier: Classifier,
    pub meanings: Meanings<'a, 'b>,
    pub topic: Option<Regex>,
    pub frame: &'a Frame,
    /// The chance of a false surge that one tenant may have.
    pub level: f64,
    pub progress: &'a mut dyn FnMut(Stage, usize, usize),
}

/// A text weighs the same however often it is said, so a canned line cannot take a theme over.
struct Wording<'a> {
    /// Without what the input shares.
    text: String,
    meaning: Meaning,
    entry: Option<usize>,
    picks: Vec<Pick<'a>>,
}

/// A theme as places among the wordings.
struct Draft {
    entry: Option<usize>,
    members: Vec<usize>,
    surged: bool,
}

impl Sorter<'_, '_> {
    /// The themes, and the complaints that name no fault. Each dialogue comes with its number, and with whether it is
    /// of this period.
    pub fn sort<'a>(&mut self, dialogues: &[(usize, &'a Dialogue, bool)]) -> Result<(Vec<Theme<'a>>, Theme<'a>)> {
        let (vague, wordings): (Vec<_>, Vec<_>) =
            self.wordings(dialogues)?.into_iter().partition(|it| it.entry.is_none() && it.meaning.is_vague());
        let items = wordings.iter().map(|wording| (&*wording.text, &wording.meaning)).collect_vec();
        let drafts = self.drafts(&wordings, &items);

        let (labeller, mut ids) = (Labeller::new(&items), Ids::beside(self.catalog));
        let picks = vague.into_iter().flat_map(|wording| wording.picks).collect();
        let vague = Theme { id: ids.next("no-fault"), label: "No fault is named".into(), picks, ..Theme::default() };
        let themes = drafts.into_iter().sorted_by_key(|draft| Reverse(draft.members.len())).map(|draft| {
            let members = labeller.typical_first(draft.members);
            let (id, label) = match draft.entry.map(|at| &self.catalog.reasons[at]) {
                Some(entry) => (entry.id.clone(), entry.name.clone()),
                None => {
                    let label = labeller.label(&members);
                    (ids.next(&label), label)
                }
            };
            let picks = members.iter().map(|&at| &wordings[at]).flat_map(|wording| {
                // Among a dialogue's rows, a surge comes after the catalog's reason that it lies in.
                let later = usize::from(wording.entry != draft.entry);
                wording.picks.iter().map(move |&pick| Pick { order: (pick.order.0, pick.order.1 + later), ..pick })
            });
            let picks = picks.collect();
            Theme { id, label, in_catalog: draft.entry.is_some(), surged: draft.surged, picks }
        });
        Ok((themes.collect(), vague))
    }

    /// In the order of their hashes, which has nothing to do with their times or with the order of the input.
    fn wordings<'a>(&mut self, dialogues: &[(usize, &'a Dialogue, bool)]) -> Result<Vec<Wording<'a>>> {
        let speakers = dialogues.iter().map(|&(_, dialogue, _)| candidates(dialogue)).collect_vec();
        let mut said = speakers.iter().flatten().flatten().map(|it| &*it.mention.text).unique().collect_vec();
        said.sort_by_cached_key(|text| stable_hash(&[text]));
        let shared = Shared::of(&said, self.topic.clone());
        let texts = said.iter().map(|text| shared.discount(text)).collect_vec();
        // A catalog's counts must not depend on the rest of the input, so it reads each text whole.
        let whole = !self.catalog.reasons.is_empty();
        let read = if whole { said.clone() } else { texts.iter().map(String::as_str).collect() };
        let meanings = self.meanings.of(&read, |done| (self.progress)(Stage::Encoding, done, read.len()))?;

        let places: HashMap<&str, usize> = said.iter().copied().zip(0..).collect();
        let place = |mention: &Mention| places[&*mention.text];
        let mut picks = vec![Vec::new(); said.len()];
        for (&(number, dialogue, is_current), speakers) in dialogues.iter().zip(&speakers) {
            let causes =
                speakers.iter().flat_map(|turns| main_causes(turns, |it| &meanings[place(it)]).into_iter().zip(0..));
            let ranked =
                causes.sorted_by_key(|&(mention, rank)| (meanings[place(mention)].is_vague(), rank, mention.time));
            for ((mention, _), rank) in ranked.zip(0..) {
                let pick = Pick { dialogue, mention, is_current, order: (number, 2 * rank) };
                push_sparingly(&mut picks[place(mention)], pick);
            }
        }
        let picked = itertools::izip!(said, texts, meanings, picks).filter(|(.., picks)| !picks.is_empty());
        let wording = |(said, text, meaning, picks)| Wording {
            entry: self.classifier.assign(said, &meaning),
            text,
            meaning,
            picks,
        };
        Ok(picked.map(wording).collect())
    }

    fn drafts(&mut self, wordings: &[Wording], items: &[Item]) -> Vec<Draft> {
        let mut by_entry = BTreeMap::<_, Vec<_>>::new();
        wordings.iter().enumerate().for_each(|(at, wording)| by_entry.entry(wording.entry).or_default().push(at));
        let rest = by_entry.remove(&None).unwrap_or_default();
        let rest_items = rest.iter().map(|&at| items[at]).collect_vec();
        let grouping = Grouping::new(&rest_items, |done| (self.progress)(Stage::Grouping, done, rest.len()));
        let found = grouping.themes().into_iter().map(|members| (None, members.iter().map(|&at| rest[at]).collect()));
        let mut drafts =
            found.chain(by_entry).map(|(entry, members)| Draft { entry, members, surged: false }).collect();
        if self.frame.compares {
            let whole = (rest.len() < items.len())
                .then(|| Grouping::new(items, |done| (self.progress)(Stage::Grouping, done, items.len())));
            self.single_out_surges(&whole.unwrap_or(grouping), wordings, &mut drafts);
        }
        drafts
    }

    /// A small outage would drown in a broad theme, so each narrow group that rises beyond chance becomes a theme.
    /// A catalog's reason keeps its members too, since its count must not depend on the period before.
    fn single_out_surges(&self, grouping: &Grouping, wordings: &[Wording], drafts: &mut Vec<Draft>) {
        let tally = |members: &[usize]| self.frame.tally(members.iter().flat_map(|&at| &wordings[at].picks));
        let all = self.frame.tally(wordings.iter().flat_map(|wording| &wording.picks));
        let counts = |members: &[usize]| Counts::new(tally(members), (all.0 as f64, all.1 as f64));
        let mut homes = vec![0; wordings.len()];
        drafts.iter().enumerate().for_each(|(home, draft)| draft.members.iter().for_each(|&at| homes[at] = home));
        for surge in surges(grouping, self.level, counts) {
            let (own, shares) = (surge.iter().collect::<HashSet<_>>(), surge.iter().map(|&at| homes[at]).counts());
            // Where the rest of its theme has soared too, the whole theme is the surge.
            let rises_whole = |&(&home, &share): &(&usize, &usize)| {
                let (now, before) =
                    tally(&drafts[home].members.iter().copied().filter(|at| !own.contains(at)).collect_vec());
                2 * share > surge.len() && now >= SOARED * before && now * all.1 >= SOARED * before * all.0
            };
            if let Some((&home, _)) = shares.iter().find(rises_whole) {
                drafts[home].surged = true;
                continue;
            }
            for &home in shares.keys() {
                if drafts[home].entry.is_none() {
                    drafts[home].members.retain(|at| !own.contains(at));
                }
            }
            drafts.push(Draft { entry: None, members: surge, surged: true });
        }
        drafts.retain(|draft| !draft.members.is_empty());
    }
}
