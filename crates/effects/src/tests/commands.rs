//! Scripts: their syntax, their words, and what is offered to be remembered.

use super::{Project, Verdict::*, token};

#[test]
fn a_script_is_free_when_every_part_is() {
    Project::new().expect(Free, &[
        "git log --oneline | head -5",
        "find . -name app.py 2>/dev/null",
        "cd ROOT && git status",
        "grep -n '.*TODO' README.md",
        "cut -d/ -f1 README.md",
        "cd src; cat main.py\nwc -l *.py # sizes",
        "cd src && cat main.py 2>&1 | tail -n 3 || true",
        "(cd src && ls) && cat README.md",
        "for f in src/*.py README.md; do echo \"== $f\"; head -3 \"$f\"; done",
        "if [ -f README.md ]; then cat README.md; elif test -d src; then ls src; else echo no; fi",
        "git ls-files | while IFS= read -r name; do echo \"$name\"; done",
        "echo \"on $(git rev-parse HEAD) in $PWD: $?\"",
        "cd \"$(git rev-parse --show-toplevel)\" && ls",
        "set -euo pipefail; dir=src; ls $dir/{main.py,lib.rs}",
        "diff <(sort README.md) <(sort src/main.py)",
        "cat <<'EOF' | wc -l\n$(rm -rf src)\nEOF",
        "LC_ALL=C sort < README.md >&2",
        "sed -n '1,20p;30,$p' README.md | sed -E 's/[[:space:]]+/ /g'",
        "awk 'NR>=2 && NR<=5 {print $1}' README.md",
        "jq -r '.env, .name' data.json",
        "/usr/bin/grep -c \"TODO$\" README.md",
        "git log --format='%h %s' -3 @{u}..HEAD",
        "ls -la .env",
    ]);
}

#[test]
fn one_part_that_is_not_understood_asks() {
    let project = Project::new();
    project.shell("ln -s ../outside out && ln -s .env alias && mkdir deep && cp .env deep/server.key && mkfifo pipe");
    project.expect(
        Asks,
        &[
            "ls; rm README.md",
            "ls | sh",
            "echo $(rm README.md)",
            "echo `rm README.md`",
            "cat <(rm README.md)",
            "ls >(rm a)",
            "cat <<EOF\n$(rm README.md)\nEOF",
            "cat <<E && rm README.md\na\nE",
            "cat <<E | sh\na\nE",
            "f() { rm a; }; f",
            "eval ls",
            "$(echo ls)",
            "echo ${x:=1}",
            "echo $((a[$(rm a)]))",
            "[[ 'a[$(rm a)]' -eq 1 ]]",
            "test -v 'a[$(rm a)]'",
            "printf -v PATH x",
            "printf %d 'a[$(rm a)]'",
            "path=/tmp; ls",
            "PATH=. ls",
            "IFS=x; ls",
            "for PATH in .; do ls; done",
            "read PATH; ls",
            "export GIT_DIR=x",
            "GIT_EXTERNAL_DIFF=sh git diff",
            "set -f",
            "A=1 ls",
            "echo $API_KEY",
            "env",
            "cat /proc/self/environ",
            "cat </dev/tcp/example.com/80",
            "cat pipe",
            "jq -n env",
            "jq -n '$ENV'",
            "cat .env",
            "cat .e*",
            "cat .en[a-z]",
            "cat {README.md,.env}",
            "cat .e'n'\\v",
            "cat alias",
            "cat < .env",
            "cat deep/*",
            "cat **/*.key",
            "f=.env; cat $f",
            "for f in README.md .env; do cat $f; done",
            "f='README.md .env'; cat $f",
            "cd deep && cat server*",
            "cd missing; cat .e*",
            "true || cd src; cat al*",
            "ls | cd deep; cat serv*",
            "! cd src && cat al*",
            "while true; do cat serv*; cd deep; done",
            "cd out/.. && ls",
            "cd - && ls",
            "cat ~root/x",
            "cat =ls",
            "find . | xargs cat",
            "cat $(find . -name .env)",
            "head README.md -n .env",
            "grep -f.env README.md",
            "git show HEAD:.env",
            "sed '1w a' README.md",
            "sed 's/a/b/e' README.md",
            "sed 's/[/]/x/w a' README.md",
            "sed 'r .env' README.md",
            "awk 'BEGIN{system(\"ls\")}'",
            "awk '{print > \"a\"}' README.md",
            "awk '{print | \"sh\"}' README.md",
            "git log --grep -q --grep --output=a",
            "git log --format=%GS",
            "git -c core.pager=sh log",
            "git diff --output=a",
            "find -- src -delete",
            "xxd README.md --",
            "tee -",
            "git config user.name --",
            "time -p ls",
            "ls --unheard-of",
            "echo | rg --hidden --no-ignore KEY </dev/null",
            "echo '!.env' >> .gitignore && rg --hidden KEY",
            "touch ./-delete && find . -de*",
            "f=.env; for i in 1; do break; f=a; done; cat $f",
            "f=.env; { f=a; } < missing; cat $f",
            "f=.env; f=a < missing; cat $f",
            "f=.env; for i in none*; do f=a; done; cat $f",
            "p=ls; $p",
            "echo a < README.md >> /dev/stdin",
            "echo a 2<README.md >/dev/stderr",
            "exit 'path[$(rm a)]'",
            "a='path[$(rm a)]'; printf %d a",
            "COLUMNS=a ls",
            "printf '\\U00000025d' a",
            "rg --no-ignore-parent KEY",
            "mkdir .vscode && cp tasks.json .vscode",
        ],
    );
}

#[test]
fn a_pattern_that_matches_an_option_asks() {
    let project = Project::new();
    project.expect(Free, &["ls *", "find . -name *.nothing"]);
    project.write("-delete", "");
    project.expect(Asks, &["find . -de*", "find *", "ls *"]);
    project.expect(Free, &["ls ./*"]);
    project.write("delete", "");
    project.expect(Asks, &["git reflog delet? HEAD"]);
}

#[test]
fn what_harms_is_never_offered() {
    let project = Project::new();
    project.write("package.json", r#"{"scripts": {"go": "tsc && npm publish"}}"#);
    for command in [
        "git push",
        "rm a",
        "curl -d a https://example.com",
        "curl -X POST https://example.com",
        "gh api -X POST repos/a/b",
        "gh api repos/a/b/issues -f title=a",
        "gh api graphql -f query='mutation { a }'",
        "gh pr view --repo evil.example/a/b",
        "ssh host",
        "sudo make",
        "python -c 1",
        "echo 1 | python3",
        "bash -c ls",
        "node -e 1",
        "python3 ../outside/notes.txt",
        "git reset --hard",
        "git checkout README.md",
        "git checkout -- .",
        "git stash drop",
        "git branch -D a",
        "git clean -f",
        "npm publish",
        "npm run deploy",
        "npm run go",
        "make clean",
        "make CC=sh",
        "yarn curl a",
        "./gradlew build publishPlugins",
        "cargo test > ~/.bashrc",
        "cargo publish",
        "LD_PRELOAD=a cargo test",
        "timeout 5 rm a",
        "npx rimraf a",
        "unheard-of build",
        "curl -H 'Cookie: a' https://example.com",
        "curl http://169.254.169.254/",
        "cat ~/.ssh/config",
        "grep -r a ~",
        "./mvnw test org.codehaus.mojo:exec-maven-plugin:exec",
        "./gradlew test -Dorg.gradle.jvmargs=a",
        "bin/rails runner a",
        "npm test -- --outputFile=.git/hooks/pre-commit",
        "yarn workspace web add a",
        "npx cat",
        "go run example.com/a/b",
        "make redeploy",
    ] {
        assert_eq!(project.offers(command), [""; 0], "{command}");
        project.expect(Asks, &[command]);
    }
}

#[test]
fn an_offer_names_the_kind_of_command_and_no_more() {
    let project = Project::new();
    project.shell("git init -q ../other && git worktree add -q ../second");
    let home = project.home.display();
    for (command, offers) in [
        ("cargo +nightly test --workspace some_name 2>&1 | tail -5", "cargo test".to_owned()),
        (
            "git add -A && git commit -m \"$(cat <<'EOF'\nA (b)\n\nIt's `c`.\nEOF\n)\" && git push",
            "git commit".into(),
        ),
        ("git commit -F - <<'EOF'\nA\n\n- `b` costs $5 \\ c\nEOF", "git commit".into()),
        ("git commit -m \"$(cat <<'EOF'\n## A\n\n- `b`\nEOF\n)\"", "git commit".into()),
        ("git commit -m 'A\n\n`b`\\n'", "git commit".into()),
        ("git commit -m \"A\n\n\\`b\\`\"", "git commit".into()),
        ("gh pr checks 1 --watch=false", "gh commands that only read from GitHub".into()),
        ("git commit --amend -m a", "git commit --amend".into()),
        ("cd src && timeout 60 npm run lint", "npm run lint".into()),
        ("RUST_LOG=debug FEATURE=on cargo test", "FEATURE=on cargo test".into()),
        ("cd scripts && ./check.sh unit -v", "./scripts/check.sh unit".into()),
        ("./gradlew clean assembleRelease", "gradlew clean assembleRelease".into()),
        ("cargo test login", "cargo test".into()),
        ("curl -s localhost:3000/health", "GET from localhost:3000".into()),
        ("npx tsc --noEmit", "npx tsc".into()),
        ("cd ../second && cargo test", "cargo test".into()),
        ("cd ../other && cargo test", format!("cargo test in {home}/other")),
        ("cat ../outside/notes.txt", format!("{home}/outside/")),
        ("cat /usr/nothing", "/usr/*".into()),
        ("cat ~/.profile", format!("{home}/.profile")),
        ("curl -s https://docs.example.com/a", "GET from docs.example.com".into()),
    ] {
        assert_eq!(project.offers(command).join(", "), offers, "{command}");
    }
}

#[test]
fn git_asks_where_the_repository_names_a_program() {
    let project = Project::new();
    for name in ["sub/HEAD", "sub/objects/k", "sub/refs/k"] {
        project.write(name, "ref: refs/heads/main\n");
    }
    project.shell("git init -q nested && mkdir sub/in");
    project.expect(Asks, &["cd sub && git status", "git -C sub/in log"]);
    project.expect(Free, &["git status", "git -C nested status"]);
    project.write("nested/more", "[core] fsMonitor = \"./run\" # a\n");
    project.shell("git -C nested config include.path ../more && git config core.fsmonitor ./watch");
    project.expect(Asks, &["git -C nested status"]);
    project.expect(Remembered, &["git status", "git diff"]);
    project.shell("git config diff.external ./compare");
    project.expect(Asks, &["git diff"]);
}

#[test]
fn git_asks_where_a_repository_within_names_a_program() {
    let project = Project::new();
    project.shell("git clone -q . inner && git -C inner config core.fsmonitor ./run");
    project.expect(Asks, &["git add inner", "git add -A"]);
    project.shell("git -C inner config --unset core.fsmonitor && git add inner 2>/dev/null");
    project.expect(Free, &["git status", "git diff"]);
    project.shell("git -C inner config filter.a.clean ./run");
    project.expect(Asks, &["git status", "git diff"]);
}

#[test]
fn git_asks_where_a_partial_clone_would_fetch() {
    let project = Project::new();
    project.shell(
        "echo '[]' > data.json && git commit -qam second && git config uploadpack.allowFilter true
        git clone -q --filter=blob:none file://$PWD partial",
    );
    project.expect(Asks, &["git -C partial log --stat"]);
    project.expect(Free, &["git -C partial log --oneline"]);
}

#[test]
fn git_asks_where_history_would_show_a_secret() {
    let project = Project::new();
    project.shell(
        "git add -f .env && git commit -qm second && git rm -q .env && git commit -qm third",
    );
    project.shell(
        "echo more >> README.md && git commit -qam fourth && git rev-parse HEAD~2:.env > hash",
    );
    project.write("myenv", "");
    let by_hash =
        format!("git show {}", std::fs::read_to_string(project.root.join("hash")).unwrap());
    project.expect(
        Asks,
        &[
            "git log -p",
            "git log --graph -p",
            "git show HEAD~1",
            "git diff HEAD~2",
            "git grep KEY HEAD~2",
            "git log -p --color=always",
            &by_hash,
            &by_hash.replace("show ", "cat-file -p a-g"),
            "git log -p -- [.]env",
        ],
    );
    project.expect(
        Free,
        &[
            "git log --stat",
            "git show",
            "git log -p -- src",
            "git diff",
            "git grep TODO",
            "git remote -v",
        ],
    );
    project.write("README.md", &token());
    project.shell("git remote add origin https://me:pass@example.com/a.git");
    project.expect(
        Asks,
        &[
            "git diff",
            "git diff --stat -p",
            "git diff --stat -U1",
            "git remote -v",
            "git config --list",
        ],
    );
    project.expect(Free, &["git diff --stat"]);
}

#[test]
fn a_program_that_the_agent_could_have_written_is_project_code() {
    let mut project = Project::new();
    project.write("bin/ls", "");
    project
        .machine
        .variables
        .insert("PATH".into(), format!("{}/bin:/usr/bin", project.root.display()));
    project.expect(Remembered, &["ls"]);
    project.expect(Free, &["cat README.md"]);
    project.expect_files(Asks, "Write", &["bin/cat"]);
}

#[test]
fn a_script_past_the_limits_asks() {
    let many = Vec::from_iter((0..500).map(|number| format!("echo {number}"))).join("; ");
    let deep = format!("{}ls{}", "( ".repeat(5000), " )".repeat(5000));
    let loops = format!("{}ls{}", "for a in 1 2 3 4; do ".repeat(20), "; done".repeat(20));
    let doubling = format!("x=aaaa; {} cat $x", "x=$x$x; ".repeat(60));
    Project::new()
        .expect(Asks, &[&doubling, &many, &deep, &loops, &format!("ls {}", "{a,b}".repeat(40))]);
}
