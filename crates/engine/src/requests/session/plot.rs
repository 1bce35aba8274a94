//! A session's score over time, read from the events that it left.

use chrono::TimeDelta;
use twokey_core::{Plot, PlotMarker, Point, Time};
use twokey_policy::TrajectorySettings;

use crate::model::{
    event::{Event, EventKind},
    governance::Governance,
    session::SessionRecord,
};

/// An idle session is plotted no further, or its past would shrink to nothing.
const LONGEST_TAIL: TimeDelta = TimeDelta::minutes(30);
const POINTS_PER_GAP: i64 = 10;

/// `events` come newest first.
pub fn plot(
    session: &SessionRecord,
    events: Vec<Event>,
    settings: &TrajectorySettings,
    governance: &Governance,
    now: Time,
) -> Plot {
    let mut points: Vec<Point> = Vec::new();
    let fade_until = |points: &mut Vec<Point>, end: Time| {
        let last =
            points.last().filter(|last| last.score > 0.0 && session.trajectory.fades_with_time());
        let Some(&Point { at, score, .. }) = last else { return };
        let minutes = (end - at).num_minutes();
        let step = usize::try_from(minutes / POINTS_PER_GAP + 1).unwrap_or(1);
        points.extend((1..=minutes).step_by(step).map(|minute| Point {
            at: at + TimeDelta::minutes(minute),
            score: score * settings.left_after(minute),
            landmark: None,
        }));
    };
    for event in events.into_iter().rev() {
        fade_until(&mut points, event.at);
        let landmark = match event.event_kind {
            EventKind::SessionSignalled(signal) => Some(PlotMarker::Signal(signal)),
            EventKind::SessionReset { reason, .. } => {
                Some(PlotMarker::Reset { by: event.actor.name(governance), reason })
            }
            _ => None,
        };
        if let Some(snapshot) = event.session {
            points.push(Point { at: event.at, score: snapshot.score, landmark });
        }
    }
    let end = points.last().map_or(now, |last| now.min(last.at + LONGEST_TAIL));
    fade_until(&mut points, end);
    Plot { points, escalate_at: settings.escalate_at(), block_at: settings.block_at() }
}
