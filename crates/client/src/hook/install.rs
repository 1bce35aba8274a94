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
    settings::{SettingsFile, replace},
};
use crate::{
    adapter::{Connection, Workspace, WorkspaceOption, fingerprint},
    toml_file::TomlFile,
};

/// Kept in the user's own configuration folder, so that no key is in a file that gets committed.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    #[serde(flatten)]
    pub connection: Connection,
    /// Whether installing made the settings file, which uninstalling then removes.
    #[serde(default)]
    made_settings_file: bool,
}

impl Saved {
    pub fn read(file: &Path) -> Result<Self> {
        TomlFile::read(file)?.parse()
    }

    fn place(host: Host, settings: &Path) -> Result<PathBuf> {
        let folders = directories::BaseDirs::new().context("found no home folder")?;
        Ok(folders.config_dir().join(format!(
            "twokey/{host}-{}.toml",
            fingerprint(&settings.to_string_lossy().into())
        )))
    }
}

/// Whether both the user and the project have the hook, so that the host may start two for each call.
pub fn is_doubled(host: Host) -> bool {
    let Some(project) = host.project_folder() else { return false };
    let saved = |project| {
        Saved::place(host, &host.settings_file(project).ok()?).ok().filter(|place| place.exists())
    };
    saved(None).is_some_and(|users| {
        project.ancestors().filter_map(|folder| saved(Some(folder))).any(|other| other != users)
    })
}

pub fn install(host: Host, in_project: bool, workspace: &WorkspaceOption) -> Result<()> {
    let workspace = workspace.open()?;
    let connection = Connection::from_environment()?;
    connection.client()?;
    let mut file =
        SettingsFile::read(host, host.settings_file(in_project.then_some(Path::new(".")))?)?;
    let place = Saved::place(host, &file.path)?;
    for (order, (event, seconds)) in host.events().iter().enumerate() {
        let mut group =
            json!({"hooks": [handler(host, &place, *seconds, order == 0, workspace.as_ref())?]});
        if let Some(group) = group.as_object_mut().filter(|_| !event.starts_with("Session")) {
            group.shift_insert(0, "matcher".into(), "*".into());
        }
        file.put(event, group)?;
    }
    let made_settings_file =
        !file.exists() || Saved::read(&place).is_ok_and(|earlier| earlier.made_settings_file);
    let saved = toml::to_string(&Saved { connection, made_settings_file })?;
    replace(&place, &saved).with_context(|| format!("cannot write {}", place.display()))?;
    file.write()?;

    println!(
        "Added Twokey's hooks to {}.\nThe key is in {}, and nowhere else.",
        file.path.display(),
        place.display()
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
    let [program, saved] = [&program, saved]
        .map(|path| path.to_str().with_context(|| format!("{} is not UTF-8", path.display())));
    let mut words = vec![program?, "hook", &name, "--timeout", &timeout, "--connection", saved?];
    if let Some(workspace) = workspace.filter(|_| is_gate) {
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

pub fn uninstall(host: Host, in_project: bool) -> Result<()> {
    let mut file =
        SettingsFile::read(host, host.settings_file(in_project.then_some(Path::new(".")))?)?;
    let place = Saved::place(host, &file.path)?;
    if !file.remove() {
        println!("{} has no hook of Twokey's.", file.path.display());
    } else {
        match file.is_empty() && Saved::read(&place).is_ok_and(|saved| saved.made_settings_file) {
            true => fs::remove_file(twokey_effects::resolve(&file.path))?,
            false => file.write()?,
        }
        println!("Removed Twokey's hooks from {}.", file.path.display());
    }
    if place.exists() {
        fs::remove_file(&place)
            .with_context(|| format!("cannot remove the key in {}", place.display()))?;
    }
    Ok(())
}
