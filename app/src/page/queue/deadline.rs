use leptos::{prelude::*, task::spawn_local};
use twokey_core::{Card, Extend, Seconds, State};

use crate::{
    api,
    component::{Countdown, Loaded, Relative, duration_in_words},
    console::console,
};

#[component]
pub fn Deadline(card: Loaded<Card>) -> impl IntoView {
    let console = console();
    let (id, created_at) =
        card.value.with_untracked(|card| (card.request.id, card.request.created_at));
    let state = Memo::new(move |_| card.value.read().request.state);
    let until = Memo::new(move |_| card.value.read().request.expires_at);
    let can_extend =
        move || card.value.with(|card| card.extend_until.is_some() && card.may_operate);
    let extend = move |seconds: Seconds| {
        let ids = card.value.with_untracked(|card| match &card.batch {
            Some(shown) => shown
                .batch
                .requests
                .iter()
                .filter(|request| request.awaits_confirmation)
                .map(|request| request.id)
                .collect(),
            None => vec![id],
        });
        let before = card.value.read_untracked().request.expires_at;
        spawn_local(async move {
            let mut notice = "Extended.".to_owned();
            for id in ids {
                match api::extend_request(Extend { id, seconds }).await {
                    Err(failure) => notice = failure.error.message,
                    Ok(extended) if extended.expires_at < seconds.after(before) => {
                        let gained = (extended.expires_at - before).num_seconds();
                        notice = format!(
                            "Extended by only {}: it can wait no longer.",
                            duration_in_words(gained)
                        );
                    }
                    Ok(_) => {}
                }
            }
            console.done(notice);
        });
    };
    let offer = move |seconds: Seconds| {
        let label = format!("By {}", duration_in_words(seconds.get().into()));
        view! { <button type="button" popovertarget="extend" popovertargetaction="hide" on:click=move |_| extend(seconds)>{label}</button> }
    };
    move || {
        let label = match state.get() {
            State::Reviewing | State::PendingApproval => "Expires in",
            State::Authorized => "To be consumed in",
            State::ApprovedForManualExecution => "To be claimed in",
            _ => {
                return view! { <div><dt>"Asked"</dt><dd><Relative time=created_at /></dd></div> }
                    .into_any();
            }
        };
        view! {
            <div>
                <dt>{label}</dt>
                <dd>
                    <Countdown until />
                    <Show when=can_extend>
                        " · " <button type="button" class="link extend" popovertarget="extend">"Extend"</button>
                        <div id="extend" class="menu" popover="auto">{[Seconds::TEN_MINUTES, Seconds::HOUR, Seconds::DAY].map(offer)}</div>
                    </Show>
                </dd>
            </div>
        }
        .into_any()
    }
}
