//! The ways from a card to its record: replay, receipt and erasure.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Request, Role};

use crate::{
    api,
    component::{Confirm, Fields, Input},
    console::console,
};

pub fn record_links(request: &Request) -> impl IntoView + use<> {
    let id = request.id;
    view! {
        <div class="bar spaced wrap">
            <a href=format!("/audit/requests/{id}")>"Timeline and replay"</a>
            <a class="grow" href=format!("/downloads/receipt.json?id={id}") download>"Download receipt"</a>
            {erase_button(request)}
        </div>
    }
}

fn erase_button(request: &Request) -> impl IntoView + use<> {
    let console = console();
    let id = request.id;
    let is_erased = request.erased_at.is_some();
    let submit = move |fields: Fields| async move {
        api::erase_request(Fields::input(json!({"id": id, "reason": fields.text("reason")}))?)
            .await?;
        console.done("Erased the request's content.");
        Ok(())
    };
    view! {
        <Show when=move || console.has(Role::Admin) && !is_erased>
            <Confirm label="Erase content" title="Erase this request's content?" action="Erase for good" class="small" danger=true submit>
                <p>"Its arguments, summary, comments and attached files are removed for good. If it is open, it is cancelled. The log keeps who did what, and still verifies."</p>
                <p class="soft">"Backups and exports made before now still hold the text. If it is a secret, change the secret too."</p>
                <Input name="reason" label="Reason" hint="Kept in the log, so do not quote the text." />
            </Confirm>
        </Show>
    }
}
