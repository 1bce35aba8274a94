use leptos::prelude::*;

/// Builds a view that stops reacting as soon as it is taken off the page.
///
/// Leptos disposes of a removed view's signals at once, but drops its effects level by level over
/// the next few tasks. One that an outer signal woke in between would read a disposed signal and
/// panic. Wrap each view that owns signals and can be removed by the change that it also shows.
pub fn scoped<V: IntoView + 'static>(build: impl FnOnce() -> V) -> AnyView {
    // Siblings are cleaned up in order, so the sentinel still finds the view's effects in place.
    let sentinel = Owner::new();
    let owner = Owner::new();
    let view = owner.with(|| build().into_any());
    let to_pause = owner.clone();
    sentinel.with(|| on_cleanup(move || to_pause.pause()));
    on_cleanup(move || drop(sentinel));
    leptos::tachys::reactive_graph::OwnedView::new_with_owner(view, owner).into_any()
}
