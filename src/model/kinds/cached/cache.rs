//! Keeps what the encoder made of each text, in a bounded cache in memory and perhaps a larger one on disk.

use std::ops::Range;
use std::sync::Arc;

use half::f16;
use quick_cache::Weighter;

use crate::dialogue::stable_hash;
use crate::halves;
use crate::model::disk_cache::DiskCache;
use crate::model::interface::Usage;
use crate::model::prediction::SignalScores;

const MEMORY_BYTES: u64 = 32 << 20;

/// What the encoder makes of one text. It is rounded to fp16 at once, so a hit equals a miss.
#[derive(Debug, PartialEq)]
pub(super) struct Encoded {
    pub vector: Box<[f16]>,
    /// A vector for each token that can be part of a span, end to end.
    pub token_vectors: Box<[f16]>,
    pub token_bytes: Box<[Range<u32>]>,
    /// `None` where the bundle gives no signals.
    pub signals: Option<SignalScores>,
}

impl Encoded {
    fn to_bytes(&self) -> Option<Vec<u8>> {
        let (vector, token_vectors) = (halves::to_bytes(&self.vector), halves::to_bytes(&self.token_vectors));
        postcard::to_allocvec(&(vector, token_vectors, &self.token_bytes, self.signals)).ok()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (vector, token_vectors, token_bytes, signals) = postcard::from_bytes(bytes).ok()?;
        let (vector, token_vectors) = (halves::from_bytes(vector)?, halves::from_bytes(token_vectors)?);
        Some(Self { vector, token_vectors, token_bytes, signals })
    }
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

pub(super) struct Cache {
    /// Keyed by a hash, so it holds no text.
    memory: quick_cache::unsync::Cache<[u8; 16], Arc<Encoded>, Bytes>,
    pub disk: Option<DiskCache>,
}

impl Cache {
    pub fn new() -> Self {
        Self { memory: quick_cache::unsync::Cache::with_weighter(MEMORY_BYTES, Bytes), disk: None }
    }

    pub fn get(&mut self, text: &str, usage: &mut Usage) -> Option<Arc<Encoded>> {
        let key = stable_hash(&[text]);
        let found = self.memory.get(&key).cloned().or_else(|| {
            let encoded = Arc::new(Encoded::from_bytes(&self.disk.as_ref()?.get(text)?)?);
            self.memory.insert(key, encoded.clone());
            usage.disk_hits += 1;
            Some(encoded)
        });
        match found {
            Some(_) => usage.cache_hits += 1,
            None => usage.cache_misses += 1,
        }
        found
    }

    pub fn insert(&mut self, text: &str, encoded: Encoded) -> Arc<Encoded> {
        if let Some(disk) = &mut self.disk
            && let Some(bytes) = encoded.to_bytes()
        {
            disk.insert(text, &bytes);
        }
        let encoded = Arc::new(encoded);
        self.memory.insert(stable_hash(&[text]), encoded.clone());
        encoded
    }

    pub fn remove(&mut self, text: &str) {
        self.memory.remove(&stable_hash(&[text]));
        self.disk.iter_mut().for_each(|disk| disk.remove(text));
    }
}

#[test]
fn what_has_left_memory_comes_back_from_disk_unchanged_unless_it_was_removed() {
    let encoded = || Encoded {
        vector: [0.25, -3.0].map(f16::from_f32).into(),
        token_vectors: [1.0, 2.0, 3.0, 4.0].map(f16::from_f32).into(),
        token_bytes: [0..2, 3..400].into(),
        signals: Some(std::array::from_fn(|at| at as f32 / 7.0)),
    };
    let (mut cache, mut usage) = (Cache::new(), Usage::default());
    cache.disk = Some(DiskCache::open(&std::env::temp_dir(), 1 << 20).unwrap());
    cache.insert("kept", encoded());
    cache.insert("deleted", encoded());
    cache.remove("deleted");
    cache.memory.clear();
    let found = ["kept", "kept", "deleted"].map(|text| cache.get(text, &mut usage));
    assert_eq!(found, [Some(encoded().into()), Some(encoded().into()), None]);
    assert_eq!((usage.cache_hits, usage.disk_hits, usage.cache_misses), (2, 1, 1));
}
