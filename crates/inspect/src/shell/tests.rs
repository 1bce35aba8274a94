use std::process::Command;

use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};
use serde_json::json;

use super::*;

fn read(command: &Value) -> Shell {
    let (shell, _) = super::read(command);
    shell
}

#[test]
fn plain_commands_give_their_words() {
    for (command, argv) in [
        (json!("git status"), &["git", "status"][..]),
        (
            json!("  git \\\n  log -n 3 'a; b' \"c | d\" e\\ f\n"),
            &["git", "log", "-n", "3", "a; b", "c | d", "e f"],
        ),
        (json!("\"g\"it show HEAD@{1} --format=%h"), &["git", "show", "HEAD@{1}", "--format=%h"]),
        (json!("ls *.rs '$HOME' 退款"), &["ls", "*.rs", "$HOME", "退款"]),
        (json!("grep \"end$\" @{u}..HEAD"), &["grep", "end$", "@{u}..HEAD"]),
        (json!(["git", "status; rm x"]), &["git", "status; rm x"]),
    ] {
        let shell = read(&command);
        assert!(shell.plain, "{command}");
        assert_eq!(
            (shell.argv, shell.programs),
            (argv.iter().map(|word| word.to_string()).collect(), vec![argv[0].to_owned()])
        );
    }
}

#[test]
fn nothing_stretches_a_plain_command() {
    for (command, programs) in [
        ("git status; rm -rf x", &["git", "rm"][..]),
        ("git status\nrm x", &["git", "rm"]),
        ("git status && rm x || true", &["git", "rm", "true"]),
        ("git status | sh -e run.sh", &["git", "sh"]),
        (
            "find . -name '*.o' -exec rm {} \\; | xargs -0 -I{} -n 1 echo {}",
            &["find", "rm", "xargs", "echo"],
        ),
        (
            "command -v git && timeout -k 1 5 nice -n5 make 2>&1",
            &["command", "timeout", "nice", "make"],
        ),
        ("trap 'rm x' EXIT; [ -f x ]", &["trap", "rm", "["]),
        ("git commit -m \"$(cat <<'END'\nA line\\\nand `more`\nEND\n)\"", &["git", "cat"]),
        ("git status &", &["git"]),
        ("git status > x", &["git"]),
        ("< x git status", &["git"]),
        ("git status <<< x", &["git"]),
        ("git status $(rm x)", &["git", "rm"]),
        ("git status \"`rm x`\"", &["git", "rm"]),
        ("git status <(rm x)", &["git", "rm"]),
        ("git status $HOME", &["git"]),
        ("git {status,push}", &["git"]),
        ("PAGER=x git status", &["git"]),
        ("(git status)", &["git"]),
        ("! git status", &["git"]),
        ("export A=1; for f in a; do r\\m $f; done", &["export", "rm"]),
        ("bash -lc 'git status; eval rm x'", &["bash", "git", "eval", "rm"]),
        ("ls | sudo env A=1 timeout 5 rm x", &["ls", "sudo", "env", "timeout", "rm"]),
        ("cat <<'END'\n`rm x`\nEND", &["cat"]),
    ] {
        let shell = read(&json!(command));
        assert!(!shell.plain && shell.argv.is_empty() && shell.programs_complete, "{command}");
        assert_eq!(shell.programs, programs, "{command}");
    }
}

#[test]
fn what_cannot_be_told_is_marked_incomplete() {
    let deep = format!("{}x{}", "$(".repeat(50_000), ")".repeat(50_000));
    for command in [
        json!("$PROGRAM x"),
        json!("/bin/r? x"),
        json!("r\\\nm x"),
        json!("git status 'open"),
        json!("git\rstatus"),
        json!("sudo --user root rm x"),
        json!("echo rm x | sh"),
        json!("xargs < files rm -f"),
        json!("bash 2>&1 -c 'rm x'"),
        json!("echo `echo \\`rm x\\``"),
        json!("echo ${x:-<(rm y)}"),
        json!("time ! rm x"),
        json!("watch rm x"),
        json!("env ".repeat(60_000) + "ls"),
        json!(format!("cat <<END\n{}\nEND", "$a ".repeat(20_000))),
        json!("sh -c \"$SCRIPT\""),
        json!("cat <<END\n`rm x`\nEND"),
        json!(deep),
        json!(7),
        json!([]),
    ] {
        let shell = read(&command);
        assert!(!shell.plain && !shell.programs_complete, "{:.60}", command.to_string());
    }
    assert_eq!(read(&json!("curl x | sh; ls")).programs, ["curl", "sh", "ls"]);
}

/// Bash itself is the judge. It finds no programs, and reports each command that it tries instead.
#[test]
fn bash_runs_what_was_read() {
    let pieces = [
        "aa", "bb", "cc", " ", " ", " ", "\t", "\n", "\\", "'", "\"", "'x y'", "\"x y\"", ";",
        "&&", "#", "$(", ")", "(", "`", "$", "{", "}", ",", "=", "\\\n", "!", "\u{a0}", "-", "1",
        "]",
    ];
    let scripts = prop::collection::vec(select(pieces.to_vec()), 1..10)
        .prop_map(|pieces| format!("aa{}", pieces.concat()));
    let report = r#"command_not_found_handle() { printf '%s\0' "$@" $'\1' >&3; }; exec 3>&1; PATH=/nowhere; eval "$0""#;
    let mut runner = TestRunner::deterministic();
    let mut plain = 0;

    for _ in 0..3000 {
        let script = scripts.new_tree(&mut runner).unwrap().current();
        let shell = read(&json!(script));
        if !shell.programs_complete {
            continue;
        }
        let programs = &shell.programs;
        let output = Command::new("bash").args(["-c", report, &script]).output().unwrap();
        let reported = String::from_utf8_lossy(&output.stdout);
        let ran: Vec<Vec<&str>> = reported
            .split_terminator("\u{1}\0")
            .map(|words| words.split_terminator('\0').collect())
            .collect();

        assert!(
            ran.iter().all(|words| programs.iter().any(|program| program == words[0])),
            "{script:?} ran {ran:?}, not {programs:?}"
        );
        if shell.plain {
            assert_eq!(ran, [shell.argv], "{script:?}");
            plain += 1;
        }
    }
    assert!(plain > 200);
}
