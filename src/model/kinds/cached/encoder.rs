//! Encodes, in batches, the texts that the cache lacks.

use std::collections::HashMap;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use itertools::{Itertools, izip};

use super::cache::{Cache, Encoded};
use super::focus::{Focus, OUTBURST};
use crate::model::batching::layout::{Layout, Piece};
use crate::model::batching::passages::passages;
use crate::model::batching::runner::{ENCODE, Placement, Runner};
use crate::model::batching::workers::spread;
use crate::model::bundle::{Bundle, SCORE, TOKENIZER};
use crate::model::interface::Usage;
use crate::model::onnx::device::Device;
use crate::model::onnx::session::Session;
use crate::model::prediction::{SignalScores, sigmoid};
use crate::model::text::tokens::{Token, Tokenizer};

pub(super) struct Encoder {
    pub tokenizer: Tokenizer,
    pub runner: Runner,
    threads: usize,
    focus: Focus,
    pub cache: Cache,
    pub usage: Usage,
}

impl Encoder {
    pub fn load(bundle: &Bundle, placement: Placement) -> Result<Self> {
        // These two take about equally long, and are most of the time to a first result.
        let (runner, tokenizer) = thread::scope(|scope| {
            let tokenizer = scope.spawn(|| Tokenizer::new(bundle.file(TOKENIZER)?));
            (Runner::load(bundle, &ENCODE, placement), tokenizer.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let mut encoder = Self {
            tokenizer: tokenizer?,
            runner: runner?,
            threads: placement.threads,
            focus: Focus { score: Session::load(bundle, SCORE, Device::Cpu)?, outburst: Vec::new() },
            cache: Cache::new(),
            usage: Usage::default(),
        };
        encoder.focus.outburst = encoder.encode(&[OUTBURST])?[0].vector.to_f32_vec();
        Ok(encoder)
    }

    /// Adds to `known` every one of `texts` that it lacks.
    pub fn fetch<'a>(
        &mut self,
        texts: impl Iterator<Item = &'a str>,
        known: &mut HashMap<&'a str, Arc<Encoded>>,
    ) -> Result<()> {
        let mut missing = Vec::new();
        for text in texts.unique() {
            if known.contains_key(text) {
                continue;
            }
            match self.cache.get(text, &mut self.usage) {
                Some(encoded) => drop(known.insert(text, encoded)),
                None => missing.push(text),
            }
        }
        for (&text, encoded) in missing.iter().zip(self.encode(&missing)?) {
            known.insert(text, self.cache.insert(text, encoded));
        }
        Ok(())
    }

    pub fn meanings(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let (tokens, frame) = (self.tokenize(texts)?, self.tokenizer.frame);
        let pieces = tokens.iter().enumerate().flat_map(|(text, tokens)| Piece::cut(text, tokens)).collect_vec();
        let split = |layout: &Layout, [rows]: [Vec<f32>; 1]| layout.each(&rows).map(<[f32]>::to_vec).collect();
        let parts = self.runner.run(&pieces, |layout| layout.inputs(frame), ["meanings"], split)?;
        let mut meanings = vec![Vec::new(); texts.len()];
        for (piece, part) in pieces.iter().zip(parts) {
            add_to(&mut meanings[piece.text], &part);
        }
        for meaning in &mut meanings {
            let length = meaning.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::EPSILON);
            meaning.iter_mut().for_each(|x| *x /= length);
        }
        Ok(meanings)
    }

    /// It neither reads nor fills the cache.
    pub fn encode(&mut self, texts: &[&str]) -> Result<Vec<Encoded>> {
        let (tokens, frame) = (self.tokenize(texts)?, self.tokenizer.frame);
        let split = |layout: &Layout, [vectors, token_vectors, signals]: [Vec<f32>; 3]| {
            let width = token_vectors.len() / layout.size();
            let parts = izip!(layout.placed(), layout.each(&vectors), layout.each(&signals));
            let parts = parts.map(|((_, own), vector, signals)| {
                let token_vectors = Vec::<f16>::from_f32_slice(&token_vectors[own.start * width..own.end * width]);
                (vector.to_vec(), token_vectors, SignalScores::try_from(signals).ok().map(|logits| logits.map(sigmoid)))
            });
            parts.collect()
        };
        let pieces = tokens.iter().enumerate().flat_map(|(index, tokens)| {
            let passages = passages(texts[index], tokens);
            passages.into_iter().map(move |passage| Piece::whole(index, passage))
        });
        let pieces = pieces.collect_vec();
        let mut parts = self
            .runner
            .run(&pieces, |layout| layout.inputs(frame), ["vectors", "tokens", "signals"], split)?
            .into_iter();
        let encoded = pieces.chunk_by(|a, b| a.text == b.text).map(|pieces| {
            let (vectors, token_vectors, signals): (Vec<_>, Vec<_>, Vec<_>) =
                parts.by_ref().take(pieces.len()).collect();
            let near = if pieces.len() > 1 { self.focus.find(&vectors)? } else { 0..=0 };
            let tokens = pieces[near.clone()].iter().flat_map(|piece| piece.tokens);
            Ok(Encoded {
                vector: Vec::from_f32_slice(&vectors[*near.end()]).into(),
                token_vectors: token_vectors[near].concat().into(),
                token_bytes: tokens.map(|token| token.bytes.start as u32..token.bytes.end as u32).collect(),
                // A signal counts in whichever passage it stands.
                signals: signals.into_iter().flatten().reduce(|a, b| std::array::from_fn(|at| a[at].max(b[at]))),
            })
        });
        encoded.collect()
    }

    fn tokenize(&self, texts: &[&str]) -> Result<Vec<Vec<Token>>> {
        spread(&mut vec![(); self.threads], texts.to_vec(), |(), text| self.tokenizer.tokens(text))
    }
}

fn add_to(sum: &mut Vec<f32>, part: &[f32]) {
    sum.resize(part.len(), 0.0);
    sum.iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
}

pub(super) fn widened<'a>(parts: impl Iterator<Item = &'a [f16]>) -> Vec<f32> {
    parts.collect_vec().concat().to_f32_vec()
}
