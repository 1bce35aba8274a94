//! What a coding agent's call does, part by part, and what approving it could remember.

use leptos::prelude::*;
use twokey_core::{Call, CallPart, Card, EffectKind, Need, PartEffect, REMEMBERED_DAYS};

use crate::component::{Loaded, Reading, Tag, Tone, Visible};

/// What a hook adds about where a call works, each with its label.
pub const PLACES: [(&str, &str); 3] =
    [("workspace", "Workspace"), ("repository", "Repository"), ("paths", "Paths")];

/// Shown beside the arguments, since Codex's own do not say that the call leaves the sandbox.
pub fn sandbox_warning(call: &Call) -> Option<impl IntoView + use<>> {
    call.effects().contains(&EffectKind::LeaveSandbox).then(|| view! {
        <p class="callout bad"><b>"Leaving the sandbox."</b> " This call would run with all the user's rights."</p>
    })
}

fn places(call: &Call) -> impl IntoView + use<> {
    let place = |(name, label): (&str, &'static str)| {
        let text = call
            .added(name)
            .map(|value| value.as_str().map_or(value.to_string(), str::to_owned))?;
        Some(view! { <p>{label} ": " <code><Visible text reading=Reading::Code /></code></p> })
    };
    view! { <details class="soft"><summary>"Where it works"</summary>{PLACES.map(place)}</details> }
}

pub fn parts_panel(card: Loaded<Card>) -> Option<impl IntoView> {
    let parts = card.value.read_untracked().request.call.parts();
    if parts.is_empty() {
        return None;
    }
    let remembered = Memo::new(move |_| card.value.read().remembered.clone());
    let rows = move || {
        remembered
            .with(|remembered| parts.iter().map(|listed| part(listed, remembered)).collect_view())
    };
    Some(view! {
        <section class="panel stack tight" aria-labelledby="parts">
            <h3 id="parts">"What it does, as its hook reports"</h3>
            <ul class="parts">{rows}</ul>
            {card.value.with_untracked(|card| places(&card.request.call))}
        </section>
    })
}

fn part(part: &CallPart, remembered: &[Need]) -> impl IntoView + use<> {
    let is_remembered = |found: &&PartEffect| {
        remembered.iter().any(|need| {
            need.effect == found.effect && Some(&need.subject) == found.remember.as_ref()
        })
    };
    let asking = Vec::from_iter(part.effects.iter().filter(|found| !found.effect.is_free()));
    let (tone, mark) = match asking.first() {
        None => (Tone::Plain, "Harmless"),
        Some(_) if asking.iter().all(is_remembered) => (Tone::Ok, "Remembered"),
        Some(gravest) if gravest.remember.is_none() => (Tone::Bad, "Asks every time"),
        Some(_) => (Tone::Warn, "Asks"),
    };
    let reasons =
        Vec::from_iter(asking.iter().map(|found| {
            found.why.clone().unwrap_or_else(|| format!("It {}.", found.effect.doing()))
        }));
    view! {
        <li>
            <Tag tone>{mark}</Tag>
            <div>
                <code><Visible text=part.text.clone() reading=Reading::Code /></code>
                {(!reasons.is_empty()).then(|| view! { <p><Visible text=reasons.join(" ") /></p> })}
            </div>
        </li>
    }
}

/// What is not remembered yet.
pub fn new_offers(card: &Card) -> Vec<String> {
    let is_new = |offer: &&String| !card.remembered.iter().any(|need| need.to_string() == **offer);
    card.request.rememberable.iter().filter(is_new).cloned().collect()
}

/// Beside the button, so that it is in view whenever that is.
pub fn remembering(card: &Card) -> impl IntoView + use<> {
    let call = &card.request.call;
    let repository =
        call.added("repository").and_then(|path| path.as_str()).unwrap_or_default().to_owned();
    let offers = new_offers(card);
    let runs_code = call.parts().iter().flat_map(|part| &part.effects).any(|found| {
        let need = found.remember.clone().map(|subject| Need { effect: found.effect, subject });
        found.effect == EffectKind::RunProjectCode
            && need.is_some_and(|need| offers.contains(&need.to_string()))
    });
    let listed = offers.into_iter().enumerate().map(|(place, text)| view! { {(place > 0).then_some(", ")} <b><Visible text reading=Reading::Code /></b> });
    view! {
        <p class="grow soft" id="remembering" tabindex="0">
            "Remembering lets " {listed.collect_view()} " pass in " <Visible text=repository reading=Reading::Code />
            {format!(", until unused for {REMEMBERED_DAYS} days.")}
            {runs_code.then_some(" The agent can edit the project's code, and so could then run anything.")}
        </p>
    }
}
