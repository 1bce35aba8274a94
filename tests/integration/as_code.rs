//! `twokey export` and `twokey apply`, through the real binary.

use serde_json::json;

use crate::harness::*;

const FILE: &str = r#"prohibited_tools = ["wipe_*"]

[[agents]]
code = "SHOP_BOT"
name = "Shop"
purpose = "Refunds"
autonomy = "low_risk_automatic"
environments = ["test"]
domains = ["shop", "bank"]

[[agents.grants]]
tool = "refund"
action = "execute"
domain = "shop"
environment = "test"
risk = "medium"
requires_approval = true
expires_at = 2999-01-01T00:00:00Z

[[rules]]
name = "large"
agent = "SHOP_BOT"
when = """
args.cents > 100
  || !has(args.order)"""
effect = "deny"
"#;

struct Terminal {
    origin: String,
    token: String,
}

impl Terminal {
    async fn of(person: &Client) -> Self {
        let created = person.ok("tokens/create", json!({"name": "script"})).await;
        Self { origin: person.origin.clone(), token: text(&created["token"]).to_owned() }
    }

    /// What it printed: `Ok` for standard output, `Err` for standard error.
    fn run(&self, arguments: &[&str], file: &str) -> Result<String, String> {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("policy.toml"), file).unwrap();
        let mut command = Process::command(home.path());
        let output = command
            .args(arguments)
            .env("TWOKEY_URL", &self.origin)
            .env("TWOKEY_TOKEN", &self.token)
            .output()
            .unwrap();
        let said = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(said(output.stdout)) } else { Err(said(output.stderr)) }
    }

    fn apply(&self, file: &str) -> Result<String, String> {
        self.run(&["apply", "policy.toml"], file)
    }

    fn export(&self) -> String {
        self.run(&["export"], "").unwrap()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_shows_what_applying_does_and_applying_twice_changes_nothing() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let empty = terminal.export();

    let planned = terminal.run(&["apply", "policy.toml", "--dry-run"], FILE).unwrap();
    assert_eq!(terminal.export(), empty);
    let made = terminal.apply(FILE).unwrap();

    assert_eq!(planned.replace("would be made. This was a dry run", "made"), made);
    for line in [
        "+ agent SHOP_BOT\n",
        "+ grant of SHOP_BOT for refund: ",
        "+ rule large: ",
        "+ prohibited tool wipe_*",
        "→ \"active\"",
    ] {
        assert!(made.contains(line), "{made}");
    }
    let logged = app.database.event_count().await;
    assert_eq!(terminal.apply(FILE).unwrap(), "No changes.\n");
    assert_eq!(app.database.event_count().await, logged);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_rebuilds_the_policy_elsewhere() {
    let app = App::start().await;
    let elsewhere = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let other = Terminal::of(&elsewhere.admin).await;
    terminal.apply(FILE).unwrap();
    let agent = app.agent_with(json!({"name": "\"odd\"\0\r\n退款\u{1b}[2J", "machine_subject": "spiffe://a", "prompt_policy": {"citation_required": true}})).await;
    app.grant(&agent, json!({"when": "args.a == '\\''\r\n", "requires_on_behalf_of": true, "max_ttl_seconds": 60, "interface": "mcp"})).await;
    app.transition(&agent, "suspend").await.ok();
    let exported = terminal.export();

    assert_eq!(terminal.apply(&exported).unwrap(), "No changes.\n");
    other.apply(&exported).unwrap();
    assert_eq!(other.export(), exported);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_file_as_editors_save_it_is_the_same_file() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    terminal.apply(FILE).unwrap();
    let (head, rest) = FILE.split_once("[[agents]]").unwrap();
    let (agents, rules) = rest.split_once("[[rules]]").unwrap();

    for saved in [
        format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        FILE.replace('"', "'"),
        FILE.replace(" = ", "\t=  ").replace("\n\n", "  # a comment\n").trim_end().to_owned(),
        format!("{head}[[rules]]{rules}[[agents]]{agents}"),
        FILE.replace(r#"["shop", "bank"]"#, "[\n\"bank\",\n\"shop\",\n]")
            .replace("SHOP_BOT", "shop_bot"),
        FILE.replace(
            "2999-01-01T00:00:00Z",
            "\"2999-01-01T01:00:00+01:00\"\ninterface = \"api\"\nttl_seconds = 300",
        ),
    ] {
        assert_eq!(terminal.apply(&saved).unwrap(), "No changes.\n", "{saved}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mistake_names_its_line_and_nothing_is_applied() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let logged = app.database.event_count().await;

    for (right, wrong, expected) in [
        ("name = \"Shop\"", "name = \"Shop", "line 5: "),
        (
            "risk = \"medium\"",
            "risk = \"mild\"",
            "line 16: agents[0].grants[0].risk: must be one of",
        ),
        ("risk = \"medium\"\n", "", "line 11: agents[0].grants[0].risk: is required"),
        ("purpose", "purpos", "line 6: agents[0].purpos: unknown field"),
        (
            "domain = \"shop\"",
            "domain = \"other\"",
            "line 14: agents[0].grants[0].domain: is not one of",
        ),
        ("agent = \"SHOP_BOT\"", "agent = \"NOBODY\"", "line 22: rules[0].agent: is not an agent"),
        ("!has(args.order)", "!has(", "line 23: rules[0].when: has a mistake at line 2"),
    ] {
        let said = terminal.apply(&FILE.replace(right, wrong)).unwrap_err();
        assert!(said.contains(&format!("policy.toml: {expected}")), "{said}");
    }
    assert_eq!(app.database.event_count().await, logged);
    let by_operator = Terminal::of(&app.operator("operator").await).await.apply(FILE);
    assert!(by_operator.unwrap_err().contains("admin role"));
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_reach_a_running_agent_without_an_outage_and_spare_the_unlisted() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let agent = app.agent_with(json!({"code": "AAA"})).await;
    let unlisted = app.agent_with(json!({"code": "ZZZ"})).await;
    let kept = agent.ask("single").await;
    let dropped = agent.ask("dual").await;
    let exported = terminal.export();
    let first_only = exported.split("[[agents]]\ncode = \"ZZZ\"").next().unwrap();

    let said = terminal
        .apply(
            &first_only
                .replace("\"Bot\"", "\"\\u001b[2J\\u202e\"")
                .replace("\"dual\"", "\"renamed\""),
        )
        .unwrap();

    assert!(
        said.contains("- grant of AAA for dual") && said.contains("ZZZ is not listed"),
        "{said}"
    );
    assert!(!said.contains(['\u{1b}', '\u{202e}']), "{said}");
    assert_eq!(agent.reread(&kept).await, kept);
    assert_eq!(agent.state_of(&dropped).await, "denied");
    assert_eq!(unlisted.ask("free").await["state"], "authorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exported_file_does_not_undo_a_later_suspension() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let agent = app.agent().await;
    let exported = terminal.export();

    app.transition(&agent, "suspend").await.ok();

    assert_eq!(terminal.apply(&exported).unwrap(), "No changes.\n");
}

const TEAM: [(&str, &str); 3] = [
    (
        "platform.toml",
        "[[groups]]\nname = 'sre'\nmembers = ['admin']\n\n[[templates]]\nname = 'coding-agent'\nopen = true\n",
    ),
    (
        "teams/web.TOML",
        "[[templates]]\nname = 'web'\nextends = 'coding-agent'\n\n\
         [[templates.grants]]\ntool = 'deploy'\naction = 'execute'\nrisk = 'medium'\nrequires_approval = true\napprovers = { group = 'sre' }\n\n\
         [[rules]]\nname = 'web'\nwhen = 'false'\neffect = 'deny'\n",
    ),
    (
        "teams/a.toml",
        "[[agents]]\ncode = 'DEV'\nowner = 'dev'\npersonal = true\ntemplate = 'web'\n",
    ),
];

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_applies_as_one_and_its_export_rebuilds_an_instance_with_the_same_people() {
    let [app, elsewhere] = [App::start().await, App::start().await];
    let member = app.person("dev", &["member"]).await;
    app.second_admin().await;
    elsewhere.disable(&elsewhere.person("dev", &["member"]).await).await;
    elsewhere.second_admin().await;
    let terminal = Terminal::of(&app.admin).await;
    let folder =
        folder_with(&[&TEAM[..], &[("README.md", "#"), (".#a.toml", "not TOML")]].concat());
    let path = folder.path().to_str().unwrap();

    let made = terminal.run(&["apply", path], "").unwrap();
    assert!(made.contains("+ agent DEV, personal to dev, following web\n"), "{made}");
    assert_eq!(member.items("agents/list", json!({})).await[0]["status"], "active");
    let one_again = format!("{path}/platform.toml");
    assert_eq!(terminal.run(&["apply", path, &one_again], "").unwrap(), "No changes.\n");

    app.agent().await;
    let emptied = app.draft(json!({})).await;
    let grant = app.grant(&emptied, json!({})).await;
    for action in ["activate", "suspend"] {
        app.transition(&emptied, action).await.ok();
    }
    app.admin.ok("grants/revoke", json!({"grant_id": grant["id"]})).await;
    app.admin.ok("prohibitions/create", json!({"tool": "manual"})).await;
    let exported = terminal.export();
    assert!(
        exported.contains("template = \"web\"") && !exported.contains("housekeeping"),
        "{exported}"
    );
    assert_eq!(exported.matches("\"deploy\"").count(), 1);
    let other = Terminal::of(&elsewhere.admin).await;
    other.apply(&exported).unwrap();
    assert_eq!(other.export(), exported);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mistake_among_several_files_names_its_own_file_and_line() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let twice = ("z.toml", "\n[[templates]]\nname = 'web'\n");
    for (files, expected) in [
        (TEAM.to_vec(), "a.toml: line 3: agents[0].owner: names dev, who has no account"),
        (
            [&TEAM[..], &[twice]].concat(),
            "z.toml: line 3: templates[0].name: is listed twice, first in /",
        ),
        (
            TEAM[1..].to_vec(),
            "web.TOML: line 10: templates[0].grants[0].approvers.group: names sre",
        ),
        (vec![("notes.txt", "")], "has no *.toml file"),
    ] {
        let folder = folder_with(&files);
        let said = terminal.run(&["apply", folder.path().to_str().unwrap()], "").unwrap_err();
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_file_does_not_list_is_removed_only_with_prune() {
    let app = App::start().await;
    let terminal = Terminal::of(&app.admin).await;
    let empty = terminal.export();
    let folder = folder_with(&[TEAM[0], TEAM[1], ("tools.toml", "prohibited_tools = ['wipe']")]);
    terminal.run(&["apply", folder.path().to_str().unwrap()], "").unwrap();
    let full = terminal.export();

    let kept = terminal.apply(&empty).unwrap();
    assert_eq!(terminal.export(), full);
    let prune = |file| terminal.run(&["apply", "policy.toml", "--prune"], file).unwrap();
    assert_eq!(prune(""), "No changes.\n");
    let removed = prune(&empty);
    for what in [
        "rule web",
        "prohibited tool wipe",
        "group sre",
        "template web",
        "open template coding-agent",
    ] {
        assert!(kept.contains(&format!("The {what} is not listed, and stays")), "{kept}");
        assert!(removed.contains(&format!("- {what}\n")), "{removed}");
    }
    assert_eq!(terminal.export(), empty);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_with_a_decimal_budget_applies() {
    let app = App::start().await;
    let budget = json!({"max": 99.5, "window_seconds": 60, "sum": "args.amount"});
    app.grant(&app.agent().await, json!({"budget": budget})).await;
    let terminal = Terminal::of(&app.admin).await;
    let exported = terminal.export();
    assert!(exported.contains("max = 99.5"), "{exported}");
    assert_eq!(terminal.apply(&exported).unwrap(), "No changes.\n");
}
