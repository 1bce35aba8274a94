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
