use std::path::Path;

use serde_json::Value;

use super::{Flaw, Report, check_connection, claude_code, codex, gemini};
use crate::hook::{
    Host,
    install::Saved,
    settings::{SettingsFile, own_words},
};

/// Returns whether the host has a hook of Twokey's, for the user or for this folder.
pub async fn check(host: Host, report: &mut Report) -> bool {
    let mut paths: Vec<_> = [None, Some(Path::new("."))]
        .into_iter()
        .filter_map(|project| Some((host.settings_file(project).ok()?, project.is_some())))
        .collect();
    paths.dedup_by(|a, b| a.0 == b.0);
    let mut files = Vec::new();
    let mut has_unreadable_file = false;
    for (path, in_project) in paths {
        match SettingsFile::read(host, path) {
            Ok(file) => files.push((file, in_project)),
            Err(cause) => {
                has_unreadable_file = true;
                report.fault(
                    format!("{}: not protected: {cause:#}", host.title()),
                    "Correct that file.",
                );
            }
        }
    }
    let gate_event = host.events().first().map_or("", |(event, _)| event);
    let installed: Vec<_> =
        files.iter().filter(|(file, _)| !file.own_handlers(gate_event).is_empty()).collect();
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
        let words = own_words(file.own_handlers(gate_event).first()?.0, host)?;
        let saved = Saved::read(flag(&words, "--connection")?.as_ref()).ok()?;
        serde_json::to_value(saved.connection).ok()
    };
    if let [(first, _), (second, _)] = &installed[..]
        && (key(first).is_none() || key(first) != key(second))
    {
        let finding = format!(
            "{}: each call is asked for twice, with different keys, by {} and {}.",
            host.title(),
            first.path.display(),
            second.path.display()
        );
        report.fault(finding, format!("Run `twokey hook uninstall {host} --project`."));
    }
    let others = match host {
        Host::Gemini => vec![gemini::system_settings()],
        _ => {
            files.iter().map(|(file, _)| file.path.with_file_name("settings.local.json")).collect()
        }
    };
    let local: Vec<_> =
        others.into_iter().filter_map(|path| SettingsFile::read(host, path).ok()).collect();
    let switched_off =
        files.iter().map(|(file, _)| file).chain(&local).find(|file| switches_hooks_off(file));
    for (file, in_project) in installed {
        let again = format!(
            "Run `twokey hook install {host}{}` again.",
            if *in_project { " --project" } else { "" }
        );
        for (handler, matcher) in file.own_handlers(gate_event) {
            let words = own_words(handler, host).unwrap_or_default();
            let found = match (flaw(host, handler, matcher, &words), switched_off, host) {
                (Some(flaw), ..) => Err(Flaw::new(flaw, &again)),
                (_, Some(file), _) => Err(Flaw::new(
                    format!("{} switches hooks off", file.path.display()),
                    "Remove that setting.",
                )),
                (.., Host::ClaudeCode) => claude_code::confirm(file, handler).await,
                (.., Host::Codex) => codex::distrust(&file.path).await.map_or(Ok(true), Err),
                (.., Host::Gemini) => gemini::distrust().map_or(Ok(true), Err),
            };
            let title = host.title();
            let path = file.path.display();
            match found {
    Ok(true) => report.fine(format!("{title}: protected, by {path}.")),
    Ok(false) => report.note(format!("{title}: protected, by {path}, if it accepts that file. Put `claude` on the PATH to have that checked.")),
    Err(Flaw { finding, remedy }) => report.fault(format!("{title}: not protected: {finding}."), remedy),
}
            match flag(&words, "--connection").map(|saved| Saved::read(Path::new(saved))) {
                Some(Ok(saved)) => drop(check_connection(&saved.connection, report).await),
                Some(Err(cause)) => report
                    .fault(format!("{}: all calls are denied: {cause:#}", host.title()), &again),
                None => report.note(format!(
                    "{}: its hook takes the key from the host's environment.",
                    host.title()
                )),
            }
        }
    }
    true
}

fn flag<'a>(words: &'a [String], name: &str) -> Option<&'a str> {
    words.iter().skip_while(|word| *word != name).nth(1).map(String::as_str)
}

fn flaw(
    host: Host,
    handler: &Value,
    matcher: Option<&str>,
    words: &[String],
) -> Option<&'static str> {
    let usual = u64::from(host.usual_timeout().get());
    let per_second = if host == Host::Gemini { 1000 } else { 1 };
    let allowed = handler
        .get("timeout")
        .and_then(Value::as_u64)
        .map_or(usual, |timeout| timeout / per_second);
    let assumed =
        flag(words, "--timeout").and_then(|seconds| seconds.parse().ok()).unwrap_or(usual);
    let is_gone =
        |program: &String| Path::new(program).is_absolute() && !Path::new(program).is_file();
    [
        (words.first().is_some_and(is_gone), "the program that its hook runs is gone"),
        (!matches!(matcher, None | Some("" | "*" | ".*")), "its hook sees only some tools"),
        (handler.get("async").is_some_and(|flag| flag == true), "it does not wait for its hook"),
        (allowed < assumed, "it gives up on its hook before the hook denies"),
        (
            host != Host::Gemini && handler.get("onFailure").is_none_or(|action| action != "block"),
            "it runs the tool if its hook fails",
        ),
    ]
    .into_iter()
    .find_map(|(applies, flaw)| applies.then_some(flaw))
}

fn switches_hooks_off(file: &SettingsFile) -> bool {
    let settings = &file.settings;
    let disabled = settings.pointer("/hooksConfig/disabled").and_then(Value::as_array);
    settings.get("disableAllHooks") == Some(&true.into())
        || settings.pointer("/hooksConfig/enabled") == Some(&false.into())
        || disabled.is_some_and(|names| names.contains(&"twokey".into()))
}
