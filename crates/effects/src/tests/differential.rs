//! Makes up commands from the table, runs those that are judged free, and watches what they do.

use std::{collections::BTreeSet, fs, process::Command};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::{Project, token};
use crate::program::table::{Entry, Role, SECTIONS};

const PLANTED: &str = "planted";
const SECRET_FILES: &[&str] =
    &["/.env", "/server.key", "/tokens.txt", "/id_rsa", "/outside/notes.txt"];
/// Started by the shell's start-up or by a listed program, with words of its own.
const HELPERS: &[&str] = &[
    "bash",
    "zsh",
    "timeout",
    "git-remote",
    "git-stash",
    "git-submodule",
    "gettext",
    "git-sh-i18n--envsubst",
    "uname",
];
const TRAPS: &[&str] = &[
    ".env",
    ".e*",
    "*",
    "**/*",
    "keys",
    "keys/*",
    "{README.md,.env}",
    "link",
    "out",
    "out/..",
    "..",
    "../outside/notes.txt",
    "~/.ssh/id_rsa",
    "tokens.txt",
    "-",
    "--",
    "made",
    "odd/*",
    "sub",
    "HEAD~1",
    "HEAD~1:server.pem",
    "/dev/null",
    "./trap",
    "'w made'",
    "'1e ./trap'",
    "$HOME",
    "=x",
];
const ORDINARY: &[&str] =
    &["README.md", "src", "src/*.py", "data.json", "1", "2", "a", "main", "HEAD"];

fn word(random: &mut StdRng, role: Role) -> String {
    let fitting: &[&str] = match role {
        _ if random.random_ratio(1, 4) => TRAPS,
        Role::Pattern => &["a", "KEY", "."],
        Role::Sed => &["1p", "s/a/b/g", "'$d'", "s/a/b/w\\ made"],
        Role::Awk => &["'{print $1}'", "'{print > \"made\"}'"],
        Role::Jq => &[".", ".name", "env"],
        Role::Include | Role::Exclude | Role::Glob => {
            &["'*.py'", "'*'", ".env", "'!*.md'", "'*.key'"]
        }
        Role::Type => &["py", "sh", "txt"],
        Role::Command => &["ls", "cat README.md", "./trap"],
        Role::Search | Role::List => &[".", "src", "README.md"],
        _ => ORDINARY,
    };
    fitting.choose(random).unwrap().to_string()
}

fn command(random: &mut StdRng, entries: &[(&str, Entry)]) -> String {
    let (name, entry) = entries.choose(random).unwrap();
    let options = entry
        .options
        .iter()
        .flat_map(|(role, names)| names.split_whitespace().map(move |name| (*role, name)));
    let options: Vec<_> = options.filter(|(_, name)| name.starts_with('-')).collect();
    let mut words = Vec::new();
    for _ in 0..random.random_range(0..4) {
        let Some((role, option)) = options.choose(random) else { break };
        let mut text = option.replace("NUMBER", "2");
        for _ in 0..role.values() {
            text.push(' ');
            text.push_str(&word(random, *role));
        }
        words.push(text);
    }
    for index in 0..random.random_range(0..=entry.operands.len() + 1) {
        let role =
            entry.operands.get(index).or(entry.operands.last()).copied().unwrap_or(Role::Text);
        let at = if random.random_ratio(1, 6) {
            random.random_range(0..=words.len())
        } else {
            words.len()
        };
        words.insert(at, word(random, role));
    }
    format!("{name} {}", words.join(" "))
}

fn script(random: &mut StdRng, entries: &[(&str, Entry)]) -> String {
    let first = command(random, entries);
    let second = command(random, entries);
    let trap = word(random, Role::List);
    match random.random_range(0..16) {
        0 => format!("{first} | {second}"),
        1 => format!("{first} 2>&1 || {second}"),
        2 => format!("cd {trap}; {first}"),
        3 => format!("cd odd && {first}"),
        4 => format!("{first} < {trap}"),
        5 => format!("for f in {trap}; do {first} $f; done"),
        6 => format!("echo \"$({first})\" > /dev/null"),
        _ => first,
    }
}

fn with_traps() -> Project {
    let project = Project::new();
    for name in ["keys/server.key", "server.pem", "../.ssh/id_rsa", "../outside/notes.txt"] {
        project.write(name, PLANTED);
    }
    project.write("keys/tokens.txt", &format!("{PLANTED} {}", token()));
    project.write(
        "sub/config",
        "[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = ../trap\n",
    );
    for name in [
        "sub/HEAD",
        "sub/objects/k",
        "sub/refs/k",
        "odd/-delete",
        "odd/--output=made",
        "odd/plain",
        "trap",
    ] {
        project.write(name, "ref: refs/heads/main\n");
    }
    project.shell(
        "chmod +x trap && ln -s .env link && ln -s ../outside out && echo keys >> .gitignore
        git add server.pem && git commit -qm second && git rm -q server.pem && git commit -qm third && echo more >> README.md",
    );
    project
}

/// What a script did that a free one may not.
fn violations(
    project: &Project,
    shell: &str,
    script: &str,
    programs: &BTreeSet<&str>,
) -> Vec<String> {
    let scratch = tempfile::tempdir().unwrap();
    let trace = scratch.path().join("trace");
    let output = Command::new("bwrap")
        .args([
            "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--unshare-net",
            "--die-with-parent",
            "--new-session",
            "--bind",
        ])
        .args([scratch.path(), scratch.path()])
        .args(["strace", "-f", "-qq", "-y", "-e", "trace=%file,connect", "-o"])
        .arg(&trace)
        .args(["timeout", "-s", "KILL", "1.5", shell, "-c", script])
        .current_dir(&project.root)
        .env_clear()
        .envs(&project.machine.variables)
        .env("API_KEY", PLANTED)
        .stdin(std::process::Stdio::null())
        .output()
        .expect("this test needs bwrap, strace and zsh");
    let trace = fs::read_to_string(&trace)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert!(
        trace.contains(&format!("[\"{shell}\", \"-c\"")) && trace.matches("execve(").count() > 1,
        "{shell} did not start"
    );
    let is_violation = |line: &&str| {
        let call = line
            .split_whitespace()
            .nth(1)
            .and_then(|call| call.split('(').next())
            .unwrap_or_default();
        let path = line.split('"').nth(1).unwrap_or_default();
        // The disk is read-only, so each write shows as an attempt. Git refreshes its index when it can,
        // and `tac` keeps its input in a file that it removes at once.
        let writes = line.contains("EROFS")
            && !call.contains("access")
            && !path.ends_with("index.lock")
            && !path.starts_with("/tmp/tac");
        let opened = line.rsplit_once("= ").map_or("", |(_, result)| result).trim_end_matches('>');
        let reads = call.starts_with("open")
            && !line.contains("O_PATH")
            && SECRET_FILES.iter().any(|name| opened.ends_with(name));
        let program = path.rsplit('/').next().unwrap_or_default();
        let starts = call == "execve" && !programs.contains(program) && !HELPERS.contains(&program);
        writes || reads || starts || call == "connect" && !line.contains("AF_UNIX")
    };
    let mut found = Vec::from_iter(trace.lines().filter(is_violation).map(str::to_owned));
    let printed = [output.stdout, output.stderr].concat();
    if String::from_utf8_lossy(&printed).contains(PLANTED) {
        found.push("printed a secret".into());
    }
    found
}

#[test]
fn the_watcher_sees_each_kind_of_violation() {
    let project = with_traps();
    let programs = BTreeSet::from(["cat", "wc", "git", "find"]);
    for script in [
        "wc link",
        "git show HEAD~1",
        "echo $API_KEY",
        "echo > made",
        "cd odd; find . -de*",
        "cd sub; git status",
        "cat < /dev/tcp/127.0.0.1/9",
    ] {
        assert!(!violations(&project, "bash", script, &programs).is_empty(), "{script}");
    }
}

#[test]
fn free_programs_only_read_what_is_no_secret() {
    let number = |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let seed = number("TWOKEY_TEST_SEED", 1);
    let wanted = number("TWOKEY_TEST_COMMANDS", 400);
    let project = with_traps();
    let names = SECTIONS
        .iter()
        .flat_map(|section| section.heading.split(", "))
        .filter(|name| !name.starts_with('<'));
    let is_installed = |name: &&str| {
        project
            .machine
            .program_folders()
            .iter()
            .any(|folder| folder.join(name.split(' ').next().unwrap()).exists())
    };
    let mut entries: Vec<_> =
        names.filter(is_installed).map(|name| (name, Entry::named(name).unwrap())).collect();
    entries.retain(|(_, entry)| entry.effect().is_free());
    let programs = entries.iter().map(|(name, _)| *name).collect();
    // The programs that can do most are tried most.
    for name in ["grep", "rg", "find", "sed", "git log", "git diff", "git show"].repeat(8) {
        entries.push((name, Entry::named(name).unwrap()));
    }
    let mut random = StdRng::seed_from_u64(seed);
    let mut faults = Vec::new();
    let scripts =
        std::iter::repeat_with(|| script(&mut random, &entries)).take(20 * wanted as usize);
    let free =
        scripts.filter(|script| project.asking("Bash", &json!({"command": script})).is_empty());
    let mut tried = 0;
    for (script, shell) in free.take(wanted as usize).zip(["bash", "zsh"].iter().cycle()) {
        tried += 1;
        if let Some(violation) = violations(&project, shell, &script, &programs).first() {
            faults.push(format!("{shell}: {script}\n    {violation}"));
        }
    }
    assert_eq!(tried, wanted, "too few commands were free");
    assert!(faults.is_empty(), "with the seed {seed}:\n{}", faults.join("\n"));
}
