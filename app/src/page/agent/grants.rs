use leptos::prelude::*;
use serde_json::json;
use twokey_core::{
    Action, Autonomy, Budget, GrantId, GrantRef, GrantReport, GrantUse, ReviewMode, Seconds,
    span_in_words,
};

use super::AgentPageState;
use crate::{
    api,
    component::{
        ApprovalTerms, Confirm, Fields, GrantDialog, Relative, Section, Table, WhatIfPanel, Worded,
        budget_line, budget_meter, condition, plural, scoped,
    },
    console::console,
};

#[component]
pub fn Grants(page_state: AgentPageState) -> impl IntoView {
    let grants = page_state.part(|detail| detail.grants.clone());
    let add = move || {
        view! { <Show when=move || page_state.manageable.get()><GrantDialog agent=page_state.agent label="Add grant" title="Add a grant" /></Show> }
    };
    view! {
        <Section title="Grants" control=add>
            <Table columns=&["Tool", "Where", "Risk", "Approval", "Used", ""] is_empty=move || grants.read().is_empty() empty="No grants, so every call is denied.">
                <For each=move || grants.get() key=|report| (report.grant.id, report.warnings.clone()) let:report>
                    {scoped(|| view! { <Row page_state report /> })}
                </For>
            </Table>
        </Section>
    }
}

#[component]
fn Row(page_state: AgentPageState, report: GrantReport) -> impl IntoView {
    let console = console();
    let GrantReport { grant, warnings, .. } = report;
    let grant_id = grant.id;
    let revoke = move |_| async move {
        let revoked = api::revoke_grant(GrantRef { grant_id }).await?;
        console.done(format!("Revoked the grant for {}.", revoked.grant.tool));
        Ok(())
    };
    let approval = {
        let grant = grant.clone();
        move || {
            let always_asks = grant.action == Action::Execute
                && page_state.agent.read().autonomy == Autonomy::ApprovalExecution;
            let terms = ApprovalTerms {
                risk: grant.risk,
                asks_a_person: grant.requires_approval || always_asks,
                after_dual_control: grant.after_dual_control,
                approvers: grant.approvers.clone(),
                review: grant.review,
            };
            terms.view()
        }
    };
    let used = Memo::new(move |_| {
        page_state
            .detail
            .read()
            .grants
            .iter()
            .find(|report| report.grant.id == grant_id)
            .map(|report| report.used)
            .unwrap_or_default()
    });
    let usage = move || {
        match used.get() {
        GrantUse { uses, last_used_at: Some(time) } => {
            view! { <span>{plural(uses.try_into().unwrap_or(usize::MAX), "request")} <small>"Last " <Relative time /></small></span> }.into_any()
        }
        _ => view! { <span class="soft">"Never"</span> }.into_any(),
    }
    };
    let limits = [
        ("decide", grant.ttl_seconds, Seconds::FIVE_MINUTES),
        ("decide with extensions", grant.max_ttl_seconds, Seconds::WEEK),
        ("consume", grant.consume_window_seconds, Seconds::TEN_MINUTES),
        ("claim", grant.claim_window_seconds, Seconds::DAY),
    ];
    let limits = limits
        .into_iter()
        .filter(|(_, set, usual)| set != usual)
        .map(|(what, set, _)| format!("{} to {what}", span_in_words(set.get())));
    let limits = Some(Vec::from_iter(limits).join(", ")).filter(|text| !text.is_empty());
    let obstacles = move || {
        let own = page_state
            .detail
            .read()
            .obstacles
            .clone()
            .into_iter()
            .filter(|(id, _)| *id == grant_id);
        own.map(|(_, text)| view! { <p class="callout bad">{text}</p> }).collect_view()
    };
    let is_own = grant.template.is_none();
    let title = StoredValue::new(format!("Revoke the grant for {}?", grant.tool));
    let warnings = StoredValue::new(warnings);
    let warn = move || {
        warnings
            .get_value()
            .into_iter()
            .map(|text| view! { <p class="callout warn">{text}</p> })
            .collect_view()
    };
    view! {
        <tr>
            <th scope="row">
                <code>{grant.tool.to_string()}</code>
                <small>
                    {grant.action.label()} " over " {grant.interface.label()}
                    {grant.requires_on_behalf_of.then_some(", for a named person")}
                    {(grant.review != ReviewMode::Off).then_some(", reviewed")}
                </small>
                {grant.when.as_deref().map(condition)}
                {limits.map(|text| view! { <small>{text}</small> })}
                {grant.budget.clone().map(|budget| budget_use(page_state, grant_id, budget))}
                {grant.expires_at.map(|time| view! { <small>"Expires " <Relative time /></small> {warn()} })}
                {obstacles}
            </th>
            <td data-label="Where">{format!("{} · {}", grant.domain, grant.environment)}</td>
            <td data-label="Risk">{grant.risk.tag()}</td>
            <td data-label="Approval">{approval}</td>
            <td data-label="Used">{usage}</td>
            <td>
                {grant.template.map(|name| view! { <small>{format!("From {name}")}</small> })}
                <Show when=move || is_own && page_state.manageable.get()>
                    <Confirm label="Revoke" title=title.get_value() class="small" danger=true submit=revoke>
                        <p>"It stops covering calls at once, also those that are approved but not yet consumed."</p>
                        {warn()}
                        <WhatIfPanel draft=move |_: &Fields| Ok(json!({"revoke_grant_id": grant_id})) />
                    </Confirm>
                </Show>
            </td>
        </tr>
    }
}

fn budget_use(page_state: AgentPageState, grant_id: GrantId, budget: Budget) -> AnyView {
    let standings = page_state.part(|detail| detail.budgets.clone());
    let line = budget_line(&budget);
    let meters = move || {
        let own = standings.get().into_iter().filter(|standing| standing.grant_id == grant_id);
        let meters =
            Vec::from_iter(own.map(|standing| budget_meter(&budget, standing.key, standing.used)));
        if meters.is_empty() {
            view! { <small>"None of it is used."</small> }.into_any()
        } else {
            meters.into_any()
        }
    };
    (line, meters).into_any()
}
