//! `twokey hook install` and `twokey hook uninstall`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Host,
    command::{self, Shell},
    host::Subscription,
    settings::{SettingsFile, replace},
};
use crate::{
    adapter::{Connection, Workspace, WorkspaceOption, fingerprint},
    toml_file::TomlFile,
};

/// Kept in the user's own configuration folder, so that no key is in a file that gets committed.
#[derive(Serialize, Deserialize)]
pub struct SavedConnection {
    #[serde(flatten)]
    pub connection: Connection,
    /// Whether installing made the settings file, which uninstalling then removes.
    #[serde(default)]
    made_settings_file: bool,
}

impl SavedConnection {
    pub fn read(file: &Path) -> Result<Self> {
        TomlFile::read(file)?.parse()
    }

    fn path(host: Host, settings: &Path) -> Result<PathBuf> {
        let folders = directories::BaseDirs::new().context("found no home folder")?;
        Ok(folders.config_dir().join(format!(
            "twokey/{host}-{}.toml",
            fingerprint(&settings.to_string_lossy().into())
        )))
    }
}

/// Whether both the user and the project have the hook, so that the host may start two for each call.
pub fn is_installed_twice(host: Host) -> bool {
    let Some(project) = host.project_folder() else { return false };
    let saved_path = |folder: Option<&Path>| {
        let settings = host.settings_file(folder).ok()?;
        SavedConnection::path(host, &settings).ok().filter(|path| path.exists())
    };
    let Some(users) = saved_path(None) else { return false };
    project.ancestors().filter_map(|folder| saved_path(Some(folder))).any(|other| other != users)
}

pub fn install(host: Host, in_project: bool, workspace: &WorkspaceOption) -> Result<()> {
    let workspace = workspace.open()?;
    let connection = Connection::from_environment()?;
    connection.client()?;
    let mut file =
        SettingsFile::read(host, host.settings_file(in_project.then_some(Path::new(".")))?)?;
    let saved_path = SavedConnection::path(host, &file.path)?;
    for (index, Subscription { event, timeout_seconds }) in
        host.subscriptions().into_iter().enumerate()
    {
        let is_gate = index == 0;
        let handler = handler(host, &saved_path, timeout_seconds, is_gate, workspace.as_ref())?;
        let mut group = json!({"hooks": [handler]});
        if !event.starts_with("Session")
            && let Some(group) = group.as_object_mut()
        {
            group.shift_insert(0, "matcher".into(), "*".into());
        }
        file.put(event, group)?;
    }
    let made_settings_file = !file.exists()
        || SavedConnection::read(&saved_path).is_ok_and(|earlier| earlier.made_settings_file);
    let saved = toml::to_string(&SavedConnection { connection, made_settings_file })?;
    replace(&saved_path, &saved)
        .with_context(|| format!("cannot write {}", saved_path.display()))?;
    file.write()?;

    println!(
        "Added Twokey's hooks to {}.\nThe key is in {}, and nowhere else.",
        file.path.display(),
        saved_path.display()
    );
    println!(
        "{}",
        match host {
            Host::ClaudeCode => "Start Claude Code anew, and run `twokey doctor` to check.",
            Host::Codex =>
                "You are not protected yet: Codex skips hooks until you trust them. Run /hooks in Codex, and then `twokey doctor`.",
            Host::Gemini =>
                "Start Gemini CLI anew, and run `twokey doctor` to check. It also asks you itself, unless you relax its approval mode.",
        }
    );
    Ok(())
}

fn handler(
    host: Host,
    saved: &Path,
    seconds: u32,
    is_gate: bool,
    workspace: Option<&Workspace>,
) -> Result<Value> {
    let program = command::program()?;
    let name = host.to_string();
    let timeout = seconds.to_string();
    let mut words = vec![
        path_text(&program)?,
        "hook",
        &name,
        "--timeout",
        &timeout,
        "--connection",
        path_text(saved)?,
    ];
    if is_gate && let Some(workspace) = workspace {
        words.extend([
            "--workspace",
            workspace.path().to_str().context("the workspace's path is not UTF-8")?,
        ]);
    }
    let shell =
        if cfg!(windows) && host == Host::Gemini { Shell::PowerShell } else { Shell::Posix };
    let command = shell.command(&words)?;
    Ok(match (host, is_gate) {
        (Host::Gemini, true) => {
            json!({"type": "command", "name": "twokey", "command": shell.failing_closed(&command), "timeout": seconds * 1000})
        }
        (Host::Gemini, _) => {
            json!({"type": "command", "name": "twokey", "command": command, "timeout": seconds * 1000})
        }
        (_, true) => {
            json!({"type": "command", "command": command, "timeout": seconds, "onFailure": "block", "statusMessage": "Asking Twokey"})
        }
        (_, false) => json!({"type": "command", "command": command, "timeout": seconds}),
    })
}

fn path_text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}

pub fn uninstall(host: Host, in_project: bool) -> Result<()> {
    let mut file =
        SettingsFile::read(host, host.settings_file(in_project.then_some(Path::new(".")))?)?;
    let saved_path = SavedConnection::path(host, &file.path)?;
    if !file.remove() {
        println!("{} has no hook of Twokey's.", file.path.display());
    } else {
        if file.is_empty()
            && SavedConnection::read(&saved_path).is_ok_and(|saved| saved.made_settings_file)
        {
            fs::remove_file(twokey_effects::resolve(&file.path))?;
        } else {
            file.write()?;
        }
        println!("Removed Twokey's hooks from {}.", file.path.display());
    }
    if saved_path.exists() {
        fs::remove_file(&saved_path)
            .with_context(|| format!("cannot remove the key in {}", saved_path.display()))?;
    }
    Ok(())
}
