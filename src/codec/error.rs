//! Why a record gave no changes. No message here quotes a record's values.

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// Trying again would not help.
    #[error(transparent)]
    Bad(#[from] BadRecord),
    /// The schema registry did not answer, or refused us. The record may be fine: try it again.
    #[error("{0}")]
    Outage(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BadRecord {
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Malformed,
    MissingField,
    InvalidField,
    TooLarge,
    UnknownSchema,
    Mapping,
}

impl Reason {
    pub const ALL: [Self; 6] =
        [Self::Malformed, Self::MissingField, Self::InvalidField, Self::TooLarge, Self::UnknownSchema, Self::Mapping];

    /// For metrics and the headers of dead letters.
    pub fn label(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::MissingField => "missing_field",
            Self::InvalidField => "invalid_field",
            Self::TooLarge => "too_large",
            Self::UnknownSchema => "unknown_schema",
            Self::Mapping => "mapping",
        }
    }

    pub fn because(self, message: impl Into<String>) -> BadRecord {
        BadRecord { reason: self, message: message.into() }
    }
}

impl BadRecord {
    pub(super) fn too_large() -> Self {
        Reason::TooLarge.because(format!("the record is over the limit of {} bytes", super::MAX_RECORD_BYTES))
    }
}
