//! Random walks through a request's life, checked against the promises and not against the code.

use std::collections::BTreeSet;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use twokey_core::{
    Action, AfterDualControl, Choice, CompletionStatus, Outcome, ReasonCode, Risk, Seconds,
    SignInMethod, State, Time, UserId,
};
use uuid::Uuid;

use crate::*;

const OPENED: Seq = 10;
/// Person 0 is the one whom the call is for, and person 3 joined after it was made.
const JOINED: [Seq; 4] = [1, 2, 3, OPENED + 1];

fn person(number: usize) -> UserId {
    Uuid::from_u128(number as u128).into()
}

fn verdict(quorum: Option<Quorum>) -> Verdict {
    let Some(quorum) = quorum else {
        return Verdict::Denied(ReasonCode::ToolNotGranted);
    };
    let max_ttl = Seconds::HOUR;
    let consume_window = Seconds::TEN_MINUTES;
    let claim_window = Seconds::HOUR;
    Verdict::Permitted(Permit {
        grant_id: Uuid::nil().into(),
        review: Default::default(),
        by_rule: false,
        escalated: false,
        covered: false,
        remembered: false,
        action: Action::Execute,
        default_ttl: Seconds::FIVE_MINUTES,
        terms: Terms {
            personal_owner: None,
            risk: Risk::Low,
            quorum,
            panels: BTreeSet::new(),
            barred: BTreeSet::new(),
            max_ttl,
            consume_window,
            claim_window,
        },
    })
}

#[derive(Clone, Copy, Debug)]
enum Move {
    Vote(usize, Choice),
    Consume { is_approved_call: bool },
    Claim,
    Complete,
    Cancel,
    Disable(usize),
    Pass(Seconds),
    ChangePolicy(Option<Quorum>),
}

fn quorums() -> impl Strategy<Value = Quorum> {
    select(
        &[
            Quorum::Nobody,
            Quorum::One,
            Quorum::Several(AfterDualControl::Agent, 2),
            Quorum::Several(AfterDualControl::Agent, 3),
            Quorum::Several(AfterDualControl::Manual, 2),
        ][..],
    )
}

fn moves() -> impl Strategy<Value = Move> {
    prop_oneof![
        12 => (0..4usize).prop_map(|who| Move::Vote(who, Choice::Approve)),
        1 => (0..4usize).prop_map(|who| Move::Vote(who, Choice::Deny)),
        6 => any::<bool>().prop_map(|is_approved_call| Move::Consume { is_approved_call }),
        3 => Just(Move::Claim),
        1 => Just(Move::Complete),
        1 => Just(Move::Cancel),
        2 => (0..4usize).prop_map(Move::Disable),
        2 => select(&[Seconds::MINUTE, Seconds::FIVE_MINUTES][..]).prop_map(Move::Pass),
        3 => prop::option::weighted(0.8, quorums()).prop_map(Move::ChangePolicy),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        cases: 5000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_call_runs_at_most_once_and_only_with_all_that_it_needs(
        first in quorums(),
        moves in prop::collection::vec(moves(), 0..20),
    ) {
        let mut voters: Voters = (0..4).map(|number| (person(number), Voter { name: "any".parse().unwrap(), is_operator: true, is_confirmed: true, since: JOINED[number], groups: Default::default() })).collect();
        let mut now = Time::UNIX_EPOCH;
        let mut today = Some(first);
        let mut approval = Approval::open(&verdict(today), Opening { on_behalf_of: Some(person(0)), ..Opening::at(OPENED, now) });
        let mut approvers = BTreeSet::new();
        let mut is_over = false;

        for (step, seq) in moves.into_iter().zip(OPENED + 2..) {
            approval.recheck(&verdict(today), &voters, now);
            let deadline = approval.expires_at();
            let mut ran_by_hand = None;
            match step {
                Move::Vote(who, choice) => {
                    let signed_in_with = SignInMethod::Password;
                    let ballot = Ballot { user_id: person(who), choice, roles: Vec::new(), signed_in_with, passkey_id: None, at: now, seq };
                    if approval.vote(ballot, &voters).is_ok() {
                        prop_assert!(now < deadline);
                        is_over |= choice == Choice::Deny;
                        approvers.insert(who);
                    }
                }
                Move::Consume { is_approved_call } => {
                    let attempt = Attempt { is_approved_call, digest: None };
                    if approval.consume(attempt, &verdict(today), &voters, now) == Outcome::Granted {
                        prop_assert!(is_approved_call);
                        ran_by_hand = Some(false);
                    }
                }
                Move::Claim => {
                    if approval.claim(person(1), now).is_ok() {
                        ran_by_hand = Some(true);
                    }
                }
                Move::Complete => {
                    let was_spent = approval.state() == State::Consumed;
                    prop_assert_eq!(approval.complete(CompletionStatus::Executed).is_ok(), was_spent);
                }
                Move::Cancel => is_over |= approval.cancel(ReasonCode::RequestCancelled).is_ok(),
                Move::Disable(who) => {
                    voters.remove(&person(who));
                }
                Move::Pass(time) => now = time.after(now),
                Move::ChangePolicy(quorum) => today = quorum,
            }

            if let Some(by_hand) = ran_by_hand {
                prop_assert!(!is_over && now < deadline && today.is_some());
                let asked = [first, today.unwrap()];
                let needed = first.approvals().max(today.unwrap().approvals());
                let counts = |who: &&usize| voters.contains_key(&person(**who)) && (needed < 2 || [1, 2].contains(*who));
                prop_assert!(approvers.iter().filter(counts).count() >= needed.into());
                prop_assert!(by_hand || !asked.contains(&Quorum::Several(AfterDualControl::Manual, 2)));
                is_over = true;
            }
        }
    }
}
