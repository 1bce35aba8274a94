use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use twokey_core::{List, Session, SessionFilter, SessionOrder, shorten};

use crate::{
    api,
    component::{Relative, Tag, Visible, Worded, band_tag, load},
    console::{ConnectionStatus, PageTitle, console},
};

#[component]
pub fn Sessions() -> impl IntoView {
    let query = use_query_map();
    let order = Memo::new(move |_| {
        query.get().get_str("order").and_then(|order| order.parse().ok()).unwrap_or_default()
    });
    let link = move |choice: &'static SessionOrder| {
        view! { <a href=format!("/sessions?order={choice}") aria-current=move || (order.get() == *choice).then_some("true")>{choice.label()}</a> }
    };
    let list = load(
        move || (order.get(), query.get().get("cursor")),
        |(order, cursor)| {
            api::list_sessions(SessionFilter {
                agent_id: None,
                order: Some(order),
                limit: None,
                cursor,
            })
        },
        move |sessions| {
            sessions.follow_in_time(console().live);
            move || table(sessions.value.get(), order.get_untracked())
        },
    );
    view! {
        <PageTitle name="Sessions" />
        <main id="main" class="page">
            <header class="page-head">
                <div class="bar"><h1>"Sessions"</h1> <ConnectionStatus /></div>
                <nav class="views" aria-label="Order">{SessionOrder::ALL.iter().map(link).collect_view()}</nav>
            </header>
            {list}
        </main>
    }
}

fn table(sessions: List<Session>, order: SessionOrder) -> AnyView {
    if sessions.items.is_empty() {
        return view! {
            <p class="panel soft">
                "No sessions here. A session is one conversation of an agent: its requests name it in " <code>"session"</code>
                ", and Twokey then keeps a risk score for it."
            </p>
        }
        .into_any();
    }
    view! {
        <table class="table">
            <thead><tr><th>"Session"</th><th>"Risk"</th><th>"Calls"</th><th>"Allowances"</th><th>"Last active"</th></tr></thead>
            <tbody>{sessions.items.into_iter().map(row).collect_view()}</tbody>
        </table>
        {sessions.next_cursor.map(|cursor| view! { <p><a class="button" href=format!("/sessions?order={order}&cursor={cursor}")>"Next page"</a></p> })}
    }
    .into_any()
}

pub fn name_of(session: &Session) -> String {
    session.session.as_deref().map_or("Name erased".to_owned(), |name| shorten(name, 80))
}

fn row(session: Session) -> impl IntoView {
    let cause = session
        .risk
        .top_signals
        .first()
        .map(|signal| view! { <small>{signal.kind.label()}</small> });
    view! {
        <tr>
            <th scope="row">
                <a href=format!("/sessions/{}", session.id)><Visible text=name_of(&session) /></a>
                " " {session.ended.then(|| view! { <Tag>"Ended"</Tag> })}
                <small>{session.agent_code.to_string()}</small>
            </th>
            <td data-label="Risk"><span>{band_tag(&session.risk)} {cause}</span></td>
            <td data-label="Calls">{session.counts.calls}</td>
            <td data-label="Allowances">{session.allowances.len()}</td>
            <td data-label="Last active"><Relative time=session.active_at /></td>
        </tr>
    }
}
