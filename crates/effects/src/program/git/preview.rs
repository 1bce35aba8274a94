//! Running a git command that only reads, to see whether it would show a secret.

use std::{
    io::Read,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use twokey_core::EffectKind;

use crate::{
    path::exists,
    program::{table::Role, usage::Usage},
    search::{Rules, Search},
    secret::{self, has_key, has_password, is_secret_name},
    survey::Survey,
};

const MOST_OUTPUT_BYTES: u64 = 32 << 20;

const LONGEST_PREVIEW: Duration = Duration::from_secs(10);

/// Only git knows what it would show, so this runs the command, which only reads, and looks.
pub fn preview(usage: &Usage<'_>, words: &[&str], is_partial: bool, survey: &mut Survey<'_>) {
    let runs_others = survey.effects.iter().any(|found| {
        found.effect == EffectKind::RunProjectCode
            && found.remember.as_ref().is_some_and(|subject| {
                subject.starts_with("git's ") && !subject.contains("fsmonitor")
            })
    });
    if runs_others || !usage.entry.effect().is_free() {
        return survey
            .unknown("shows what files hold, which cannot be checked for secrets beforehand");
    }
    if survey.context.repository_changes.get() {
        survey.search(".", &Search { rules: Rules::Git, hidden: true, ..Search::default() });
    }
    let Some((output, _)) = run(words, survey).filter(|(_, succeeded)| *succeeded || !is_partial)
    else {
        return survey.unknown("shows more than can be checked for secrets");
    };
    let text = String::from_utf8_lossy(&output);
    let is_settings = ["git config", "git remote", "git ls-remote"]
        .iter()
        .any(|name| usage.name.starts_with(name));
    if has_key(&output)
        || is_settings && has_password(format!("{}={text}", words.join(" ")).as_bytes())
    {
        return survey.ask(EffectKind::ReadSecret, "shows a key or a token");
    }
    if text.contains('\u{1b}') && words.iter().any(|word| word.contains("color")) {
        return survey.unknown("colours its output, which then cannot be checked for secrets");
    }
    let is_secret =
        |name: &&str| is_secret_name(name) && (!secret::is_settings(name) || has_password(&output));
    if let Some(name) = files_shown(&text, usage.name == "git grep").find(is_secret) {
        return survey
            .ask(EffectKind::ReadSecret, format!("shows {name}, which is a place for secrets"));
    }
    if let Some(object) = nameless_file(usage, &text, survey) {
        survey.unknown(format!("shows the file {object} from history, whose name is not known"));
    }
}

/// A file that is named by its hash, or by a tag, has no name to go by.
fn nameless_file<'a>(usage: &Usage<'a>, output: &str, survey: &Survey<'_>) -> Option<&'a str> {
    const MOST_OBJECTS: usize = 8;
    let shows_objects = ["git show", "git cat-file"].contains(&usage.name.as_str());
    let has_hash =
        |word: &str| word.split(|c: char| !c.is_ascii_hexdigit()).any(|digits| digits.len() >= 4);
    let operands =
        usage.words.iter().filter(|word| word.option.is_none() && word.role != Role::Pattern);
    let named = operands
        .flat_map(|word| word.value.split(".."))
        .filter(|word| !word.contains(':') && !exists(&survey.cwd.join(word)));
    let objects = Vec::from_iter(
        named.filter(|word| !word.starts_with("HEAD") && (shows_objects || has_hash(word))),
    );
    let is_one_commit = objects.len() == 1
        && (output.starts_with("commit ") || matches!(output.trim(), "blob" | "commit" | "tree"));
    if output.is_empty() || is_one_commit {
        return None;
    }
    let is_file = |object: &str| {
        run(&["cat-file", "-t", &format!("{object}^{{}}")], survey)
            .is_none_or(|(kind, _)| kind.starts_with(b"blob"))
    };
    objects
        .iter()
        .enumerate()
        .find(|(place, object)| *place >= MOST_OBJECTS || is_file(object))
        .map(|(_, object)| *object)
}

fn files_shown(output: &str, is_grep: bool) -> impl Iterator<Item = &str> {
    output.split(['\n', '\0']).flat_map(move |line| {
        // `--graph` draws before each line.
        let heading = line.trim_start_matches(['|', '*', '/', '\\', ' ']);
        let names: Vec<_> = match heading.strip_prefix("diff --") {
            _ if is_grep => {
                line.splitn(3, ':').take(2).take(line.matches(':').count().max(1)).collect()
            }
            Some(names) => names.split(' ').skip(1).collect(),
            None => Vec::new(),
        };
        names.into_iter().map(|name| name.trim_matches('"'))
    })
}

/// What it prints, and whether it succeeded. `None` if that is too much or too slow.
pub fn run(words: &[&str], survey: &Survey<'_>) -> Option<(Vec<u8>, bool)> {
    let folders = survey.workspace.machine.program_folders();
    let outside =
        folders.iter().filter(|folder| folder.is_absolute() && !survey.workspace.contains(folder));
    let program =
        outside.map(|folder| folder.join("git")).find(|program| Path::is_file(program))?;
    if !survey.cwd.is_dir() {
        return Some((Vec::new(), false));
    }
    let mut git = Command::new(program)
        .args([
            "--no-pager",
            "-c",
            "core.fsmonitor=false",
            "-c",
            "diff.autoRefreshIndex=false",
            "-c",
            "color.ui=never",
            "-c",
            "color.diff=never",
            "-c",
            "color.grep=never",
        ])
        .args(words)
        .current_dir(&survey.cwd)
        .env_clear()
        .envs(&survey.workspace.machine.variables)
        .envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", "none"),
        ])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let pipe = git.stdout.take()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut output = Vec::new();
        let length = pipe.take(MOST_OUTPUT_BYTES).read_to_end(&mut output);
        sender
            .send(length.is_ok_and(|length| (length as u64) < MOST_OUTPUT_BYTES).then_some(output))
    });
    let output = receiver.recv_timeout(LONGEST_PREVIEW).ok().flatten();
    if output.is_none() {
        let _ = git.kill();
    }
    let succeeded = git.wait().ok()?.success();
    Some((output?, succeeded))
}
