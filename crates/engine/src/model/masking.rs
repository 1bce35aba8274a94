//! A request's content as people and the reviewer get it: with masks in place of its secrets.

use twokey_core::{Call, MaskedSecret, Reach, Step};
use twokey_inspect::{FoundSecret, mask_call, mask_fields, mask_text};

use super::{
    content::{ContentRow, Contents, Part, from_document, to_document},
    error::StoreError,
    parts::FILE_PARTS,
};

/// In the parts beside the call, the fields that can quote it or are an agent's text. All are free
/// text, so each still parses with a mask in it.
const TEXT_FIELDS: [&str; 19] = [
    "argv",
    "comment",
    "correlation_id",
    "detail",
    "egress_target",
    "given",
    "headline",
    "key",
    "notes",
    "path",
    "point_key",
    "reason",
    "script",
    "session",
    "source_type",
    "source_uid",
    "subject",
    "summary",
    "turn",
];

impl Contents {
    /// Also returns the secrets of its latest call. Files stay as they are, for `frozen_files`.
    pub fn masked(&self) -> (Self, Vec<MaskedSecret>) {
        let mut rows = Vec::new();
        let mut known = Vec::new();
        let mut latest = Vec::new();
        for row in self.0.iter().filter(|row| row.part == Call::NAME) {
            let call = mask_call(&row.body);
            latest = call.secrets.iter().map(listed).collect();
            known.extend(call.secrets);
            rows.push(ContentRow { event: row.event, part: row.part.clone(), body: call.text });
        }
        for row in self.0.iter().filter(|row| row.part != Call::NAME) {
            let is_files = FILE_PARTS.contains(&row.part.as_str());
            let body = if is_files { row.body.clone() } else { masked_part(&row.body, &known) };
            rows.push(ContentRow { event: row.event, part: row.part.clone(), body });
        }
        (Self(rows), latest)
    }
}

/// For any part but a call and its files.
pub fn masked_part(body: &str, known: &[FoundSecret]) -> String {
    mask_fields(body, &TEXT_FIELDS, known)
}

pub fn listed(secret: &FoundSecret) -> MaskedSecret {
    MaskedSecret { path: secret.path.clone(), kind: secret.kind.into(), mask: secret.mask.clone() }
}

/// A failed condition's message can quote an argument.
pub fn mask_steps(steps: &mut [Step], known: &[FoundSecret]) {
    for step in steps {
        step.detail = mask_text(&step.detail, known).text;
    }
}

/// An allowance quotes the call that it was made from.
pub fn mask_reach(reach: &mut Reach) -> Result<(), StoreError> {
    if let Reach::Tool { command_prefix, other_arguments, .. } = reach {
        let quoted = serde_json::json!({"arguments": [command_prefix, other_arguments]});
        let mut masked: serde_json::Value = from_document(&mask_call(&to_document(&quoted)?).text)?;
        let parts = masked.get_mut("arguments").map(serde_json::Value::take).unwrap_or_default();
        (*command_prefix, *other_arguments) =
            serde_json::from_value(parts).map_err(|_| StoreError::Corrupt("allowance"))?;
    }
    Ok(())
}
