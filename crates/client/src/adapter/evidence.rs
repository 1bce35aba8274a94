//! Files for the reviewer and for operators: the scripts that a call names, and those asked for later.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::{Map, Value, json};
use twokey_core::{EVIDENCE_BYTES, EVIDENCE_FILE_BYTES};

use twokey_inspect::{is_secrets_file, is_secrets_path};

use super::scripts::reads_as_a_script;

#[derive(Args, Clone, Default)]
pub struct WorkspaceOption {
    /// Hand the safety reviewer the files that it asks for, from inside this folder [default: none]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
}

/// A folder whose files the reviewer may read, by its real path.
#[derive(Clone)]
pub struct Workspace(PathBuf);

struct TextFile {
    path: String,
    content: String,
}

impl WorkspaceOption {
    pub fn open(&self) -> Result<Option<Workspace>> {
        let Some(folder) = &self.workspace else { return Ok(None) };
        let real = folder
            .canonicalize()
            .with_context(|| format!("cannot use the workspace {}", folder.display()))?;
        ensure!(real.is_dir(), "the workspace {} is not a folder", folder.display());
        Ok(Some(Workspace(real)))
    }
}

impl Workspace {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves out all but whole, regular text files that lie inside once links are followed, and hold no secrets.
    pub fn files(&self, paths: &[String]) -> Vec<Value> {
        let read = |path: &String| {
            let real = self.0.join(path).canonicalize().ok()?;
            if is_secrets_path(path)
                || is_secrets_path(&real.strip_prefix(&self.0).ok()?.to_string_lossy())
            {
                return None;
            }
            let bytes = start_of(&real, EVIDENCE_FILE_BYTES + 1)
                .filter(|bytes| bytes.len() <= EVIDENCE_FILE_BYTES)?;
            Some(TextFile { path: path.clone(), content: String::from_utf8(bytes).ok()? })
        };
        within_limit(paths.iter().filter_map(read), "workspace")
    }
}

/// `listed` has the scripts' digests by path. The server notices one that is left out or cut
/// short, since it then fails to match its digest.
pub fn attached(listed: Option<&Value>) -> Vec<Value> {
    let read = |path: &String| {
        // A shell is told to read these too, but what they hold is secrets.
        if is_secrets_file(path)
            || is_secrets_file(&Path::new(path).canonicalize().ok()?.to_string_lossy())
        {
            return None;
        }
        let bytes = start_of(Path::new(path), EVIDENCE_FILE_BYTES)
            .filter(|bytes| !bytes.contains(&0) && reads_as_a_script(Path::new(path)))?;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        text.truncate(text.floor_char_boundary(EVIDENCE_FILE_BYTES));
        Some(TextFile { path: path.clone(), content: text })
    };
    within_limit(
        listed.and_then(Value::as_object).into_iter().flat_map(Map::keys).filter_map(read),
        "script",
    )
}

fn start_of(path: &Path, most: usize) -> Option<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let file = File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Counts them as JSON, so that they also fit into the body.
fn within_limit(files: impl Iterator<Item = TextFile>, role: &str) -> Vec<Value> {
    let mut room = EVIDENCE_BYTES;
    let mut kept = Vec::new();
    for TextFile { path, content } in files {
        let file = json!({"path": path, "role": role, "content": content});
        let size = file.to_string().len();
        if size <= room {
            room -= size;
            kept.push(file);
        }
    }
    kept
}
