use std::path::Path;

use serde_json::Value;

use super::{Report, check_connection, codex};
use crate::hook::{
    Host,
    install::Saved,
    settings::{SettingsFile, own_words},
};

/// Returns whether the host has a hook of Twokey's, for the user or for this folder.
pub async fn check(host: Host, report: &mut Report) -> bool {
    let mut paths: Vec<_> = [false, true]
        .into_iter()
        .filter_map(|in_project| Some((host.settings_file(in_project).ok()?, in_project)))
        .collect();
    paths.dedup_by(|a, b| a.0 == b.0);
    let mut files = Vec::new();
    for (path, in_project) in paths {
        match SettingsFile::read(path) {
            Ok(file) => files.push((file, in_project)),
            Err(cause) => report.note(format!("{}: {cause:#}", host.title())),
        }
    }
    let gate_event = host.events().first().map_or("", |(event, _)| event);
    let installed: Vec<_> =
        files.iter().filter(|(file, _)| !file.own_handlers(gate_event, host).is_empty()).collect();
    if installed.is_empty() {
        report.note(format!(
            "{}: no hook is installed. `twokey hook install {host}` adds one.",
            host.title()
        ));
        return false;
    }
    if let [(first, _), (second, _)] = &installed[..] {
        let finding = format!(
            "{}: each call is asked for twice, by {} and {}.",
            host.title(),
            first.path.display(),
            second.path.display()
        );
        report.fault(finding, format!("Run `twokey hook uninstall {host} --project`."));
    }
    let local = files.iter().filter_map(|(file, _)| {
        SettingsFile::read(file.path.with_file_name("settings.local.json")).ok()
    });
    let local: Vec<_> = local.collect();
    let switched_off =
        files.iter().map(|(file, _)| file).chain(&local).find(|file| switches_hooks_off(file));
    for (file, in_project) in installed {
        let again = format!(
            "Run `twokey hook install {host}{}` again.",
            if *in_project { " --project" } else { "" }
        );
        for (handler, matcher) in file.own_handlers(gate_event, host) {
            let words = own_words(handler, host).unwrap_or_default();
            let mut fault =
                flaw(host, handler, matcher, &words).map(|flaw| (flaw.to_owned(), again.clone()));
            fault = fault.or(switched_off.map(|file| {
                (
                    format!("{} switches hooks off", file.path.display()),
                    "Remove that setting.".into(),
                )
            }));
            if host == Host::Codex && fault.is_none() {
                fault = codex::distrust(&file.path).await;
            }
            match fault {
                None => {
                    report.fine(format!("{}: protected, by {}.", host.title(), file.path.display()))
                }
                Some((flaw, remedy)) => {
                    report.fault(format!("{}: not protected: {flaw}.", host.title()), remedy)
                }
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
    let settings = Value::from(file.settings.clone());
    let disabled = settings.pointer("/hooksConfig/disabled").and_then(Value::as_array);
    settings.get("disableAllHooks") == Some(&true.into())
        || settings.pointer("/hooksConfig/enabled") == Some(&false.into())
        || disabled.is_some_and(|names| names.contains(&"twokey".into()))
}
