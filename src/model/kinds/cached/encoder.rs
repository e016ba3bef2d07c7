//! Encodes each text once, in batches, and keeps the results in a cache that is bounded in bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use itertools::{Itertools, izip};
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::focus::{Focus, OUTBURST};
use crate::dialogue::stable_hash;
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

const CACHE_BYTES: u64 = 32 << 20;

/// What the encoder makes of one text. It is rounded to fp16 at once, so a hit equals a miss.
pub(super) struct Encoded {
    pub vector: Box<[f16]>,
    /// A vector for each token that can be part of a span, end to end.
    pub token_vectors: Box<[f16]>,
    pub token_bytes: Box<[Range<u32>]>,
    /// `None` where the bundle gives no signals.
    pub signals: Option<SignalScores>,
}

#[derive(Clone)]
struct Bytes;

impl Weighter<[u8; 16], Arc<Encoded>> for Bytes {
    fn weight(&self, _: &[u8; 16], text: &Arc<Encoded>) -> u64 {
        (size_of::<Encoded>()
            + size_of_val(&*text.vector)
            + size_of_val(&*text.token_vectors)
            + size_of_val(&*text.token_bytes)) as u64
    }
}

pub(super) struct Encoder {
    pub tokenizer: Tokenizer,
    pub runner: Runner,
    threads: usize,
    focus: Focus,
    /// Keyed by a hash, so it holds no text.
    cache: Cache<[u8; 16], Arc<Encoded>, Bytes>,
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
            cache: Cache::with_weighter(CACHE_BYTES, Bytes),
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
            match self.cache.get(&stable_hash(&[text])) {
                Some(encoded) => {
                    self.usage.cache_hits += 1;
                    known.insert(text, encoded.clone());
                }
                None => missing.push(text),
            }
        }
        self.usage.cache_misses += missing.len() as u64;
        for (&text, encoded) in missing.iter().zip(self.encode(&missing)?) {
            let encoded = Arc::new(encoded);
            self.cache.insert(stable_hash(&[text]), encoded.clone());
            known.insert(text, encoded);
        }
        Ok(())
    }

    pub fn forget(&mut self, text: &str) {
        self.cache.remove(&stable_hash(&[text]));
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
