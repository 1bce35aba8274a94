use twokey_core::{Autonomy, Difference, Exception, Outcome};

use crate::event::Happened;

/// An unknown outcome is not among these: it can still be mended, and an event never changes.
pub fn exception(happened: &Happened) -> Option<Exception> {
    match happened {
        Happened::ConsumeRefused { outcome: Outcome::RequestMismatch } => {
            Some(Exception::MismatchedConsume)
        }
        Happened::SessionReset { .. } => Some(Exception::ScoreReset),
        Happened::RequestErased { reason: Some(_) } | Happened::Pruned { .. } => {
            Some(Exception::Erasure)
        }
        Happened::Restored { .. } => Some(Exception::Restore),
        Happened::GrantCreated(_)
        | Happened::GrantRevoked { uncovers: true, .. }
        | Happened::RememberedCreated { .. }
        | Happened::RuleRevoked { .. }
        | Happened::ProhibitionRevoked { .. }
        | Happened::SettingsChanged { loosens: true, .. } => Some(Exception::LoosenedPolicy),
        Happened::AgentRevised(version) if version.differences.iter().any(loosens) => {
            Some(Exception::LoosenedPolicy)
        }
        _ => None,
    }
}

fn loosens(Difference { field, before, after }: &Difference) -> bool {
    match field.as_str() {
        "autonomy" => after.parse::<Autonomy>().ok() > before.parse().ok(),
        "environments" | "domains" | "trusted_sources" => {
            after.split(", ").any(|item| !before.split(", ").any(|old| old == item))
        }
        "citation_required" => after == "false",
        "untrusted_context" => after == "quote_only",
        "output_injection" => after == "record",
        _ => false,
    }
}
