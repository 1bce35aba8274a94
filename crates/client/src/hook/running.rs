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
    likeness: String,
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
            likeness: fingerprint(&json!([
                input.tool().ok(),
                input.turn_id,
                tool_input.get("command").unwrap_or(&tool_input)
            ])),
        }
    }

    /// An empty file, named `REQUEST.ID.LIKENESS.HOW`.
    pub fn note(&self, permit: &Permit) {
        let Some(folder) = &self.folder else { return };
        let how = if permit.by_a_person { BY_A_PERSON } else { "allowed" };
        let name = format!(
            "{}.{}.{}.{how}",
            permit.id,
            self.id.as_deref().unwrap_or_default(),
            self.likeness
        );
        let _ = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(name), ""));
    }

    /// Newest first: an older one is of a call that the host did not run after all.
    fn notes(&self) -> Vec<(PathBuf, RequestId, bool)> {
        let entries =
            self.folder.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let read = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let [request, id, likeness, how] =
                name.split('.').collect::<Vec<_>>().try_into().ok()?;
            let is_this_call = self.id.as_ref().map_or(likeness == self.likeness, |own| own == id);
            is_this_call.then_some((entry.path(), request.parse().ok()?, how == BY_A_PERSON))
        };
        let mut notes: Vec<_> = entries.filter_map(read).collect();
        notes.sort_by(|a, b| b.cmp(a));
        notes
    }

    pub fn request(&self) -> Option<RequestId> {
        self.notes().first().map(|(_, id, _)| *id)
    }

    pub fn was_approved_by_a_person(&self) -> bool {
        self.notes().first().is_some_and(|(.., by_a_person)| *by_a_person)
    }

    /// Removing the file decides between hooks that run at once.
    pub fn take(&self) -> Option<RequestId> {
        self.notes()
            .into_iter()
            .find(|(file, ..)| fs::remove_file(file).is_ok())
            .map(|(_, id, _)| id)
    }

    pub fn forget_session(&self) {
        let _ = self.folder.as_ref().map(fs::remove_dir_all);
    }
}
