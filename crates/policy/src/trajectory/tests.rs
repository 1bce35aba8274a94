use serde_json::json;
use twokey_core::{
    Band::{Allow, Block, Escalate},
    Seconds,
    Severity::{High, Low, Medium},
    SignalKind::{ConfidenceDrop, PolicyViolation, PromptInjection, ToolChainAnomaly},
};

use super::*;

fn after(seconds: i64) -> Time {
    Seconds::try_from(seconds).map_or(Time::UNIX_EPOCH, |seconds| seconds.after(Time::UNIX_EPOCH))
}

fn signal(kind: SignalKind, severity: Severity, seconds: i64) -> Signal {
    let origin = SignalOrigin::Denial;
    let at = after(seconds);
    Signal {
        kind,
        severity,
        origin,
        weight: 0.0,
        at,
        request_id: None,
        tool: None,
        reason_code: None,
    }
}

fn raise(trajectory: &mut Trajectory, signal: Signal, calls: &[&str]) -> bool {
    trajectory.raise(signal, calls, Weighing::Counts, &TrajectorySettings::default()).is_some()
}

fn risk(trajectory: &Trajectory, seconds: i64) -> SessionRisk {
    trajectory.risk(&TrajectorySettings::default(), after(seconds))
}

fn by_turn(turns: &[&[(SignalKind, Severity)]]) -> Vec<(f64, Band)> {
    let mut trajectory = Trajectory::default();
    let mut risks = Vec::new();
    for signals in turns {
        trajectory.pass_turn(&TrajectorySettings::default(), after(0));
        for (kind, severity) in *signals {
            raise(&mut trajectory, signal(*kind, *severity, 0), &[]);
        }
        let risk = risk(&trajectory, 3600);
        risks.push((risk.score, risk.band));
    }
    risks
}

#[test]
fn a_turn_fades_the_score_and_then_adds_its_signals() {
    let injection = (PromptInjection, Medium);
    let anomaly = (ToolChainAnomaly, Medium);
    assert_eq!(
        by_turn(&[&[(PolicyViolation, Medium)][..]; 4]),
        [(0.3, Allow), (0.57991, Escalate), (0.841075, Block), (1.0, Block)]
    );
    assert_eq!(by_turn(&[&[injection], &[]]), [(0.5, Escalate), (0.466516, Allow)]);
    assert_eq!(by_turn(&[&[injection, anomaly], &[]]), [(0.75, Block), (0.699775, Escalate)]);
    assert_eq!(by_turn(&[&[injection], &[anomaly]]), [(0.5, Escalate), (0.716516, Escalate)]);
    assert_eq!(
        by_turn(&[&[(ConfidenceDrop, Medium)][..]; 6])[2..],
        [(0.420538, Allow), (0.542375, Escalate), (0.656054, Escalate), (0.76212, Block)]
    );
    let fading = by_turn(&[&[&[(PromptInjection, High)][..]][..], &[&[][..]; 11]].concat());
    assert_eq!(fading[4], (0.757858, Block));
    assert_eq!(fading[10..], [(0.5, Escalate), (0.466516, Allow)]);
}

#[test]
fn without_turn_ids_each_full_minute_since_the_last_signal_is_a_turn() {
    let mut trajectory = Trajectory::default();
    raise(&mut trajectory, signal(PromptInjection, Medium, 0), &["a"]);
    assert!(!raise(&mut trajectory, signal(PromptInjection, Medium, 30), &["a"]));
    assert_eq!(
        [59, 60, 600].map(|seconds| risk(&trajectory, seconds).score),
        [0.5, 0.466516, 0.25]
    );
    assert!(raise(&mut trajectory, signal(PromptInjection, Medium, 630), &["a"]));
    assert_eq!([689, 690].map(|seconds| risk(&trajectory, seconds).score), [0.75, 0.699775]);
}

#[test]
fn the_top_signals_are_those_that_weigh_most_now() {
    let mut trajectory = Trajectory::default();
    raise(&mut trajectory, signal(PromptInjection, Medium, 0), &[]);
    for (kind, severity) in
        [(ConfidenceDrop, Low), (PolicyViolation, Medium), (ConfidenceDrop, Medium)]
    {
        raise(&mut trajectory, signal(kind, severity, 600), &[]);
    }
    let top: Vec<_> =
        risk(&trajectory, 600).top_signals.iter().map(|top| (top.kind, top.weight)).collect();
    assert_eq!(top, [(PolicyViolation, 0.3), (PromptInjection, 0.25), (ConfidenceDrop, 0.15)]);
}

#[test]
fn outputs_block_only_together_with_other_signals_in_either_order() {
    let output = || Signal { origin: SignalOrigin::Output, ..signal(PromptInjection, Medium, 0) };
    let mut trajectory = Trajectory::default();
    for call in ["a", "b", "c"] {
        raise(&mut trajectory, output(), &[call]);
        assert_eq!(risk(&trajectory, 0).band, Escalate);
    }
    raise(&mut trajectory, signal(PolicyViolation, Medium, 0), &[]);
    let mut reversed = Trajectory::default();
    raise(&mut reversed, signal(PolicyViolation, Medium, 0), &[]);
    raise(&mut reversed, output(), &["a"]);
    assert_eq!([&trajectory, &reversed].map(|trajectory| risk(trajectory, 0).score), [0.8, 0.8]);
}

#[test]
fn settings_that_make_no_sense_are_refused_by_name() {
    for (given, named) in [
        (json!({"half_life_turns": 0}), "half_life_turns"),
        (json!({"escalate_at": 0}), "escalate_at"),
        (json!({"block_at": 1.5}), "block_at"),
        (json!({"escalate_at": 0.75}), "below block_at"),
        (json!({"weights": {"confidence_drop": -0.1}}), "weights.confidence_drop"),
        (json!({"weights": {"surprise": 0.1}}), "surprise"),
    ] {
        let refusal = serde_json::from_value::<TrajectorySettings>(given).unwrap_err().to_string();
        assert!(refusal.contains(named), "{refusal}");
    }
}
