use twokey_core::{Autonomy, Difference, Exception, Outcome};

use super::event::EventKind;

/// An unknown outcome is not among these: it can still be mended, and an event never changes.
pub fn exception(event_kind: &EventKind) -> Option<Exception> {
    match event_kind {
        EventKind::ConsumeRefused { outcome: Outcome::RequestMismatch } => {
            Some(Exception::MismatchedConsume)
        }
        EventKind::SessionReset { .. } => Some(Exception::ScoreReset),
        EventKind::RequestErased { reason: Some(_) } | EventKind::Pruned { .. } => {
            Some(Exception::Erasure)
        }
        EventKind::Restored { .. } => Some(Exception::Restore),
        EventKind::GrantCreated { loosens: Some(reasons), .. } if reasons.is_empty() => None,
        EventKind::GrantCreated { .. }
        | EventKind::GrantRevoked { uncovers: true, .. }
        | EventKind::RememberedCreated { .. }
        | EventKind::ToolAccepted { .. }
        | EventKind::ToolForgotten { was_granted: true, .. }
        | EventKind::RuleRevoked { upheld: false, .. }
        | EventKind::ProhibitionRevoked { .. }
        | EventKind::SettingsChanged { loosens: true, .. } => Some(Exception::LoosenedPolicy),
        EventKind::AgentRevised(version) if version.differences.iter().any(loosens) => {
            Some(Exception::LoosenedPolicy)
        }
        _ if event_kind.changes_access() => Some(Exception::AccessChange),
        _ => None,
    }
}

pub fn loosens(Difference { field, before, after }: &Difference) -> bool {
    match field.as_str() {
        "autonomy" => after.parse::<Autonomy>().ok() > before.parse().ok(),
        "environments" | "domains" | "trusted_sources" | "trusted_tools" => {
            after.split_terminator(", ").any(|item| !before.split(", ").any(|old| old == item))
        }
        "citation_required" => after == "false",
        "untrusted_context" => after == "quote_only",
        "untrusted_arguments" => after == "mark",
        "output_injection" => after == "record",
        _ => false,
    }
}
