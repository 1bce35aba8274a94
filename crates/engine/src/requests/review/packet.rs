//! A request's frozen evidence, as the model and its script are given it.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use twokey_core::{Call, Derived, FrozenFile, Rating, shorten};
use twokey_policy::rate;

use super::frozen_files;
use crate::{
    Engine, Error,
    model::{
        blocking::run_blocking,
        content::Part,
        parts::{Background, Details, FILE_PARTS},
        request::RequestRecord,
    },
};

const LONGEST_EARLIER_CALL: usize = 600;
const MOST_LISTED_FILES: usize = 100;

pub struct Packet {
    pub rating: Rating,
    /// For the model, cut to size.
    pub shown: Value,
    /// For the sandbox, by path below `/evidence`.
    pub files: Vec<(PathBuf, String)>,
}

/// JSON between tags. With no `<` left in it, it can neither close them nor pass for a chat template's tokens.
pub fn quoted(tag: &str, data: &Value) -> String {
    format!("<{tag}>\n{}\n</{tag}>", data.to_string().replace('<', "\\u003c"))
}

/// Where a workspace file goes. `None` for a path that could lead elsewhere.
pub fn workspace_path(path: &str) -> Option<PathBuf> {
    let mut saved_as = PathBuf::from("workspace");
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => saved_as.push(name),
            Component::CurDir | Component::RootDir => {}
            Component::ParentDir | Component::Prefix(_) => return None,
        }
    }
    if saved_as == Path::new("workspace") || path.contains('\0') {
        return None;
    }
    Some(saved_as)
}

impl Engine {
    pub(super) async fn packet(&self, record: &RequestRecord) -> Result<Packet, Error> {
        let governance = self.governance().await?;
        let agent = governance.agent(record.agent_id)?;

        let parts = [[Call::NAME, Derived::NAME], [Details::NAME, Background::NAME], FILE_PARTS];
        let contents =
            self.0.store.reader().await?.contents(record.id, parts.as_flattened()).await?;
        let (contents, _) = run_blocking(move || Ok(contents.masked())).await?;
        let background: Background = contents.required()?;
        let details: Details = contents.required()?;
        let mut earlier = Vec::new();
        for (id, state) in background.earlier.iter().rev() {
            let stored = self.0.store.reader().await?.contents(*id, &[Call::NAME]).await?;
            let (masked, _) = run_blocking(move || Ok(stored.masked())).await?;
            if let Some(call) = masked.latest::<Call>()? {
                let arguments = shorten(&json!(call.arguments).to_string(), LONGEST_EARLIER_CALL);
                earlier.push(json!({"tool": call.tool, "arguments": arguments, "state": state}));
            }
        }

        let summary = if background.shows_summary { details.summary } else { None };
        let context = json!({
            "agent": {"name": agent.name, "purpose": agent.purpose},
            "domain": record.scope.domain,
            "environment": record.scope.environment,
            "summary": summary,
            "earlier_calls": earlier,
            "workspace_available": record.review.as_ref().is_some_and(|review| review.supplies_files),
        });
        let bytes_left = self.settings().reviewer.max_shown_bytes();
        run_blocking(move || {
            Ok(assemble(
                context,
                &contents.required()?,
                &contents.required()?,
                frozen_files(&contents)?,
                bytes_left,
            ))
        })
        .await
    }
}

fn assemble(
    context: Value,
    call: &Call,
    derived: &Derived,
    files: Vec<FrozenFile>,
    mut bytes_left: usize,
) -> Packet {
    let mut is_all_shown = files.len() <= MOST_LISTED_FILES;
    let mut fitted = |value: Value| {
        let size = value.to_string().len();
        if size > bytes_left {
            is_all_shown = false;
            return Value::from("Too large to show. Inspect it.");
        }
        bytes_left -= size;
        value
    };
    let shown_call = fitted(json!(call));
    let shown_facts = fitted(json!(derived));
    let mut paths = Vec::new();
    let mut entries = Vec::new();
    let mut listed = Vec::new();
    for (number, FrozenFile { file, digest, was_supplied, .. }) in files.iter().enumerate() {
        let path = match workspace_path(&file.path) {
            Some(path) if *was_supplied => path,
            _ => PathBuf::from(format!("files/{number}")),
        };
        let entry = json!({
            "path": file.path,
            "role": file.role,
            "sha256": digest,
            "bytes": file.content.len(),
            "saved_as": Path::new("/evidence").join(&path),
        });
        if number < MOST_LISTED_FILES {
            let content = fitted(json!(file.content));
            listed.push(with(entry.clone(), json!({"content": content})));
        }
        entries.push(entry);
        paths.push(path);
    }

    let rating = rate(call, &files, is_all_shown);
    let whole = with(
        context,
        json!({"rating": rating, "call": call, "derived": derived, "files": entries}),
    );
    let texts = files.into_iter().map(|frozen| frozen.file.content);
    let mut saved: Vec<_> = paths.into_iter().zip(texts).collect();
    saved.push((PathBuf::from("packet.json"), whole.to_string()));
    Packet {
        rating,
        files: saved,
        shown: with(whole, json!({"call": shown_call, "derived": shown_facts, "files": listed})),
    }
}

fn with(mut object: Value, more: Value) -> Value {
    if let Some(members) = object.as_object_mut()
        && let Value::Object(more) = more
    {
        members.extend(more);
    }
    object
}
