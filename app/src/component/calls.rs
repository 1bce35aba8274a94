use leptos::prelude::*;
use twokey_core::QueueRow;

use super::{Relative, Status, Visible, Worded};

/// Requests as a table, each linked to its card.
pub fn call_table(rows: Vec<QueueRow>, empty: &'static str) -> AnyView {
    if rows.is_empty() {
        return view! { <p class="panel soft">{empty}</p> }.into_any();
    }
    let line = |row: QueueRow| {
        view! {
            <tr>
                <th scope="row">
                    <a href=format!("/requests/{}?view=history", row.id)><Visible text=row.listing.headline.clone() /></a>
                    <small>{row.tool.to_string()}</small>
                </th>
                <td data-label="State">{Status::from(&row).tag()}</td>
                <td data-label="Asked"><Relative time=row.created_at /></td>
            </tr>
        }
    };
    view! {
        <table class="table">
            <thead><tr><th>"Request"</th><th>"State"</th><th>"Asked"</th></tr></thead>
            <tbody>{rows.into_iter().map(line).collect_view()}</tbody>
        </table>
    }
    .into_any()
}
