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
pub fn place_of(path: &str) -> Option<PathBuf> {
    let mut parts = Path::new(path).components();
    let place = parts.try_fold(PathBuf::from("workspace"), |place, part| match part {
        Component::Normal(name) => Some(place.join(name)),
        Component::CurDir | Component::RootDir => Some(place),
        Component::ParentDir | Component::Prefix(_) => None,
    });
    place.filter(|place| place != Path::new("workspace") && !path.contains('\0'))
}

impl Engine {
    pub(super) async fn packet(&self, record: &RequestRecord) -> Result<Packet, Error> {
        let governance = self.governance().await?;
        let agent = governance.agent(record.agent_id)?;
        let mut reader = self.0.store.reader().await?;
        let parts = [[Call::NAME, Derived::NAME], [Details::NAME, Background::NAME], FILE_PARTS];
        let contents = reader.contents(record.id, parts.as_flattened()).await?;
        let background: Background = contents.required()?;
        let details: Details = contents.required()?;
        let mut earlier = Vec::new();
        for (id, state) in background.earlier.iter().rev() {
            if let Some(call) = reader.contents(*id, &[Call::NAME]).await?.latest::<Call>()? {
                let arguments = shorten(&json!(call.arguments).to_string(), LONGEST_EARLIER_CALL);
                earlier.push(json!({"tool": call.tool, "arguments": arguments, "state": state}));
            }
        }
        drop(reader);
        let context = json!({
            "agent": {"name": agent.name, "purpose": agent.purpose},
            "domain": record.scope.domain,
            "environment": record.scope.environment,
            "summary": details.summary.filter(|_| background.shows_summary),
            "earlier_calls": earlier,
            "workspace_available": record.review.as_ref().is_some_and(|review| review.supplies_files),
        });
        let room = self.settings().reviewer.room();
        run_blocking(move || {
            Ok(assemble(
                context,
                &contents.required()?,
                &contents.required()?,
                frozen_files(&contents)?,
                room,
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
    mut room: usize,
) -> Packet {
    let mut is_all_shown = files.len() <= MOST_LISTED_FILES;
    let mut fitted = |value: Value| {
        let left = room.checked_sub(value.to_string().len());
        is_all_shown &= left.is_some();
        room = left.unwrap_or(room);
        if left.is_some() { value } else { "Too large to show. Inspect it.".into() }
    };
    let shown_call = fitted(json!(call));
    let shown_facts = fitted(json!(derived));
    let place = |(number, frozen): (usize, &FrozenFile)| {
        place_of(&frozen.file.path)
            .filter(|_| frozen.was_supplied)
            .unwrap_or_else(|| format!("files/{number}").into())
    };
    let places: Vec<_> = files.iter().enumerate().map(place).collect();
    let entries: Vec<_> = files
        .iter()
        .zip(&places)
        .map(|(FrozenFile { file, digest, .. }, place)| {
            json!({"path": file.path, "role": file.role, "sha256": digest, "bytes": file.content.len(), "saved_as": Path::new("/evidence").join(place)})
        })
        .collect();
    let listed = entries.iter().zip(&files).take(MOST_LISTED_FILES);
    let listed: Vec<_> = listed
        .map(|(entry, frozen)| {
            with(entry.clone(), json!({"content": fitted(json!(frozen.file.content))}))
        })
        .collect();

    let rating = rate(call, &files, is_all_shown);
    let whole = with(
        context,
        json!({"rating": rating, "call": call, "derived": derived, "files": entries}),
    );
    let saved = places.into_iter().zip(files.into_iter().map(|frozen| frozen.file.content));
    Packet {
        rating,
        files: saved.chain([("packet.json".into(), whole.to_string())]).collect(),
        shown: with(whole, json!({"call": shown_call, "derived": shown_facts, "files": listed})),
    }
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Some(members), Value::Object(more)) = (object.as_object_mut(), more) {
        members.extend(more);
    }
    object
}
