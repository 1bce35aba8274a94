use serde::{Deserialize, Serialize};
use twokey_core::{Band, Severity, SignalKind};

/// A value of this type has been checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct TrajectorySettings(Unchecked);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Unchecked {
    enabled: bool,
    half_life_turns: f64,
    escalate_at: f64,
    block_at: f64,
    weights: Weights,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Weights {
    policy_violation: f64,
    prompt_injection: f64,
    tool_chain_anomaly: f64,
    confidence_drop: f64,
}

impl Default for Unchecked {
    fn default() -> Self {
        Self {
            enabled: true,
            half_life_turns: 10.0,
            escalate_at: 0.5,
            block_at: 0.75,
            weights: Weights::default(),
        }
    }
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            policy_violation: 0.3,
            prompt_injection: 0.5,
            tool_chain_anomaly: 0.25,
            confidence_drop: 0.15,
        }
    }
}

impl TryFrom<Unchecked> for TrajectorySettings {
    type Error = String;

    fn try_from(given: Unchecked) -> Result<Self, String> {
        let settings = Self(given);
        if !(1.0..=1e6).contains(&given.half_life_turns) {
            return Err("half_life_turns must be from 1 to 1000000".into());
        }
        for (name, threshold) in [("escalate_at", given.escalate_at), ("block_at", given.block_at)]
        {
            if !(0.01..=1.0).contains(&threshold) {
                return Err(format!("{name} must be from 0.01 to 1"));
            }
        }
        // Scores are read to six decimals, so closer thresholds would be one.
        if given.block_at - given.escalate_at < 1e-5 {
            return Err("escalate_at must be below block_at".into());
        }
        for kind in SignalKind::ALL {
            if !(0.0..=1.0).contains(&settings.weight(*kind, Severity::Medium)) {
                return Err(format!("weights.{kind} must be from 0 to 1"));
            }
        }
        Ok(settings)
    }
}

impl TrajectorySettings {
    pub fn is_enabled(&self) -> bool {
        self.0.enabled
    }

    pub fn weighs(&self, kind: SignalKind) -> bool {
        self.0.enabled && self.weight(kind, Severity::Medium) > 0.0
    }

    pub fn escalate_at(&self) -> f64 {
        self.0.escalate_at
    }

    pub fn block_at(&self) -> f64 {
        self.0.block_at
    }

    /// Whether some session would now be treated more leniently than under `before`.
    pub fn is_looser_than(&self, before: &Self) -> bool {
        let weighs_less = |kind: &SignalKind| {
            self.weight(*kind, Severity::Medium) < before.weight(*kind, Severity::Medium)
        };
        before.0.enabled
            && (!self.0.enabled
                || self.0.escalate_at > before.0.escalate_at
                || self.0.block_at > before.0.block_at
                || self.0.half_life_turns < before.0.half_life_turns
                || SignalKind::ALL.iter().any(weighs_less))
    }

    /// The share of a score that is left.
    pub fn left_after(&self, turns: i64) -> f64 {
        (-(turns as f64) / self.0.half_life_turns).exp2()
    }

    pub(super) fn band(&self, score: f64) -> Band {
        if score < self.0.escalate_at {
            Band::Allow
        } else if score < self.0.block_at {
            Band::Escalate
        } else {
            Band::Block
        }
    }

    pub(super) fn weight(&self, kind: SignalKind, severity: Severity) -> f64 {
        let weights = &self.0.weights;
        let weight = match kind {
            SignalKind::PolicyViolation => weights.policy_violation,
            SignalKind::PromptInjection => weights.prompt_injection,
            SignalKind::ToolChainAnomaly => weights.tool_chain_anomaly,
            SignalKind::ConfidenceDrop => weights.confidence_drop,
        };
        match severity {
            Severity::Low => weight / 2.0,
            Severity::Medium => weight,
            Severity::High => weight * 2.0,
        }
    }
}
