//! Notes of the calls that were let through, for the later run of the hook that reports them.
//! They permit nothing at Twokey, and without them an outcome only stays unknown.

use std::{fs, path::PathBuf};

use serde_json::json;
use twokey_core::RequestId;

use super::{Host, input::Input};
use crate::adapter::{Permit, fingerprint};

const BY_A_PERSON: &str = "approved";

pub struct Running {
    folder: Option<PathBuf>,
    /// The host's id for the call. Gemini CLI has none, and Codex leaves it out before its own prompt.
    id: Option<String>,
    /// Tells calls apart where there is no id.
    call_fingerprint: String,
}

/// Ordered by the file's name, which starts with the request's id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Note {
    file: PathBuf,
    request: RequestId,
    by_a_person: bool,
}

impl Running {
    pub fn of(host: Host, input: &Input) -> Self {
        let folders = directories::BaseDirs::new();
        let state =
            folders.as_ref().map(|folders| folders.state_dir().unwrap_or(folders.data_local_dir()));
        let tool_input = input.tool_input().unwrap_or_default();
        Self {
            folder: state.map(|state| {
                state
                    .join("twokey/running")
                    .join(fingerprint(&json!([host.to_string(), input.session_id])))
            }),
            id: input.tool_use_id.as_ref().map(|id| fingerprint(&json!(id))),
            call_fingerprint: fingerprint(&json!([
                input.tool().ok(),
                input.turn_id,
                tool_input.get("command").unwrap_or(&tool_input)
            ])),
        }
    }

    /// Writes an empty file, named `REQUEST.ID.FINGERPRINT.HOW`.
    pub fn record(&self, permit: &Permit) {
        let Some(folder) = &self.folder else { return };
        let how = if permit.by_a_person { BY_A_PERSON } else { "allowed" };
        let name = format!(
            "{}.{}.{}.{how}",
            permit.id,
            self.id.as_deref().unwrap_or_default(),
            self.call_fingerprint
        );
        if fs::create_dir_all(folder).is_ok() {
            let _ = fs::write(folder.join(name), "");
        }
    }

    /// Newest first: an older one is of a call that the host did not run after all.
    fn notes(&self) -> Vec<Note> {
        let Some(folder) = &self.folder else { return Vec::new() };
        let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
        let read = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let [request, id, call_fingerprint, how] =
                name.split('.').collect::<Vec<_>>().try_into().ok()?;
            let is_this_call = match &self.id {
                Some(own) => own == id,
                None => call_fingerprint == self.call_fingerprint,
            };
            if !is_this_call {
                return None;
            }
            Some(Note {
                file: entry.path(),
                request: request.parse().ok()?,
                by_a_person: how == BY_A_PERSON,
            })
        };
        let mut notes: Vec<_> = entries.flatten().filter_map(read).collect();
        notes.sort_by(|a, b| b.cmp(a));
        notes
    }

    pub fn request(&self) -> Option<RequestId> {
        self.notes().first().map(|note| note.request)
    }

    pub fn was_approved_by_a_person(&self) -> bool {
        self.notes().first().is_some_and(|note| note.by_a_person)
    }

    /// Removing the file decides between hooks that run at once.
    pub fn take(&self) -> Option<RequestId> {
        for note in self.notes() {
            if fs::remove_file(&note.file).is_ok() {
                return Some(note.request);
            }
        }
        None
    }

    pub fn forget_session(&self) {
        if let Some(folder) = &self.folder {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
