use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Flaw, Report, check_connection, claude_code, codex, gemini};
use crate::hook::{
    Host,
    install::installed_connection,
    settings::{Handler, SettingsFile, own_words},
};

struct HostSettings {
    file: SettingsFile,
    in_project: bool,
}

/// Returns whether the host has a hook of Twokey's, for the user or for this folder.
pub async fn check(host: Host, report: &mut Report) -> bool {
    let mut files: Vec<HostSettings> = Vec::new();
    let mut has_unreadable_file = false;
    let mut previous_path: Option<PathBuf> = None;
    for project in [None, Some(Path::new("."))] {
        let Ok(path) = host.settings_file(project) else { continue };
        // In the home folder, the project's file is the user's.
        if previous_path.as_ref() == Some(&path) {
            continue;
        }
        previous_path = Some(path.clone());
        match SettingsFile::read(host, path) {
            Ok(file) => files.push(HostSettings { file, in_project: project.is_some() }),
            Err(cause) => {
                has_unreadable_file = true;
                report.fault(
                    format!("{}: not protected: {cause:#}", host.title()),
                    "Correct that file.",
                );
            }
        }
    }
    let gate_event = host.subscriptions().first().map_or("", |first| first.event);
    let installed: Vec<_> =
        files.iter().filter(|found| !found.file.own_handlers(gate_event).is_empty()).collect();
    if has_unreadable_file {
        return true;
    }
    if installed.is_empty() {
        report.note(format!(
            "{}: no hook is installed. `twokey hook install {host}` adds one.",
            host.title()
        ));
        return false;
    }
    // With one key, the two hooks share a request.
    let key = |file: &SettingsFile| {
        let words = own_words(file.own_handlers(gate_event).first()?.definition, host)?;
        let saved = installed_connection(flag(&words, "--connection")?.as_ref()).ok()?;
        serde_json::to_value(saved).ok()
    };
    if let [first, second] = &installed[..]
        && (key(&first.file).is_none() || key(&first.file) != key(&second.file))
    {
        let finding = format!(
            "{}: each call is asked for twice, with different keys, by {} and {}.",
            host.title(),
            first.file.path.display(),
            second.file.path.display()
        );
        report.fault(finding, format!("Run `twokey hook uninstall {host} --project`."));
    }
    let others = match host {
        Host::Gemini => vec![gemini::system_settings()],
        _ => files
            .iter()
            .map(|found| found.file.path.with_file_name("settings.local.json"))
            .collect(),
    };
    let local: Vec<_> =
        others.into_iter().filter_map(|path| SettingsFile::read(host, path).ok()).collect();
    let switched_off =
        files.iter().map(|found| &found.file).chain(&local).find(|file| switches_hooks_off(file));
    for HostSettings { file, in_project } in installed {
        let again = format!(
            "Run `twokey hook install {host}{}` again.",
            if *in_project { " --project" } else { "" }
        );
        for handler in file.own_handlers(gate_event) {
            let words = own_words(handler.definition, host).unwrap_or_default();
            let found = if let Some(finding) = handler_flaw(host, &handler, &words) {
                Err(Flaw::new(finding, &again))
            } else if let Some(file) = switched_off {
                Err(Flaw::new(
                    format!("{} switches hooks off", file.path.display()),
                    "Remove that setting.",
                ))
            } else {
                confirm_with_host(host, file, handler.definition).await
            };
            let title = host.title();
            let path = file.path.display();
            match found {
                Ok(true) => report.fine(format!("{title}: protected, by {path}.")),
                Ok(false) => report.note(format!(
                    "{title}: protected, by {path}, if it accepts that file. Put `claude` on the PATH to have that checked."
                )),
                Err(Flaw { finding, remedy }) => {
                    report.fault(format!("{title}: not protected: {finding}."), remedy)
                }
            }
            match flag(&words, "--connection").map(|saved| installed_connection(Path::new(saved))) {
                Some(Ok(saved)) => check_connection(&saved, report).await,
                Some(Err(cause)) => report
                    .fault(format!("{}: all calls are denied: {cause:#}", host.title()), &again),
                None => report.note(format!(
                    "{}: its hook takes the key from the host's environment, or from the login.",
                    host.title()
                )),
            }
        }
    }
    true
}

/// Returns false if the host is not there to confirm that it runs `handler`.
async fn confirm_with_host(host: Host, file: &SettingsFile, handler: &Value) -> Result<bool, Flaw> {
    match host {
        Host::ClaudeCode => return claude_code::confirm(file, handler).await,
        Host::Codex => codex::check_trust(&file.path).await?,
        Host::Gemini => gemini::check_trust()?,
    }
    Ok(true)
}

fn flag<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().skip_while(|word| *word != name).nth(1).map(String::as_str)
}

fn handler_flaw(host: Host, handler: &Handler<'_>, words: &[String]) -> Option<&'static str> {
    let definition = handler.definition;
    let usual = u64::from(host.usual_timeout().get());
    let per_second = if host == Host::Gemini { 1000 } else { 1 };
    let allowed = definition
        .get("timeout")
        .and_then(Value::as_u64)
        .map_or(usual, |timeout| timeout / per_second);
    let assumed =
        flag(words, "--timeout").and_then(|seconds| seconds.parse().ok()).unwrap_or(usual);
    let is_gone =
        |program: &String| Path::new(program).is_absolute() && !Path::new(program).is_file();
    let blocks_on_failure = definition.get("onFailure").is_some_and(|action| action == "block");
    if words.first().is_some_and(is_gone) {
        Some("the program that its hook runs is gone")
    } else if !matches!(handler.matcher, None | Some("" | "*" | ".*")) {
        Some("its hook sees only some tools")
    } else if definition.get("async").is_some_and(|flag| flag == true) {
        Some("it does not wait for its hook")
    } else if allowed < assumed {
        Some("it gives up on its hook before the hook denies")
    } else if host != Host::Gemini && !blocks_on_failure {
        Some("it runs the tool if its hook fails")
    } else {
        None
    }
}

fn switches_hooks_off(file: &SettingsFile) -> bool {
    let settings = &file.settings;
    let disabled = settings.pointer("/hooksConfig/disabled").and_then(Value::as_array);
    settings.get("disableAllHooks") == Some(&true.into())
        || settings.pointer("/hooksConfig/enabled") == Some(&false.into())
        || disabled.is_some_and(|names| names.contains(&"twokey".into()))
}
