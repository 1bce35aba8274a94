//! A search asks when the files that it would really read include a secret.

use serde_json::json;

use super::{Project, Verdict::*, token};

#[test]
fn a_search_asks_only_if_it_reaches_a_secret() {
    let project = Project::new();
    project.write(".env.example", "KEY=\n");
    project.write("src/secrets/mod.rs", "");
    project.write(".claude/settings.json", "{\"model\": \"a\"}");
    project.expect(
        Asks,
        &[
            "grep -r KEY .",
            "grep -rn KEY",
            "grep -r --include='.e*' KEY .",
            "rg -uu KEY",
            "rg -g .env KEY",
            "diff -r . src",
        ],
    );
    project.expect(
        Free,
        &[
            "grep -r KEY src",
            "grep -r --include=*.py KEY .",
            "grep -r --exclude=.env KEY .",
            "rg KEY",
            "rg --hidden KEY",
            "rg -u KEY",
            "rg -t py KEY",
            "rg --files -uu",
            "ls | rg -uu KEY",
        ],
    );
    project.expect_calls(
        Asks,
        &[
            ("Grep", json!({"pattern": "KEY", "glob": "{.env,app.py}"})),
            ("Grep", json!({"pattern": "KEY", "glob": "*.py,.env"})),
            ("Grep", json!({"pattern": "KEY", "path": " .env "})),
            ("grep_search", json!({"pattern": "KEY", "include_pattern": "*"})),
            ("grep_search", json!({"pattern": "KEY", "no_ignore": true})),
            ("read_many_files", json!({"include": ["**/.en?"]})),
            ("read_many_files", json!({"include": ["{.env,a}"]})),
        ],
    );
    project.expect_calls(
        Free,
        &[
            ("Grep", json!({"pattern": "KEY"})),
            ("Grep", json!({"pattern": "KEY", "glob": "*.{py,rs}"})),
            ("grep_search", json!({"pattern": "KEY"})),
            ("read_many_files", json!({"include": ["README.md", "src/**/*.py"]})),
        ],
    );
}

#[test]
fn a_search_sees_each_change_since_the_last() {
    let project = Project::new();
    project.expect(Free, &["rg a", "grep -R a src"]);
    project.write("src/main.py", &token());
    project.expect(Asks, &["rg a", "cat src/main.py"]);
    project.write("src/main.py", "");
    project.shell("ln -s ../.env src/link");
    project.expect(Free, &["rg a", "grep -r a src", "rg --hidden a"]);
    project.expect(Asks, &["grep -R a src", "rg -L a"]);
    project.write(".ignore", "!.env\n");
    project.expect(Asks, &["rg a"]);
}

#[test]
fn a_new_secret_is_found_in_a_tree_too_large_to_check_whole() {
    let project = Project::new();
    for number in 0..3200 {
        project.write(&format!("src/{}/{number}", number / 800), "");
    }
    project.expect(Free, &["rg a"]);
    project.write("src/3/notes", &token());
    project.expect(Asks, &["rg a"]);
}

#[test]
fn settings_count_in_a_search_only_with_a_password() {
    let project = Project::new();
    project.shell("rm .env");
    project.write(".npmrc", "engine-strict=true\n");
    project.expect(Free, &["grep -r a ."]);
    project.write(".npmrc", "//example.com/:_authToken=abc\n");
    project.expect(Asks, &["grep -r a ."]);
}
