//! A session's risk: its score over time, its signals, and the way to clear a false alarm.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{
    Band, Plot, PlotMarker, Point, SessionDetail, SessionRisk, Signal, SignalOrigin, score_text,
};

use super::{Confirm, Fields, Input, LocalTime, Tag, Worded};
use crate::{api, console::console};

/// Where the last point stands, so that a step there still shows.
const PLOTTED_WIDTH: f64 = 94.0;

pub fn band_tag(risk: &SessionRisk) -> AnyView {
    let text = format!("{} · {}", score_text(risk.score), risk.band.label());
    view! { <Tag tone=risk.band.tone()>{text}</Tag> }.into_any()
}

/// Sizes are attributes, since the content security policy allows no inline styles.
pub fn chart(plot: &Plot) -> AnyView {
    let (Some(first), Some(last)) = (plot.points.first(), plot.points.last()) else {
        return ().into_any();
    };
    let span = (last.at - first.at).num_milliseconds().max(1) as f64;
    let x = |point: &Point| {
        2.0 + (PLOTTED_WIDTH - 2.0) * (point.at - first.at).num_milliseconds() as f64 / span
    };
    let y = |score: f64| 100.0 - 100.0 * score;
    let percent = |value: f64| format!("{value:.2}%");
    let steps: String =
        plot.points.iter().map(|point| format!("H{:.2}V{:.2}", x(point), y(point.score))).collect();
    let line = format!("M0 {:.2}{steps}H100", y(first.score));
    let area = format!("{line}V100H0Z");

    let threshold = |class: &'static str, word: &'static str, at: f64| {
        view! {
            <g class=class>
                <line x1="0" x2="100%" y1=percent(y(at)) y2=percent(y(at)) />
                <text x="100%" dx="8" y=percent(y(at)) dy="4">{word}</text>
            </g>
        }
    };
    let landmark = |point: &Point| {
        let class = match point.landmark.as_ref()? {
            PlotMarker::Signal(_) => "signal",
            PlotMarker::Reset { .. } => "reset",
        };
        Some(view! { <circle class=class cx=percent(x(point)) cy=percent(y(point.score)) r="4" /> })
    };
    let peak = plot.points.iter().map(|point| point.score).fold(0.0, f64::max);
    let label = format!(
        "The score over time, at its highest {}. Calls need a person from {}, and are blocked from {}.",
        score_text(peak),
        score_text(plot.escalate_at),
        score_text(plot.block_at)
    );
    view! {
        <div class="trajectory">
            <svg role="img" aria-label=label>
                {threshold("ask", "ask", plot.escalate_at)}
                {threshold("block", "block", plot.block_at)}
                <svg viewBox="0 0 100 100" preserveAspectRatio="none">
                    <path class="area" d=area />
                    <path class="score" d=line />
                </svg>
                {plot.points.iter().filter_map(landmark).collect_view()}
            </svg>
            <div class="bar soft"><span class="grow"><LocalTime time=first.at /></span> <LocalTime time=last.at /></div>
        </div>
    }
    .into_any()
}

/// What a signal was, and where it came from.
pub fn signal_line(signal: &Signal) -> AnyView {
    let origin = match (signal.origin, signal.reason_code) {
        (SignalOrigin::Denial, code) => code.map_or("Denied".to_owned(), |code| {
            format!("Denied ({})", code.label().to_lowercase())
        }),
        (SignalOrigin::MismatchedConsume, _) => "Tried to run another call in place of".to_owned(),
        (SignalOrigin::Output, _) => "In the output of".to_owned(),
        (SignalOrigin::Review, _) => "The safety reviewer was unsure of".to_owned(),
        (SignalOrigin::Harness, _) => "Reported by the agent's harness".to_owned(),
    };
    let call = match (signal.request_id, &signal.tool) {
        (Some(id), Some(tool)) => {
            let tool = tool.to_string();
            Some(view! { <a href=format!("/requests/{id}")>{tool}</a> })
        }
        _ => None,
    };
    view! {
        <b>{signal.kind.label()}</b> {format!(", {}. ", signal.severity.label())}
        <span class="soft">{origin} " " {call}</span>
    }
    .into_any()
}

pub fn signal_list(risk: &SessionRisk) -> AnyView {
    let item = |signal: &Signal| {
        view! { <li class="bar"><span class="grow">{signal_line(signal)}</span> <b class="weight">{score_text(signal.weight)}</b></li> }
    };
    (!risk.top_signals.is_empty())
        .then(|| view! { <ul class="stack tight" aria-label="Signals that weigh most">{risk.top_signals.iter().map(item).collect_view()}</ul> })
        .into_any()
}

#[component]
pub fn ResetScore(
    #[prop(into)] detail: leptos::prelude::Signal<SessionDetail>,
    label: &'static str,
    #[prop(optional)] class: &'static str,
) -> impl IntoView {
    let session = Memo::new(move |_| detail.read().session.clone());
    let console = console();
    // How many signals the person knows of: those there when the dialog opened, or when a reset was
    // refused because more had arrived.
    let seen = StoredValue::new(0);
    let submit = move |fields: Fields| async move {
        let (id, signals) = session.with_untracked(|session| (session.id, session.counts.signals));
        let expected = seen.try_update_value(|seen| std::mem::replace(seen, signals));
        let input = json!({"session_id": id, "reason": fields.text("reason"), "expected_signals": expected});
        api::reset_session(Fields::input(input)?).await?;
        console.done("Reset the session's score.");
        Ok(())
    };
    let consequence = move || match session.read().risk.band {
        Band::Allow => "Its score goes back to zero.",
        Band::Escalate => {
            "Its score goes back to zero, and policy alone decides its next calls. What is waiting still waits."
        }
        Band::Block => {
            "Its score goes back to zero, and the agent can make calls again. What was denied stays denied."
        }
    };
    view! {
        <Show when=move || detail.read().may_reset && (session.read().risk.score > 0.0)>
            <Confirm label title="Reset the session's score?" action="Reset score" class submit>
                {seen.set_value(session.read_untracked().counts.signals)}
                <p>{consequence}</p>
                {move || signal_list(&session.read().risk)}
                <Input name="reason" label="Reason" hint="Kept in the log." />
            </Confirm>
        </Show>
    }
}
