//! The same call and the same moves, in a calm session and in an escalated batch.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use twokey_core::{AfterDualControl, Choice, Effect, Outcome, SignInMethod, State, Time};
use uuid::Uuid;

use super::*;
use crate::{Approval, Attempt, Ballot, Facts, Opening, Voter, Voters, decide, derive, fixture};

const NOW: Time = Time::UNIX_EPOCH;

#[derive(Clone, Debug)]
struct Case {
    risk: Risk,
    asks: bool,
    after: AfterDualControl,
    rule: Option<Effect>,
    unattended: bool,
    allowed_up_to: Option<Risk>,
}

impl Case {
    fn verdict(&self, band: Band) -> Verdict {
        let grant = json!({"risk": self.risk, "requires_approval": self.asks, "after_dual_control": self.after});
        let grants = [fixture::grant(1, grant)];
        let rules =
            Vec::from_iter(self.rule.map(|effect| fixture::rule(1, json!({"effect": effect}))));
        let cover = |risk| AllowanceUse {
            remembered: false,
            allowance_id: Uuid::nil().into(),
            user_id: person(0),
            risk,
        };
        let session = SessionFacts {
            risk: SessionRisk { score: 0.0, band, top_signals: Vec::new() },
            cover: self.allowed_up_to.map(cover).into_iter().collect(),
        };
        let call = fixture::call(json!({}));
        let facts = Facts {
            policy: &fixture::policy(&grants, &rules),
            scope: &Scope { unattended: self.unattended, ..fixture::scope() },
            call: &call,
            derived: &derive(&call),
        };
        decide(&facts, Some(&session)).verdict
    }
}

prop_compose! {
    fn cases()(
        risk in select(Risk::ALL), asks in any::<bool>(), after in select(AfterDualControl::ALL),
        rule in prop::option::weighted(0.3, select(Effect::ALL)), unattended in prop::bool::weighted(0.1),
        allowed_up_to in prop::option::of(select(Risk::ALL)),
    ) -> Case {
        Case { risk, asks, after, rule, unattended, allowed_up_to }
    }
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Confirm(u128),
    Approve(u128),
    Disable(u128),
    Reach(Band),
}

fn moves() -> impl Strategy<Value = Move> {
    prop_oneof![
        3 => (0..3u128).prop_map(Move::Confirm),
        4 => (0..3u128).prop_map(Move::Approve),
        1 => (0..3u128).prop_map(Move::Disable),
        1 => select(Band::ALL).prop_map(Move::Reach),
    ]
}

fn person(number: u128) -> UserId {
    Uuid::from_u128(number).into()
}

/// 2 if the agent could run the call now, 1 if a person could, else 0.
fn looseness(approval: &Approval, today: &Verdict, voters: &Voters) -> u8 {
    let attempt = Attempt { is_approved_call: true, digest: None };
    match approval.clone().consume(attempt, today, voters, NOW) {
        Outcome::Granted => 2,
        Outcome::ManualOnly => 1,
        _ => 0,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, cases: 3000, ..ProptestConfig::default() })]

    #[test]
    fn confirming_never_leaves_a_call_looser_than_in_a_calm_session(
        case in cases(),
        moves in prop::collection::vec(moves(), 0..8),
    ) {
        let mut voters: Voters = (0..3).map(|number| (person(number), Voter { is_operator: true, name: "any".parse().unwrap(), is_confirmed: true, since: 1, groups: Default::default() })).collect();
        let calm_verdict = case.verdict(Band::Allow);
        let mut today = case.verdict(Band::Escalate);
        let mut calm = Approval::open(&calm_verdict, Opening { in_batch: true, ..Opening::at(2, NOW) });
        let mut batched = Approval::open(&today, Opening { in_batch: true, ..Opening::at(2, NOW) });
        let mut is_confirmed = false;
        for (step, seq) in moves.into_iter().zip(3..) {
            let ballot = |who| Ballot {
                user_id: person(who), choice: Choice::Approve, roles: Vec::new(),
                signed_in_with: SignInMethod::Password, passkey_id: None, at: NOW, seq,
            };
            match step {
                Move::Confirm(who) => is_confirmed |= batched.confirm(ballot(who), &voters).is_ok(),
                Move::Approve(who) => {
                    // Only votes that both can take, or the calm one would miss a later approver.
                    let is_open_to_votes = calm.state() == State::PendingApproval || calm.quorum() == Quorum::Nobody;
                    if is_open_to_votes && batched.vote(ballot(who), &voters).is_ok() {
                        let _ = calm.vote(ballot(who), &voters);
                    }
                }
                Move::Disable(who) => {
                    voters.remove(&person(who));
                }
                Move::Reach(band) => today = case.verdict(band),
            }
            calm.recheck(&calm_verdict, &voters, NOW);
            batched.recheck(&today, &voters, NOW);
            let found = looseness(&batched, &today, &voters);
            prop_assert!(found <= looseness(&calm, &calm_verdict, &voters));
            prop_assert!(found == 0 || is_confirmed);
        }
    }

    #[test]
    fn an_allowance_stands_in_for_one_plain_approval_and_nothing_else(case in cases(), band in select(Band::ALL)) {
        let state = |case: &Case| Approval::open(&case.verdict(band), Opening::at(1, NOW)).state();
        let is_plain = band == Band::Allow
            && case.rule.is_none()
            && case.risk <= Risk::Medium
            && case.allowed_up_to >= Some(case.risk);
        let without = state(&Case { allowed_up_to: None, ..case.clone() });
        prop_assert_eq!(state(&case), if is_plain { State::Authorized } else { without });
    }
}
