//! One session: its score over time, its signals, its allowances and its calls.

mod allowances;

use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use twokey_core::{
    Band, PlotMarker, Point, Problem, Session, SessionDetail, SessionId, score_text,
};

use self::allowances::Allowances;
use super::sessions::name_of;
use crate::{
    api,
    component::{
        Confirm, Loaded, Relative, ResetScore, Section, Tag, Tone, Visible, band_tag, call_table,
        chart, load, signal_line, signal_list,
    },
    console::{ConnectionStatus, PageTitle, console},
};

#[component]
pub fn SessionPage() -> impl IntoView {
    let params = use_params_map();
    // Keeps the last address while the page is on its way out.
    let address = Memo::new(move |last: Option<&String>| {
        params.get().get("id").or(last.cloned()).unwrap_or_default()
    });
    let fetch = |address: String| async move {
        let id: SessionId = address.parse().map_err(|_| Problem::not_found("session"))?;
        api::load_session(id.into()).await
    };
    view! {
        <PageTitle name="Session" />
        <main id="main" class="page">
            <a class="back" href="/sessions">"Sessions"</a>
            {load(move || address.get(), fetch, |detail| view! { <Detail detail /> })}
        </main>
    }
}

#[component]
fn Detail(detail: Loaded<SessionDetail>) -> impl IntoView {
    let console = console();
    detail.follow_in_time(console.live);
    let detail = detail.value;
    let session = Memo::new(move |_| detail.read().session.clone());
    let may_restrain = Memo::new(move |_| detail.read().may_restrain);
    let id = session.read_untracked().id;
    let end = move |_| async move {
        api::end_session(id.into()).await?;
        console.done("Ended the session.");
        Ok(())
    };
    let plot = Memo::new(move |_| detail.read().plot.clone());
    let calls = Memo::new(move |_| detail.read().calls.clone());
    let unlisted = move || {
        let (listed, all) = detail.with(|detail| (detail.calls.len() as u64, detail.call_count));
        (all > listed)
            .then(|| view! { <p class="soft">{format!("The latest {listed} of {all}.")}</p> })
    };
    view! {
        <header class="page-head">
            <div class="bar wrap">
                <h1>{move || view! { <Visible text=name_of(&session.read()) /> }}</h1>
                {move || band_tag(&session.read().risk)}
                {move || session.read().ended.then(|| view! { <Tag>"Ended"</Tag> })}
                <ConnectionStatus />
            </div>
            <div class="actions">
                <Show when=move || console.is_staff()><a class="button" href=format!("/audit?session={id}")>"Events"</a></Show>
                <ResetScore detail label="Reset score" />
                <Show when=move || may_restrain.get() && !session.read().ended>
                    <Confirm label="End session" title="End this session?" danger=true submit=end>
                        <p>"Its allowances end for good, and its open requests are cancelled, other than those approved for a person to carry out."</p>
                        <p class="soft">"The agent can still ask in it. To stop the agent, suspend it."</p>
                    </Confirm>
                </Show>
            </div>
        </header>
        {move || session.with(facts)}
        <section class="panel stack" aria-label="Risk">
            <h2>"Risk"</h2>
            <p>{move || meaning(session.read().risk.band)}</p>
            <div class="tall">{move || plot.with(chart)}</div>
            {move || signal_list(&session.read().risk)}
        </section>
        <Allowances session may_restrain />
        <Section title="Signals">{move || landmarks(&plot.read().points)}</Section>
        <Section title="Calls">{move || call_table(calls.get(), "No calls yet.")} {unlisted}</Section>
    }
}

fn meaning(band: Band) -> &'static str {
    match band {
        Band::Allow => "Policy alone decides this session's calls.",
        Band::Escalate => {
            "Every call of this session needs a person, even one that policy would allow."
        }
        Band::Block => {
            "Every call of this session is denied, and its earlier approvals cannot be used."
        }
    }
}

fn facts(session: &Session) -> impl IntoView + use<> {
    view! {
        <dl class="panel facts">
            <div><dt>"Agent"</dt><dd><a href=format!("/agents/{}", session.agent_id)>{session.agent_code.to_string()}</a></dd></div>
            <div><dt>"Started"</dt><dd><Relative time=session.started_at /></dd></div>
            <div><dt>"Last active"</dt><dd><Relative time=session.active_at /></dd></div>
            <div><dt>"Calls"</dt><dd>{session.counts.calls}</dd></div>
            <div><dt>"Escalations"</dt><dd>{session.counts.escalations}</dd></div>
            <div><dt>"Blocks"</dt><dd>{session.counts.blocks}</dd></div>
        </dl>
    }
}

fn landmarks(points: &[Point]) -> AnyView {
    let row = |point: &Point| {
        let (what, weight) = match point.landmark.as_ref()? {
            PlotMarker::Signal(signal) if signal.weight == 0.0 => {
                (signal_line(signal), "Only recorded".to_owned())
            }
            PlotMarker::Signal(signal) => (signal_line(signal), score_text(signal.weight)),
            PlotMarker::Reset { by, reason } => {
                let by = by.clone();
                let text = reason.clone();
                let what = view! { <Tag tone=Tone::Ok>"Reset"</Tag> " " <b>{by}</b> <span class="soft">" “" <Visible text /> "”"</span> };
                (what.into_any(), "–".to_owned())
            }
        };
        Some(view! {
            <tr>
                <th scope="row" class="sentence">{what}</th>
                <td data-label="Weight">{weight}</td>
                <td data-label="Score after">{score_text(point.score)}</td>
                <td data-label="When"><Relative time=point.at /></td>
            </tr>
        })
    };
    let rows: Vec<_> = points.iter().rev().filter_map(row).collect();
    if rows.is_empty() {
        return view! { <p class="panel soft">"No recent signals."</p> }.into_any();
    }
    view! {
        <table class="table">
            <thead><tr><th>"Signal"</th><th>"Weight"</th><th>"Score after"</th><th>"When"</th></tr></thead>
            <tbody>{rows}</tbody>
        </table>
    }
    .into_any()
}
