//! Records to bytes, as JSON or as Avro.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::avro::{OwnSchema, Registry};
use crate::event::Record;

/// A `kind` is one of [`Record::KINDS`].
#[derive(Default)]
pub enum Encoder {
    #[default]
    Json,
    Avro {
        registry: Registry,
        ids_by_topic: HashMap<(&'static str, String), u32>,
    },
}

impl Encoder {
    pub fn avro(registry: Registry) -> Self {
        Self::Avro { registry, ids_by_topic: HashMap::new() }
    }

    /// Whether `prepare` would change nothing.
    pub fn is_registered(&self, kind: &str, topic: &str) -> Result<bool> {
        let Self::Avro { registry, .. } = self else { return Ok(true) };
        Ok(registry.look_up(&subject(topic), OwnSchema::of(kind)?.source)?.is_some())
    }

    /// Where an administrator posts the schema of a topic's records.
    pub fn registration_url(&self, topic: &str) -> Option<String> {
        let Self::Avro { registry, .. } = self else { return None };
        Some(registry.versions_url(&subject(topic)))
    }

    /// Settles the schema of a topic's records, so that `encode` needs no registry afterwards.
    /// It looks before it registers, so that read-only credentials work.
    pub fn prepare(&mut self, kind: &str, topic: &str) -> Result<()> {
        let Self::Avro { registry, ids_by_topic } = self else { return Ok(()) };
        let (subject, schema) = (subject(topic), OwnSchema::of(kind)?);
        let id = match registry.look_up(&subject, schema.source)? {
            Some(id) => id,
            None => registry.register(&subject, schema.source).with_context(|| {
                format!("an administrator must register schemas/{kind}.avsc under the subject {subject}")
            })?,
        };
        ids_by_topic.insert((schema.kind, topic.to_owned()), id);
        Ok(())
    }

    pub fn encode(&self, record: &Record, topic: &str) -> Result<Vec<u8>> {
        let Self::Avro { ids_by_topic, .. } = self else { return Ok(serde_json::to_vec(record)?) };
        let id = ids_by_topic.get(&(record.kind(), topic.to_owned()));
        let id = id.with_context(|| format!("no schema was settled for {topic}"))?;
        OwnSchema::of(record.kind())?.write(*id, &serde_json::to_value(record)?)
    }
}

fn subject(topic: &str) -> String {
    format!("{topic}-value")
}
