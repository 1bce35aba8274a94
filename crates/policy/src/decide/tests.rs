//! `decide` against a model written straight from the manual, with no thought for speed.

use proptest::{bool::weighted, option, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use twokey_core::{AfterDualControl, Autonomy, Environment, PromptSignal, Risk, Rule};

use super::*;
use crate::{Policy, Scope, derive, fixture};

const TRUE: &str = "args.n == 1";
const FALSE: &str = "args.n == 2";
const BROKEN: &str = "args.n > 'text'";

/// 0 for nobody, 1 for one person, 2 for two and then the agent, 3 for two and then by hand.
type Level = u8;

fn level_of(autonomy: Autonomy, grant: &Grant) -> Level {
    let by_hand =
        grant.risk == Risk::Critical || grant.after_dual_control == AfterDualControl::Manual;
    let executes_freely = autonomy != Autonomy::ApprovalExecution && grant.risk == Risk::Low;
    if grant.risk >= Risk::High {
        2 + Level::from(by_hand)
    } else {
        Level::from(grant.requires_approval || grant.action == Action::Execute && !executes_freely)
    }
}

fn model(policy: &Policy<&Grant, &Rule>, scope: &Scope) -> Result<Level, ReasonCode> {
    let strictness =
        |grant: &Grant| (level_of(policy.autonomy, grant), grant.risk, grant.action, grant.id);
    let narrowness = |grant: &Grant| (grant.tool.is_exact(), grant.when.is_some());
    let order = |grant: &Grant| (narrowness(grant), strictness(grant));
    let fitting: Vec<&Grant> = (policy.grants.iter().copied())
        .filter(|grant| {
            grant.environment == scope.environment
                && scope.action.unwrap_or(grant.action) == grant.action
        })
        .collect();
    let certain = fitting
        .iter()
        .filter(|grant| matches!(grant.when.as_deref(), None | Some(TRUE)))
        .max_by_key(|grant| order(grant));
    let grant = certain.and_then(|certain| {
        let doubtful = fitting
            .iter()
            .filter(|grant| grant.when.as_deref() == Some(BROKEN) && order(grant) > order(certain));
        let understated = policy.grants.iter().filter(|grant| {
            grant.environment == scope.environment
                && scope.action.is_some_and(|action| action < grant.action)
                && narrowness(grant) > narrowness(certain)
                && grant.when.as_deref() != Some(FALSE)
        });
        doubtful.chain(understated).chain([certain]).max_by_key(|grant| strictness(grant))
    });
    let fired = || policy.rules.iter().filter(|rule| &*rule.when != FALSE);
    let by_rules = fired().map(|rule| match rule.effect {
        Effect::RequireDualControl => {
            2 + Level::from(rule.after_dual_control == AfterDualControl::Manual)
        }
        _ => 1,
    });
    let level =
        by_rules.chain(grant.map(|grant| level_of(policy.autonomy, grant))).max().unwrap_or(0);
    let beyond_autonomy = match scope.action.or(grant.map(|grant| grant.action)) {
        Some(Action::Suggest) => policy.autonomy == Autonomy::ReadOnly,
        Some(Action::Execute) => {
            matches!(policy.autonomy, Autonomy::ReadOnly | Autonomy::Suggestion)
        }
        _ => false,
    };

    let denials = [
        (policy.is_prohibited, ReasonCode::ProhibitedAction),
        (!scope.prompt_signals.is_empty(), ReasonCode::PromptInjectionDetected),
        (beyond_autonomy, ReasonCode::AutonomyLevelDenied),
        (policy.status != AgentStatus::Active, ReasonCode::AgentNotActive),
        (!scope.within_credential, ReasonCode::CredentialScopeDenied),
        (grant.is_none(), ReasonCode::ToolNotGranted),
        (
            grant.is_some_and(|grant| scope.declared_risk.is_some_and(|risk| grant.risk != risk)),
            ReasonCode::RiskClassificationMismatch,
        ),
        (fired().any(|rule| rule.effect == Effect::Deny), ReasonCode::RuleDenied),
        (scope.unattended && level > 0, ReasonCode::ApprovalUnavailable),
    ];
    denials.into_iter().find(|(applies, _)| *applies).map_or(Ok(level), |(_, code)| Err(code))
}

fn actual(policy: &Policy<&Grant, &Rule>, scope: &Scope) -> Result<Level, ReasonCode> {
    let call = fixture::call(json!({"n": 1}));
    let decision = decide(&Facts { policy, scope, call: &call, derived: &derive(&call) }, None);
    match decision.verdict {
        Verdict::Permitted(permit) => {
            let quorum = permit.terms.quorum;
            Ok(quorum.approvals()
                + Level::from(quorum.after_dual_control() == Some(AfterDualControl::Manual)))
        }
        Verdict::Denied(code) => {
            assert_eq!(decision.steps.last().unwrap().finding, Finding::Denied);
            Err(code)
        }
    }
}

prop_compose! {
    fn grants()(
        number in any::<u128>(), tool in select(&["pay", "p*"][..]), action in select(Action::ALL), risk in select(Risk::ALL),
        elsewhere in weighted(0.1), approval in any::<bool>(), after in select(AfterDualControl::ALL),
        when in option::of(select(&[TRUE, FALSE, BROKEN][..])),
    ) -> Grant {
        let environment = if elsewhere { Environment::Production } else { Environment::Test };
        fixture::grant(number, json!({
            "tool": tool, "action": action, "risk": risk, "environment": environment,
            "requires_approval": approval, "after_dual_control": after, "when": when,
        }))
    }
}

prop_compose! {
    fn rules()(
        when in select(&[TRUE, FALSE, FALSE, BROKEN][..]), effect in select(Effect::ALL), after in select(AfterDualControl::ALL),
    ) -> Rule {
        fixture::rule(0, json!({"when": when, "effect": effect, "after_dual_control": after}))
    }
}

prop_compose! {
    fn scopes()(
        action in option::of(select(Action::ALL)), declared_risk in option::weighted(0.2, select(Risk::ALL)),
        unattended in weighted(0.1), within_credential in weighted(0.9), injected in weighted(0.05),
    ) -> Scope {
        let prompt_signals = if injected { vec![PromptSignal::BypassPolicy] } else { Vec::new() };
        Scope { action, declared_risk, unattended, within_credential, prompt_signals, ..fixture::scope() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        cases: 4000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn decide_agrees_with_the_model(
        grants in prop::collection::vec(grants(), 0..6), rules in prop::collection::vec(rules(), 0..3), scope in scopes(),
        autonomy in select(Autonomy::ALL), status in option::weighted(0.1, select(AgentStatus::ALL)), is_prohibited in weighted(0.05),
    ) {
        let status = status.unwrap_or(AgentStatus::Active);
        let policy = Policy { autonomy, status, is_prohibited, ..fixture::policy(&grants, &rules) };
        prop_assert_eq!(actual(&policy, &scope), model(&policy, &scope));
    }

    #[test]
    fn neither_a_rule_nor_an_error_ever_loosens(
        grants in prop::collection::vec(grants(), 1..6), rules in prop::collection::vec(rules(), 1..3), guess in select(&[TRUE, FALSE][..]),
    ) {
        let strictness = |grants: &[Grant], rules: &[Rule]| actual(&fixture::policy(grants, rules), &fixture::scope()).unwrap_or(Level::MAX);
        let mend = |grant: &Grant| {
            let when = grant.when.as_deref().map(|when| if when == BROKEN { guess } else { when });
            Grant { when: when.map(|when| when.to_owned().try_into().unwrap()), ..grant.clone() }
        };
        prop_assert!(strictness(&grants, &rules) >= strictness(&grants, &rules[1..]));
        prop_assert!(strictness(&grants, &rules) >= strictness(&grants.iter().map(mend).collect::<Vec<_>>(), &rules));
    }
}
