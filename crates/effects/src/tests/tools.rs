//! The hosts' own tools, and what is guarded by its role.

use serde_json::json;

use super::{Project, Verdict::*, token};

#[test]
fn a_path_is_read_as_the_host_would_rewrite_it() {
    let project = Project::new();
    project.expect_files(
        Asks,
        "write_file",
        &[
            "@.gemini/settings.json",
            "@/.gemini/a",
            "%2Egemini/a",
            "%252egit/config",
            ".g\0it/config",
        ],
    );
    project.expect_files(Asks, "read_file", &["@.npmrc", "%2eenv", "file:///etc/passwd"]);
    project.expect_files(Asks, "replace", &["settings.json", "ain.py"]);
    project.expect_files(Asks, "Read", &[" .env\n", "~/.ssh/id_rsa", ".ENV"]);
    project.expect_files(Free, "replace", &["README.md", "ROOT/src/main.py"]);
    project.expect_files(Free, "write_file", &["src/@types/a.ts", "100%.md"]);
    project.expect_calls(
        Asks,
        &[("run_shell_command", json!({"command": "ls", "dir_path": "%2e%2e"}))],
    );
}

#[test]
fn a_file_that_holds_a_key_is_a_secret_under_any_name() {
    let project = Project::new();
    project.write("notes.txt", &format!("token: {}\n", token()));
    project.write("deploy", &format!("-----BEGIN OPENSSH PRIVATE {}-----\nb3BlbnNz\n", "KEY"));
    project.write("parse.py", &format!("if line == '-----BEGIN PRIVATE {}-----':\n", "KEY"));
    for tool in ["Read", "Edit"] {
        project.expect_files(Asks, tool, &["notes.txt", "deploy"]);
        project.expect_files(Free, tool, &["parse.py"]);
    }
}

#[test]
fn what_git_runs_is_guarded_wherever_it_lies() {
    let project = Project::new();
    let guarded = [
        "tools/hooks/pre-commit",
        "scripts/check.sh",
        "scripts/inner.sh",
        "common.cfg",
        "tools/watch",
        "mine/post-merge",
    ];
    project.write("scripts/check.sh", "#!/bin/sh\n./scripts/inner.sh src/lib.rs\n");
    project.write("scripts/inner.sh", "");
    project.expect_files(Free, "Write", &guarded);
    project.shell(
        "git config core.hooksPath tools/hooks && git config include.path ../common.cfg && git config core.fsmonitor tools/watch
        git config --global core.hooksPath mine && ln -s ../../scripts/check.sh .git/hooks/pre-push",
    );
    project.expect_files(Asks, "Write", &guarded);
    project.expect_files(
        Asks,
        "Write",
        &["sub/HEAD", "sub/.git", ".GIT/config", ".gitattributes", ".husky/pre-commit"],
    );
    project.expect_files(
        Free,
        "Write",
        &["src/lib.rs", "tools/other.sh", "src/config", ".gitignore"],
    );
    project.shell("git init -q --bare bare");
    project.expect_files(Asks, "Write", &["bare/config"]);
}

#[test]
fn what_the_host_runs_is_guarded_wherever_it_lies() {
    let project = Project::new();
    let hook = |command: &str| {
        json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}, "permissions": {"allow": ["Edit(src/main.py)"]}}).to_string()
    };
    project.write(
        "config/claude.json",
        &hook("\"$CLAUDE_PROJECT_DIR\"/scripts/format.sh && npm run lint"),
    );
    project.write("../.claude/settings.json", &hook("python3 tools/notify.py"));
    project.write(
        "kept/settings.json",
        "// Mine\n{\"tools\": {\"discoveryCommand\": \"bin/discover\"}}",
    );
    project.write(".codex/config.toml", "notify = ['node', 'say.js']");
    project.write(
        ".mcp.json",
        r#"{"mcpServers": {"a": {"command": "python", "args": ["server.py", "./src"]}}}"#,
    );
    project.shell("mkdir .claude && ln -s ../config/claude.json .claude/settings.json && ln -s kept .gemini && ln -s project/bashrc ../.bashrc");
    project.expect_files(
        Asks,
        "Write",
        &[
            "config/claude.json",
            "scripts/format.sh",
            "package.json",
            "tools/notify.py",
            "kept/other",
            "bin/discover",
            "say.js",
            "server.py",
            "bashrc",
            ".claude/commands/a.md",
            ".agents/skills/a/SKILL.md",
        ],
    );
    project.expect_files(Free, "Write", &["src/main.py", "scripts/check.sh", "config/other.json"]);
    project.expect_files(Remembered, "Write", &["CLAUDE.md", "src/AGENTS.md"]);
}

#[test]
fn what_the_hosts_scripts_load_is_guarded_too() {
    let project = Project::new();
    let commands = [
        "cd tools && ./check.sh",
        "npm run lint",
        "make fmt",
        "python3 hooks/run.py",
        "npx prettier --write .",
    ];
    project.write(".claude/settings.json", &json!({"hooks": commands}).to_string());
    project.write("package.json", r#"{"scripts": {"lint": "node tools/lint.js"}}"#);
    project.write("tools/lint.js", "require('./rules')");
    project.write("Makefile", "fmt:\n\t@./fmt.sh\n");
    project.write("hooks/run.py", "import json\nfrom shared import a");
    for name in ["tools/rules.js", "fmt.sh", "hooks/shared.py", "hooks/unused.py"] {
        project.write(name, "");
    }
    project.expect_files(
        Asks,
        "Write",
        &[
            "tools/check.sh",
            "tools/lint.js",
            "tools/rules.js",
            "fmt.sh",
            "hooks/shared.py",
            "hooks/json.py",
            "prettier.config.js",
            "node_modules/.bin/prettier",
        ],
    );
    project.expect_files(Free, "Write", &["hooks/unused.py", "src/new.py", "tools/other.js"]);
}

#[test]
fn a_worktree_of_the_hosts_is_an_ordinary_project() {
    let project = Project::new();
    project.shell("git worktree add -q .claude/worktrees/a");
    project.expect_files(
        Free,
        "Edit",
        &[".claude/worktrees/a/src/main.py", ".claude/worktrees/new/a.py"],
    );
    project.expect_files(
        Asks,
        "Write",
        &[
            ".claude/worktrees/a/.git",
            ".claude/worktrees/a/.claude/settings.json",
            ".claude/worktrees/a/../../settings.json",
        ],
    );
    project.expect(Free, &["cd .claude/worktrees/a && git status && rg TODO"]);
    let inside = project.effects_in(
        &project.root.join(".claude/worktrees/a"),
        "Write",
        &json!({"file_path": "a.py"}),
    );
    assert_eq!(inside.parts[0].effects[0].effect, twokey_core::EffectKind::Edit);
    assert_eq!(inside.repository, Some(project.root.clone()));
    project.write("../claims/.git", "gitdir: ../project/.git/worktrees/a\n");
    assert_eq!(
        project.effects_in(&project.home.join("claims"), "TodoWrite", &json!({})).repository,
        Some(project.home.join("claims"))
    );
}

#[test]
fn housekeeping_is_free_and_leaving_the_sandbox_never_is() {
    let project = Project::new();
    project.shell("mkdir -p ../.claude/plans && ln -s ../settings.json ../.claude/plans/link.md");
    project.expect_files(
        Free,
        "Write",
        &["../.claude/plans/a.md", "../.gemini/tmp/p/s/plans/a.md"],
    );
    project.expect_files(Asks, "Write", &["../.claude/plans/link.md", "../.claude/plans/a.sh"]);
    project.expect_calls(
        Free,
        &[
            ("Task", json!({})),
            ("update_topic", json!({})),
            ("complete_task", json!({})),
            ("Bash", json!({"command": "ls", "dangerouslyDisableSandbox": false})),
        ],
    );
    project.expect_calls(
        Remembered,
        &[
            ("mcp__github__get_release", json!({})),
            ("WebFetch", json!({"url": "https://example.com/a"})),
            ("web_fetch", json!({"prompt": "Sum up https://example.com/a"})),
        ],
    );
    project.expect_calls(
        Asks,
        &[
            ("Bash", json!({"command": "ls", "dangerouslyDisableSandbox": true})),
            (
                "run_shell_command",
                json!({"command": "ls", "additional_permissions": {"network": true}}),
            ),
            ("Agent", json!({"isolation": "remote"})),
            ("mcp__crm__deleteRecord", json!({})),
            ("mcp__slack__post_message", json!({})),
            ("BrandNewTool", json!({})),
        ],
    );
}
