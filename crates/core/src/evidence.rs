//! The records and files that support a call.

use serde::{Deserialize, Serialize};

use crate::{Label, Text, Version};

pub type FilePath = Text<1, 4096>;

pub const EVIDENCE_FILE_BYTES: usize = 256 << 10;
/// For the attached files, and again for those that are supplied.
pub const EVIDENCE_BYTES: usize = 4 << 20;

/// A pointer to a record that supports a call or its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EvidenceRef {
    pub source_type: Label,
    pub source_uid: Label,
    pub version: Version,
    pub point_key: Label,
}

/// A file that the call depends on, for operators and the reviewer to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EvidenceFile {
    pub path: FilePath,
    pub role: Option<Label>,
    /// At most 256 KiB, and 4 MiB for all files of a request.
    pub content: String,
}

/// A file of a request's evidence, as people are shown it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrozenFile {
    pub file: EvidenceFile,
    pub digest: String,
    /// The reviewer asked for it.
    pub was_supplied: bool,
    /// Its content has masks in place of secrets. The digest is that of the exact file.
    pub is_masked: bool,
}
