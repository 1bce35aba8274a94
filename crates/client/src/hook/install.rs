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
    settings::SettingsFile,
};
use crate::{
    adapter::{Connection, SavedLogin, Workspace, config_folder, fingerprint, variable},
    private_file::replace,
    toml_file::TomlFile,
};

/// One installed hook's file in the user's own configuration folder.
#[derive(Serialize, Deserialize)]
struct Installation {
    /// Otherwise the file also holds a [`Connection`].
    #[serde(default)]
    uses_login: bool,
    /// Whether installing made the settings file, which uninstalling then removes.
    #[serde(default)]
    made_settings_file: bool,
}

impl Installation {
    fn read(file: &Path) -> Result<Self> {
        TomlFile::read(file)?.parse()
    }

    fn path(host: Host, settings: &Path) -> Result<PathBuf> {
        let name = format!("{host}-{}.toml", fingerprint(&settings.to_string_lossy().into()));
        Ok(config_folder()?.join(name))
    }
}

/// The connection of the hook that was installed with this file.
pub fn installed_connection(path: &Path) -> Result<Connection> {
    let file = TomlFile::read(path)?;
    if !file.parse::<Installation>()?.uses_login {
        return file.parse();
    }
    // Beside the file, since a project's settings can change the host's environment.
    let login = SavedLogin::read(path.parent().unwrap_or(path))?;
    Ok(login.context("this machine is logged out. Run `twokey login URL`")?.connection)
}

/// Whether the user's settings have a hook that follows `twokey login`.
pub fn uses_login(host: Host) -> bool {
    let check = || {
        let file = SettingsFile::read(host, host.settings_file(None)?)?;
        let has_gate = host
            .subscriptions()
            .first()
            .is_some_and(|gate| !file.own_handlers(gate.event).is_empty());
        anyhow::Ok(
            has_gate && Installation::read(&Installation::path(host, &file.path)?)?.uses_login,
        )
    };
    check().unwrap_or(false)
}

/// Whether both the user and the project have the hook, so that the host may start two for each call.
pub fn is_installed_twice(host: Host) -> bool {
    let Some(project) = host.project_folder() else { return false };
    let saved_path = |folder: Option<&Path>| {
        let settings = host.settings_file(folder).ok()?;
        Installation::path(host, &settings).ok().filter(|path| path.exists())
    };
    let Some(users) = saved_path(None) else { return false };
    project.ancestors().filter_map(|folder| saved_path(Some(folder))).any(|other| other != users)
}

pub fn install(host: Host, in_project: bool, workspace: Option<&Workspace>) -> Result<()> {
    let connection = Connection::find()?;
    connection.client()?;
    let is_login = variable("TWOKEY_KEY").is_none();
    add_hooks(host, in_project, workspace, if is_login { None } else { Some(connection) })
}

pub fn install_for_login(host: Host) -> Result<()> {
    add_hooks(host, false, None, None)
}

/// Without a `connection` of their own, they use the login's, also after it has been renewed.
fn add_hooks(
    host: Host,
    in_project: bool,
    workspace: Option<&Workspace>,
    connection: Option<Connection>,
) -> Result<()> {
    let mut file =
        SettingsFile::read(host, host.settings_file(in_project.then_some(Path::new(".")))?)?;
    let saved_path = Installation::path(host, &file.path)?;
    for (index, Subscription { event, timeout_seconds }) in
        host.subscriptions().into_iter().enumerate()
    {
        let is_gate = index == 0;
        let handler = handler(host, event, &saved_path, timeout_seconds, is_gate, workspace)?;
        let mut group = json!({"hooks": [handler]});
        if (event.contains("Tool") || event == "PermissionRequest")
            && let Some(group) = group.as_object_mut()
        {
            group.shift_insert(0, "matcher".into(), "*".into());
        }
        file.put(event, group)?;
    }
    let made_settings_file = !file.exists()
        || Installation::read(&saved_path).is_ok_and(|earlier| earlier.made_settings_file);
    let mut saved =
        toml::to_string(&Installation { uses_login: connection.is_none(), made_settings_file })?;
    let key_path = match &connection {
        Some(connection) => {
            saved += &toml::to_string(connection)?;
            saved_path.clone()
        }
        None => SavedLogin::path_in(&config_folder()?),
    };
    replace(&saved_path, &saved)
        .with_context(|| format!("cannot write {}", saved_path.display()))?;
    file.write()?;

    println!(
        "Added Twokey's hooks to {}.\nThe key is in {}, and nowhere else.",
        file.path.display(),
        key_path.display()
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
    event: &str,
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
    let mut command = shell.command(&words)?;
    if event == "BeforeAgent" {
        command = shell.failing_open(&command);
    }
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
    let saved_path = Installation::path(host, &file.path)?;
    if !file.remove() {
        println!("{} has no hook of Twokey's.", file.path.display());
    } else {
        if file.is_empty()
            && Installation::read(&saved_path).is_ok_and(|saved| saved.made_settings_file)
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
