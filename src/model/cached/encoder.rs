//! Encodes each text once, in batches, and keeps the results in a cache that is bounded in bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;
use itertools::Itertools;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::layout::{Layout, Piece};
use super::{ENCODE, ENCODE_FP16};
use crate::dialogue::stable_hash;
use crate::model::bundle::{Bundle, TOKENIZER};
use crate::model::tokens::{Token, Tokenizer};
use crate::model::workers::{spread, within_budget};
use crate::model::{Device, Session, Usage};

const CACHE_BYTES: u64 = 32 << 20;

/// Small enough for a run's activations to stay in a core's cache.
const CPU_RUN_TOKENS: usize = 192;
const GPU_RUN_TOKENS: usize = 8192;

/// What the encoder makes of one text. It is rounded to fp16 at once, so a hit equals a miss.
pub(super) struct Encoded {
    pub vector: Box<[f16]>,
    /// A vector for each token, end to end.
    pub token_vectors: Box<[f16]>,
    pub token_bytes: Box<[Range<u32>]>,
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
    sessions: Vec<Session>,
    on_gpu: bool,
    /// Keyed by a hash, so it holds no text.
    cache: Cache<[u8; 16], Arc<Encoded>, Bytes>,
    pub usage: Usage,
}

impl Encoder {
    pub fn load(bundle: &Bundle, device: Device, threads: usize) -> Result<Self> {
        let on_gpu = matches!(device, Device::Cuda(_));
        let graph = if on_gpu { ENCODE_FP16 } else { ENCODE };
        Ok(Self {
            tokenizer: Tokenizer::new(bundle.file(TOKENIZER)?)?,
            sessions: spread(&mut vec![(); threads], vec![(); threads], |(), ()| Session::load(bundle, graph, device))?,
            on_gpu,
            cache: Cache::with_weighter(CACHE_BYTES, Bytes),
            usage: Usage::default(),
        })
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
        let tokens = self.tokenize(texts)?;
        let mut meanings = vec![Vec::new(); texts.len()];
        let parts = self.run(&tokens, ["meanings"], |layout, [rows]| {
            let rows = rows.chunks(rows.len() / layout.placed().count());
            layout.placed().zip(rows).map(|((piece, _), row)| (piece.text, row.to_vec())).collect()
        })?;
        for (text, part) in parts {
            add_to(&mut meanings[text], &part);
        }
        for meaning in &mut meanings {
            let length = meaning.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::EPSILON);
            meaning.iter_mut().for_each(|x| *x /= length);
        }
        Ok(meanings)
    }

    pub fn time_bare(&mut self, texts: &[&str]) -> Result<Duration> {
        let tokens = self.tokenize(texts)?;
        let pieces = self.pieces(&tokens);
        let feeds = self.runs(&pieces).into_iter().map(|run| Layout::new(run).feed(self.tokenizer.frame)).collect();
        let started = Instant::now();
        spread(&mut self.sessions, feeds, |session, feed| session.run(feed, []))?;
        Ok(started.elapsed())
    }

    fn encode(&mut self, texts: &[&str]) -> Result<Vec<Encoded>> {
        let tokens = self.tokenize(texts)?;
        let mut parts = self.run(&tokens, ["vectors", "tokens"], |layout, [vectors, token_vectors]| {
            let width = token_vectors.len() / layout.size();
            let vectors = vectors.chunks(vectors.len() / layout.placed().count());
            let parts = layout.placed().zip(vectors).map(|((piece, own), vector)| {
                (
                    (piece.text, piece.start),
                    vector.to_vec(),
                    Vec::<f16>::from_f32_slice(&token_vectors[own.start * width..own.end * width]),
                )
            });
            parts.collect()
        })?;
        parts.sort_unstable_by_key(|&(place, ..)| place);
        let encoded = parts.chunk_by(|a, b| a.0.0 == b.0.0).zip(&tokens).map(|(parts, tokens)| {
            let mut vector = Vec::new();
            parts.iter().for_each(|(_, part, _)| add_to(&mut vector, part));
            Encoded {
                vector: Vec::from_f32_slice(&vector).into(),
                token_vectors: parts.iter().map(|(.., part)| &part[..]).collect_vec().concat().into(),
                token_bytes: tokens.iter().map(|token| token.bytes.start as u32..token.bytes.end as u32).collect(),
            }
        });
        Ok(encoded.collect())
    }

    fn tokenize(&mut self, texts: &[&str]) -> Result<Vec<Vec<Token>>> {
        spread(&mut self.sessions, texts.to_vec(), |_, text| self.tokenizer.tokens(text))
    }

    /// Runs the graph over all pieces of all texts, and has `split` take each run's outputs apart.
    fn run<const N: usize, T: Send>(
        &mut self,
        tokens: &[Vec<Token>],
        outputs: [&str; N],
        split: impl Fn(&Layout, [Vec<f32>; N]) -> Vec<T> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = self.pieces(tokens);
        let (runs, frame) = (self.runs(&pieces), self.tokenizer.frame);
        let parts = spread(&mut self.sessions, runs, |session, run| {
            let layout = Layout::new(run);
            Ok(split(&layout, session.run(layout.feed(frame), outputs)?))
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// Longest first.
    fn pieces<'a>(&mut self, tokens: &'a [Vec<Token>]) -> Vec<Piece<'a>> {
        let pieces = tokens.iter().enumerate().flat_map(|(text, tokens)| Piece::cut(text, tokens));
        let pieces = pieces.sorted_by_key(|piece| std::cmp::Reverse(piece.framed_length())).collect_vec();
        self.usage.tokens += pieces.iter().map(Piece::framed_length).sum::<usize>() as u64;
        pieces
    }

    /// On the CPU only pieces of equal length run together. Padding would reorder floating-point sums,
    /// and int8 rounding would blow that up until a result depended on its batch mates.
    fn runs<'a>(&self, pieces: &'a [Piece<'a>]) -> Vec<&'a [Piece<'a>]> {
        if self.on_gpu {
            return within_budget(pieces, GPU_RUN_TOKENS, Piece::framed_length);
        }
        let alike = pieces.chunk_by(|a, b| a.framed_length() == b.framed_length());
        alike.flat_map(|alike| within_budget(alike, CPU_RUN_TOKENS, Piece::framed_length)).collect()
    }
}

fn add_to(sum: &mut Vec<f32>, part: &[f32]) {
    sum.resize(part.len(), 0.0);
    sum.iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
}

pub(super) fn widened<'a>(parts: impl Iterator<Item = &'a [f16]>) -> Vec<f32> {
    parts.collect_vec().concat().to_f32_vec()
}
