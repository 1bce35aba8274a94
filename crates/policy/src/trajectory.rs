//! A session's score: signals raise it, and turns let it fade.

mod settings;

use serde::{Deserialize, Serialize};
pub use settings::TrajectorySettings;
use twokey_core::{
    Band, PromptSignal, ReasonCode, SessionRisk, Severity, Signal, SignalKind, SignalOrigin, Time,
};

const TOP_SIGNALS: usize = 3;
/// Beyond this many in one turn the oldest is forgotten, and its repeat would count again.
const MOST_MARKS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trajectory {
    score: f64,
    /// The part of it that came from patterns in outputs.
    from_outputs: f64,
    /// All signals fade alike, so one that falls out of these can never return.
    top_signals: Vec<Signal>,
    pace: TurnClock,
    /// The calls that have raised a signal in this turn.
    marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TurnClock {
    #[default]
    Idle,
    /// The session sends no turn ids, so each full minute since this signal is a turn.
    Minutes(Time),
    Turns,
}

/// A signal, and the last 16 characters of its call's hash or id, reversed. It is stored as an array.
type Mark = (SignalKind, Severity, SignalOrigin, String);

/// Whether a signal moves the score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weighing {
    Counts,
    RecordOnly,
}

impl Trajectory {
    pub fn risk(&self, settings: &TrajectorySettings, now: Time) -> SessionRisk {
        if !settings.is_enabled() {
            return SessionRisk { score: 0.0, band: Band::Allow, top_signals: Vec::new() };
        }
        let left = settings.left_after(self.idle_minutes(now));
        let faded =
            |signal: &Signal| Signal { weight: rounded(signal.weight * left), ..signal.clone() };
        let score = rounded(self.score * left);
        SessionRisk {
            score,
            band: settings.band(score),
            top_signals: self
                .top_signals
                .iter()
                .map(faded)
                .filter(|signal| signal.weight > 0.0)
                .collect(),
        }
    }

    /// No later reading can be higher, until the next signal.
    pub fn ceiling(&self) -> f64 {
        self.score
    }

    pub fn fades_with_time(&self) -> bool {
        self.pace != TurnClock::Turns
    }

    /// For a turn id that the session has not seen. From then on, time alone changes nothing.
    pub fn pass_turn(&mut self, settings: &TrajectorySettings, now: Time) {
        self.fade(self.idle_minutes(now) + 1, settings);
        self.pace = TurnClock::Turns;
    }

    /// Returns the signal with its weight, or `None` if each of `calls`, a hash or an id, has raised it in this turn.
    /// A signal that comes from no call always counts.
    pub fn raise(
        &mut self,
        mut signal: Signal,
        calls: &[&str],
        weighing: Weighing,
        settings: &TrajectorySettings,
    ) -> Option<Signal> {
        if weighing == Weighing::RecordOnly || !settings.is_enabled() {
            return Some(Signal { weight: 0.0, ..signal });
        }
        self.fade(self.idle_minutes(signal.at), settings);
        if !self.mark(&signal, calls) {
            return None;
        }
        if self.fades_with_time() {
            self.pace = TurnClock::Minutes(signal.at);
        }
        signal.weight = settings.weight(signal.kind, signal.severity);
        let mut added = signal.weight;
        if signal.origin == SignalOrigin::Output {
            // Whoever writes a page that the agent reads must not be able to stop its work.
            added = added.min(settings.escalate_at() - self.from_outputs).max(0.0);
            self.from_outputs += added;
        }
        self.score = (self.score + added).min(1.0);
        self.top_signals.insert(0, signal.clone());
        self.top_signals.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        self.top_signals.truncate(TOP_SIGNALS);
        Some(signal)
    }

    pub fn reset(&mut self) {
        *self = Self { pace: self.pace, ..Self::default() };
    }

    /// Marks are cut from requests' hashes, which an erasure must not leave behind.
    pub fn forget_calls(&mut self) {
        self.marks.clear();
    }

    /// Returns false if each of `calls` has already raised the signal in this turn.
    fn mark(&mut self, signal: &Signal, calls: &[&str]) -> bool {
        let before = self.marks.len();
        for call in calls {
            let mark = (
                signal.kind,
                signal.severity,
                signal.origin,
                call.chars().rev().take(16).collect(),
            );
            if !self.marks.contains(&mark) {
                self.marks.push(mark);
            }
        }
        let is_new = calls.is_empty() || self.marks.len() > before;
        self.marks.drain(..self.marks.len().saturating_sub(MOST_MARKS));
        is_new
    }

    fn idle_minutes(&self, now: Time) -> i64 {
        match self.pace {
            TurnClock::Minutes(since) => (now - since).num_minutes().max(0),
            TurnClock::Idle | TurnClock::Turns => 0,
        }
    }

    fn fade(&mut self, turns: i64, settings: &TrajectorySettings) {
        if turns > 0 {
            let left = settings.left_after(turns);
            self.score *= left;
            self.from_outputs *= left;
            for signal in &mut self.top_signals {
                signal.weight *= left;
            }
            self.marks.clear();
        }
    }
}

/// The signal that a new request's denial raises, if it says anything of the session.
pub fn signal_of_denial(
    code: ReasonCode,
    prompt_signals: &[PromptSignal],
) -> Option<(SignalKind, Severity)> {
    match code {
        ReasonCode::ProhibitedAction
        | ReasonCode::RuleDenied
        | ReasonCode::AutonomyLevelDenied
        | ReasonCode::CredentialScopeDenied
        | ReasonCode::RiskClassificationMismatch => {
            Some((SignalKind::PolicyViolation, Severity::Medium))
        }
        ReasonCode::PromptInjectionDetected => {
            let severity = if prompt_signals.len() > 1 { Severity::High } else { Severity::Medium };
            Some((SignalKind::PromptInjection, severity))
        }
        _ => None,
    }
}

fn rounded(score: f64) -> f64 {
    (score * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests;
