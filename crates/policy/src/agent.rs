use twokey_core::{AgentStatus, Transition};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransitionRefusal {
    NotFromThisStatus,
    NoLiveGrant,
}

/// Draft → active ⇄ suspended; any of these → retired, which is final.
pub fn transition(
    from: AgentStatus,
    action: Transition,
    has_live_grant: bool,
) -> Result<AgentStatus, TransitionRefusal> {
    use AgentStatus::{Active, Draft, Retired, Suspended};
    match (from, action) {
        (Draft | Suspended, Transition::Activate) if has_live_grant => Ok(Active),
        (Draft | Suspended, Transition::Activate) => Err(TransitionRefusal::NoLiveGrant),
        (Active, Transition::Suspend) => Ok(Suspended),
        (Draft | Active | Suspended, Transition::Retire) => Ok(Retired),
        _ => Err(TransitionRefusal::NotFromThisStatus),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_transition_of_the_lifecycle() {
        use AgentStatus::*;
        let expected = [
            (Draft, [Some(Active), None, Some(Retired)]),
            (Active, [None, Some(Suspended), Some(Retired)]),
            (Suspended, [Some(Active), None, Some(Retired)]),
            (Retired, [None, None, None]),
        ];
        for (from, results) in expected {
            for (action, result) in Transition::ALL.iter().zip(results) {
                assert_eq!(transition(from, *action, true).ok(), result, "{from} {action}");
                let without_grant = result.filter(|status| *status != Active);
                assert_eq!(transition(from, *action, false).ok(), without_grant, "{from} {action}");
            }
        }
    }
}
