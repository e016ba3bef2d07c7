//! Avro in Confluent's wire format: a zero byte, the schema's id in four bytes, and the datum.

mod read;
mod registry;
mod write;

pub use read::{WriterSchemas, limit_decoding, to_json};
pub use registry::{Registry, RegistryAccess};
pub use write::OwnSchema;

pub fn unframe(record: &[u8]) -> Option<(u32, &[u8])> {
    let (id, datum) = record.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), datum))
}

fn frame(id: u32) -> Vec<u8> {
    [0].into_iter().chain(id.to_be_bytes()).collect()
}
