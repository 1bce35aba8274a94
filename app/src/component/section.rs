use leptos::prelude::*;

/// A titled part of a page, with a control beside the title.
#[component]
pub fn Section(
    title: &'static str,
    #[prop(optional, into)] control: ViewFn,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="stack" aria-label=title>
            <header class="page-head"><h2>{title}</h2> {control.run()}</header>
            {children()}
        </section>
    }
}

/// A table, or a sentence while it has no rows. A column without a heading holds controls.
#[component]
pub fn Table(
    columns: &'static [&'static str],
    #[prop(into)] is_empty: Signal<bool>,
    empty: &'static str,
    children: ChildrenFn,
) -> impl IntoView {
    let heading = |name: &&'static str| match *name {
        "" => view! { <td></td> }.into_any(),
        name => view! { <th>{name}</th> }.into_any(),
    };
    view! {
        <Show when=move || !is_empty.get() fallback=move || view! { <p class="panel soft">{empty}</p> }>
            <table class="table">
                <thead><tr>{columns.iter().map(heading).collect_view()}</tr></thead>
                <tbody>{children()}</tbody>
            </table>
        </Show>
    }
}
