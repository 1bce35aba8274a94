//! Where a call's arguments came from, said beside each.

use leptos::prelude::*;
use twokey_core::{Request, Untrusted, ValueKind, count_in_words, shorten};

use super::outline::{Line, Name};
use crate::component::{Reading, Tag, Tone, Visible};

#[derive(Clone)]
pub struct Origins {
    untrusted: Vec<Untrusted>,
    given: Option<Vec<String>>,
}

impl Origins {
    pub fn of(request: &Request) -> Self {
        Self { untrusted: request.untrusted.clone(), given: request.given.clone() }
    }

    pub fn at(&self, path: &str) -> AnyView {
        if let Some(argument) = self.untrusted.iter().find(|argument| argument.path == path) {
            return view! { <p class="callout warn origin">{self.sentence(argument)}</p> }
                .into_any();
        }
        let is_given = self.given.iter().flatten().any(|given| given == path);
        is_given
            .then(|| view! { <span class="given"><Tag tone=Tone::Ok>"From the user"</Tag></span> })
            .into_any()
    }

    /// For the arguments that have no line, since they are in the preview or not laid out yet.
    pub fn of_others(&self, shown: &[String]) -> AnyView {
        let note = |argument: &Untrusted| {
            let text = argument.path.trim_start_matches("arguments.").to_owned();
            view! { <p class="callout warn origin"><code><Visible text reading=Reading::Code /></code> ": " {self.sentence(argument)}</p> }
        };
        self.untrusted
            .iter()
            .filter(|argument| !shown.contains(&argument.path))
            .map(note)
            .collect_view()
            .into_any()
    }

    fn sentence(&self, argument: &Untrusted) -> AnyView {
        let what = match argument.kind {
            ValueKind::Address => "This address",
            ValueKind::Link => "This link",
            ValueKind::Number => "This number",
            ValueKind::Value => "This value",
        };
        let came = if argument.certain { "came" } else { "may have come" };
        let when = match u8::try_from(argument.calls_ago) {
            Ok(0 | 1) => "one call".to_owned(),
            Ok(several) => format!("{} calls", count_in_words(several)),
            Err(_) => format!("{} calls", argument.calls_ago),
        };
        view! {
            {format!("{what} {came} from the output of ")}
            <a href=format!("/requests/{}", argument.request_id)><code>{argument.tool.to_string()}</code></a>
            {format!(", {when} ago.")}
            {(!argument.certain).then_some(" That could not be checked in full.")}
            {self.given.is_some().then_some(" The user did not mention it.")}
        }
        .into_any()
    }
}

/// The path of each line, as the server writes it.
pub fn paths(lines: &[Line]) -> Vec<String> {
    let mut steps = Vec::new();
    let path = |line: &Line| {
        steps.truncate(line.depth);
        steps.push(match &line.name {
            Name::Key(key) => format!(".{}", shorten(key, 60)),
            Name::Index(index) => format!("[{index}]"),
        });
        format!("arguments{}", steps.concat())
    };
    lines.iter().map(path).collect()
}
