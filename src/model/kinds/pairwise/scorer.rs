//! Runs any of the paper's networks over (target, candidate) pairs.

use std::ops::Range;
use std::ptr;

use anyhow::Result;
use itertools::{Itertools, izip};

use super::row::{Query, Row, Writer};
use super::{Architecture, Config};
use crate::dialogue::{Scores, Turn, Window};
use crate::model::batching::layout::Layout;
use crate::model::batching::passages::passages;
use crate::model::batching::runner::{ENCODE, Graphs, Placement, Runner};
use crate::model::batching::workers::{spread, within_budget};
use crate::model::bundle::{Bundle, SPAN, TOKENIZER};
use crate::model::onnx::array::Array;
use crate::model::onnx::session::Session;
use crate::model::prediction::{log_softmax, probabilities, sigmoid};
use crate::model::text::span::whole_words;
use crate::model::text::tokens::{Token, Tokenizer};

/// The first step of the two-step model.
pub const NAME_EMOTION: Graphs = Graphs { as_stored: "emotion.onnx", fp16: "emotion.fp16.onnx" };

/// Their token vectors are held until it is known which need a span.
const PAIRS_AT_ONCE: usize = 512;

/// Whether a pair's span is needed, given the pair's other scores and its target's emotions.
pub type WantsSpan<'a> = dyn Fn(&Query, &PairScores, Scores) -> bool + 'a;

/// What a network says of one pair. What it has no head for is zero.
#[derive(Clone, Debug, Default)]
pub struct PairScores {
    pub emotions: Scores,
    pub entailment: f32,
    /// The best span of the candidate's text.
    pub bytes: Range<usize>,
    /// That span's probability against there being none.
    pub span_confidence: f32,
}

pub struct Scorer {
    pub config: Config,
    pub(super) tokenizer: Tokenizer,
    pub(super) encoder: Runner,
    first_step: Option<Runner>,
    /// One for each thread, where there is a span head.
    span_heads: Vec<Session>,
}

/// What the span head needs of a row. The first of its slots stands for "no span".
struct Answer {
    /// Slots and their log probabilities: the first slot, and then the beam.
    starts: Vec<(usize, f32)>,
    conditions: Vec<f32>,
    tokens: Vec<f32>,
}

impl Scorer {
    pub fn load(bundle: &Bundle, placement: Placement) -> Result<Self> {
        let config: Config = bundle.manifest.config("pairwise")?;
        let first_step = || Runner::load(bundle, &NAME_EMOTION, placement);
        Ok(Self {
            config,
            tokenizer: Tokenizer::new(bundle.file(TOKENIZER)?)?,
            encoder: Runner::load(bundle, &ENCODE, placement)?,
            first_step: (config.model == Architecture::TwoStep).then(first_step).transpose()?,
            span_heads: if config.has_span_head() { placement.on_each_thread(bundle, SPAN)? } else { Vec::new() },
        })
    }

    /// The scores of each query. A target's queries must stand together.
    pub fn score(&mut self, queries: &[Query], wants_span: &WantsSpan) -> Result<Vec<PairScores>> {
        let named = self.name_emotions(queries)?;
        let mut queries = queries.to_vec();
        for (query, emotions) in queries.iter_mut().zip(&named) {
            query.emotion = emotions.likeliest_felt();
        }
        let mut writer = Writer::new(self.config, &self.tokenizer, &queries)?;
        if self.config.can_serve() {
            for (text, tokens) in &mut writer.turns {
                self.narrow(text, tokens)?;
            }
        }
        let mut scored = self.score_written(&writer, &queries, wants_span)?;
        scored.iter_mut().zip(named).for_each(|(pair, emotions)| pair.emotions = emotions);
        Ok(scored)
    }

    /// Reads each passage of a long turn alone, and keeps the tokens of the most emotional one.
    fn narrow(&mut self, text: &str, tokens: &mut Vec<Token>) -> Result<()> {
        let passages = passages(text, tokens);
        if passages.len() > 1 {
            let words = |passage: &[Token]| {
                text.get(passage[0].bytes.start..passage[passage.len() - 1].bytes.end).unwrap_or_default()
            };
            let windows = passages
                .iter()
                .map(|passage| Window::new(Turn::new(None, None, words(passage)).into(), []))
                .collect_vec();
            let queries = windows.iter().map(|window| Query::of(window, 0)).collect_vec();
            let writer = Writer::new(self.config, &self.tokenizer, &queries)?;
            let scored = self.score_written(&writer, &queries, &|_, _, _| false)?;
            let strengths = scored.iter().map(|pair| pair.emotions.strength());
            *tokens = passages[strengths.position_max_by(f32::total_cmp).unwrap_or_default()].to_vec();
        }
        Ok(())
    }

    fn score_written<'a>(
        &mut self,
        writer: &Writer<'a>,
        queries: &[Query<'a>],
        wants_span: &WantsSpan,
    ) -> Result<Vec<PairScores>> {
        let by_target = queries.chunk_by(|a, b| ptr::eq(a.target, b.target)).collect_vec();
        let mut scored = Vec::new();
        for targets in within_budget(&by_target, PAIRS_AT_ONCE, |queries| queries.len()) {
            let queries = targets.concat();
            let rows = queries.iter().enumerate().flat_map(|(at, &query)| writer.rows(query).map(move |row| (at, row)));
            let (owners, rows): (Vec<_>, Vec<_>) = rows.unzip();
            let (mut of_rows, answers): (Vec<_>, Vec<_>) = self.read(&rows.iter().collect_vec())?.into_iter().unzip();

            // Spans help to choose among a pair's rows, so the rows are merged both before and after them.
            let wanted = need_spans(targets, &by_query(&queries, &owners, &of_rows), wants_span);
            let asked = izip!(&owners, &rows, answers, &mut of_rows).filter(|&(&owner, ..)| wanted[owner]);
            self.place_spans(asked.filter_map(|(_, row, answer, pair)| Some((row, answer?, pair))).collect())?;
            scored.extend(by_query(&queries, &owners, &of_rows));
        }
        Ok(scored)
    }

    fn place_spans(&mut self, asked: Vec<(&Row, Answer, &mut PairScores)>) -> Result<()> {
        let placed = spread(&mut self.span_heads, asked, |head, (row, answer, pair)| {
            if let Some((first, last, confidence)) = answer.span(head)? {
                let tokens = &row.tokens[row.candidate.clone()];
                (pair.bytes, pair.span_confidence) = (tokens[first].bytes.start..tokens[last].bytes.end, confidence);
            }
            Ok(())
        });
        placed.map(drop)
    }

    /// Empty but for the two-step model.
    fn name_emotions(&mut self, queries: &[Query]) -> Result<Vec<Scores>> {
        let Some(runner) = &mut self.first_step else { return Ok(Vec::new()) };
        let writer = Writer::new(self.config, &self.tokenizer, queries)?;
        let by_target = queries.chunk_by(|a, b| a.target.text == b.target.text).collect_vec();
        let rows = by_target.iter().map(|queries| writer.target_row(&queries[0])).collect_vec();
        let (rows, frame) = (rows.iter().collect_vec(), self.tokenizer.frame);
        let named = runner.run(
            &Row::pieces(&rows),
            |layout| Row::inputs(&rows, layout, frame),
            ["emotions"],
            |layout, [logits]| layout.each(&logits).map(probabilities).collect(),
        )?;
        Ok(by_target.iter().zip(named).flat_map(|(queries, emotions)| vec![emotions; queries.len()]).collect())
    }

    fn read(&mut self, rows: &[&Row]) -> Result<Vec<(PairScores, Option<Answer>)>> {
        let (config, frame) = (self.config, self.tokenizer.frame);
        let split = |layout: &Layout, [emotions, entailments, starts, tokens, conditions]: [Vec<f32>; 5]| {
            let outputs = izip!(
                layout.placed(),
                layout.each(&emotions),
                layout.each(&entailments),
                layout.each(&starts),
                layout.each(&tokens),
                layout.each(&conditions)
            );
            let read = outputs.map(|((piece, _), emotions, entailment, starts, tokens, conditions)| {
                let entailment = entailment.first().map_or(0.0, |&logit| sigmoid(logit));
                let slots = rows[piece.text].candidate.len() + 1;
                let answer =
                    config.has_span_head().then(|| Answer::new(slots, config.beam.get(), starts, tokens, conditions));
                (PairScores { emotions: probabilities(emotions), entailment, ..PairScores::default() }, answer)
            });
            read.collect()
        };
        let outputs = ["emotions", "entailments", "starts", "tokens", "conditions"];
        self.encoder.run(&Row::pieces(rows), |layout| Row::inputs(rows, layout, frame), outputs, split)
    }
}

/// Whether each query needs its span. `pairs` has the scores of each target's queries in turn.
fn need_spans(targets: &[&[Query]], mut pairs: &[PairScores], wants_span: &WantsSpan) -> Vec<bool> {
    let wanted = targets.iter().flat_map(|queries| {
        let own = pairs.split_off(..queries.len()).unwrap_or_default();
        let emotions = mean_emotions(own);
        queries.iter().zip(own).map(move |(query, pair)| wants_span(query, pair, emotions))
    });
    wanted.collect()
}

/// Where a pair takes several rows, the emotion is their mean and the rest their best. `owners` has each row's query.
fn by_query(queries: &[Query], owners: &[usize], of_rows: &[PairScores]) -> Vec<PairScores> {
    let scored = queries.iter().enumerate().map(|(at, query)| {
        let of_rows =
            &of_rows[owners.partition_point(|&owner| owner < at)..owners.partition_point(|&owner| owner <= at)];
        let surety = |pair: &PairScores| (pair.entailment, pair.span_confidence);
        let best = of_rows.iter().reduce(|best, next| if surety(next) > surety(best) { next } else { best });
        let (best, text) = (best.cloned().unwrap_or_default(), &query.candidate().text);
        PairScores {
            emotions: mean_emotions(of_rows),
            bytes: if best.bytes.is_empty() { 0..text.len() } else { whole_words(text, best.bytes) },
            ..best
        }
    });
    scored.collect()
}

impl Answer {
    /// The three outputs are padded beyond `slots`.
    fn new(slots: usize, beam: usize, starts: &[f32], tokens: &[f32], conditions: &[f32]) -> Self {
        let width = tokens.len() / starts.len();
        let mut starts = log_softmax(&starts[..slots]).enumerate().collect_vec();
        starts[1..].sort_by(|(_, a), (_, b)| b.total_cmp(a));
        starts.truncate(beam.saturating_add(1));
        let conditions = starts.iter().flat_map(|(slot, _)| &conditions[slot * width..][..width]).copied().collect();
        Self { starts, conditions, tokens: tokens[..slots * width].into() }
    }

    /// The first and the last token of the candidate's best span, and its confidence.
    /// The best of the paper's k × k spans is the best end of one of its k starts.
    fn span(self, head: &mut Session) -> Result<Option<(usize, usize, f32)>> {
        let width = self.conditions.len() / self.starts.len();
        let (beams, slots) = (self.starts.len(), self.tokens.len() / width);
        let inputs = vec![
            ("tokens", Array::Floats(vec![beams, slots, width], self.tokens.repeat(beams))),
            ("conditions", Array::Floats(vec![beams, 1, width], self.conditions)),
        ];
        let [ends] = head.run(inputs, ["ends"])?;
        let spans = self.starts.iter().zip(ends.chunks(slots)).flat_map(|(&(first, of_start), ends)| {
            let ends = log_softmax(ends).enumerate().skip(first).take(if first == 0 { 1 } else { slots });
            ends.map(move |(last, of_end)| (first, last, of_start + of_end))
        });
        let spans = spans.collect_vec();
        let best = spans[1..].iter().max_by(|a, b| a.2.total_cmp(&b.2));
        Ok(best.map(|(first, last, score)| (first - 1, last - 1, sigmoid(score - spans[0].2))))
    }
}

pub(super) fn mean_emotions(scored: &[PairScores]) -> Scores {
    Scores::from_fn(|emotion| scored.iter().map(|it| it.emotions[emotion]).sum::<f32>() / scored.len() as f32)
}
