//! Gemini CLI runs no hook, not even the user's, in a folder that it does not trust.

use std::path::{Path, PathBuf};

use serde_json::Value;
use twokey_effects::resolve;

use super::Flaw;
use crate::{
    adapter::variable,
    hook::{Host, settings::SettingsFile},
};

/// The settings that an administrator has made for the whole machine.
pub fn system_settings() -> PathBuf {
    let usual = match std::env::consts::OS {
        "macos" => "/Library/Application Support/GeminiCli/settings.json",
        "windows" => r"C:\ProgramData\gemini-cli\settings.json",
        _ => "/etc/gemini-cli/settings.json",
    };
    variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(usual.into()).into()
}

pub fn check_trust() -> Result<(), Flaw> {
    let folder = std::env::current_dir().unwrap_or_default();
    if is_trusted(&folder).unwrap_or(false) {
        return Ok(());
    }
    let finding =
        format!("Gemini CLI does not trust {}, and so runs no hook there", folder.display());
    Err(Flaw::new(finding, "Start Gemini CLI in this folder, and trust it with /permissions."))
}

fn is_trusted(folder: &Path) -> Option<bool> {
    match (
        variable("GEMINI_RESTRICTED_MODE").as_deref(),
        variable("GEMINI_CLI_TRUST_WORKSPACE").as_deref(),
    ) {
        (Some("true"), _) | (_, Some("false")) => return Some(false),
        (_, Some("true")) => return Some(true),
        _ => {}
    }
    let read = |path| SettingsFile::read(Host::Gemini, path).ok().map(|file| file.settings);
    let users = Host::Gemini.settings_file(None).ok()?;
    let system = system_settings();
    let by_precedence =
        [system.clone(), users.clone(), system.with_file_name("system-defaults.json")];
    let checks_trust = by_precedence
        .into_iter()
        .find_map(|path| read(path)?.pointer("/security/folderTrust/enabled")?.as_bool());
    if checks_trust == Some(false) {
        return Some(true);
    }
    let list = variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .map_or(users.with_file_name("trustedFolders.json"), PathBuf::from);
    let rules = read(list)?;
    let applies = |(path, level): &(&String, &Value)| {
        let path = Path::new(path);
        let root = path.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(path);
        resolve(folder).starts_with(resolve(root))
    };
    let (_, level) =
        rules.as_object()?.iter().filter(applies).max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
