//! Which files hold secrets: by their names, or by what is in them.

use std::{fs::File, io::Read, path::Path, sync::LazyLock};

use regex::bytes::Regex;

/// How much of a file is looked at.
const MOST_BYTES: u64 = 16 << 20;
const BINARY_PROBE_BYTES: u64 = 8 << 10;

const TEMPLATES: &[&str] = &["example", "sample", "template", "dist", "tmpl"];
const SOURCE_CODE: &[&str] = &[
    "c", "cc", "cpp", "cs", "ex", "go", "h", "java", "js", "jsx", "kt", "md", "php", "py", "rb",
    "rs", "swift", "ts", "tsx",
];
/// Beside those that the policy knows. Each is the end of a path.
const SIGN_INS: &[&str] = &[
    "/.claude/.credentials.json",
    "/.codex/auth.json",
    "/.gemini/oauth_creds.json",
    "/.gemini/mcp-oauth-tokens.json",
    "/gh/hosts.yml",
    "/glab-cli/config.yml",
    "/rclone.conf",
    "/etc/shadow",
    "/etc/gshadow",
    "/.bash_history",
    "/.zsh_history",
    "/.psql_history",
    "/.m2/settings.xml",
    "/.gradle/gradle.properties",
    "/.s3cfg",
    "/.boto",
    "/huggingface/token",
];
/// These may have a token in them, and mostly do not.
const SETTINGS: &[&str] = &[
    "/.npmrc",
    "/.mcp.json",
    "/.gitconfig",
    "/.claude/settings.json",
    "/.claude/settings.local.json",
    "/.codex/config.toml",
    "/.gemini/settings.json",
    "/.cursor/mcp.json",
    "/.envrc",
];

static KEYS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r"PRIVATE KEY(?: BLOCK)?-----(?:\r?\n|\\n)[-+ \t\r\n]*[A-Za-z0-9+/]",
        r"PuTTY-User-Key-File-[0-9]",
        r"AGE-SECRET-KEY-1[0-9A-Z]{20}",
        r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
        r"\b(?:gh[pousr]_|npm_|hf_)[0-9A-Za-z]{30}",
        r"\b(?:github_pat_|glpat-|sk-ant-|sk-proj-|pypi-AgE)[0-9A-Za-z_-]{20}",
        r"\bxox[abprs]-[0-9]{6}",
        r"\b[rs]k_live_[0-9A-Za-z]{16}",
        r"\bAIza[0-9A-Za-z_-]{35}",
        r"\btw[kp]_[0-9a-f]{32}",
    ];
    Regex::new(&format!("(?-u){}", shapes.join("|"))).ok()
});

static PASSWORDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r#"(?:token|secret|passw|[_-]key|apikey|_auth|authorization|extraheader)\w*["']?\s*[:=]\s*["']?[^\s"'$]"#,
        r"://[^/\s@]*:[^/\s@]+@",
        r"https?://[^/\s@]{20,}@",
    ];
    Regex::new(&format!("(?i-u){}", shapes.join("|"))).ok()
});

pub fn has_key(bytes: &[u8]) -> bool {
    // Compiling the pattern takes longer than all the rest of a small read.
    const CLUES: &[&str] = &[
        "KEY-", "KEY B", "PuTTY", "AKIA", "ASIA", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_",
        "hf_", "_pat_", "glpat", "sk-", "pypi-", "xox", "k_live", "AIza", "twk_", "twp_",
    ];
    let has_clue =
        || str::from_utf8(bytes).map_or(true, |text| CLUES.iter().any(|clue| text.contains(clue)));
    has_clue() && KEYS.as_ref().is_none_or(|keys| keys.is_match(bytes))
}

/// For settings only: in code and prose, these words are everywhere.
pub fn has_password(bytes: &[u8]) -> bool {
    PASSWORDS.as_ref().is_none_or(|passwords| passwords.is_match(bytes))
}

pub fn is_settings(shown: &str) -> bool {
    let path = format!("/{}", shown.to_ascii_lowercase());
    SETTINGS.iter().any(|end| path.ends_with(end))
        || path.contains("/.git/")
            && (path.ends_with("/config") || path.ends_with("/config.worktree"))
}

/// `shown` is as [`Workspace::shown`](crate::workspace::Workspace::shown) gives it.
pub fn is_secret_name(shown: &str) -> bool {
    let path = format!("/{}", shown.to_ascii_lowercase());
    let name = path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if name.split('.').skip(1).any(|word| TEMPLATES.contains(&word)) {
        return false;
    }
    // In a project, `.docker` holds build files, and `secrets` may be a module.
    let is_project_code = !shown.starts_with('/')
        && (SOURCE_CODE.contains(&extension)
            || path.contains("/.docker/") && name != "config.json");
    twokey_inspect::is_secrets_file(if is_project_code { name } else { &path })
        || SIGN_INS.iter().any(|end| path.ends_with(end))
        || is_settings(shown)
}

/// For a file that a search passes through. Settings count only if they have a password.
pub fn is_secret_on_the_way(shown: &str, file: &Path) -> bool {
    if is_settings(shown)
        || shown.starts_with('/') && shown.contains("/.config/") && !is_secret_name(shown)
    {
        let bytes = text_of(file);
        return has_password(&bytes) || has_key(&bytes);
    }
    is_secret_name(shown) || holds_key(file)
}

pub fn holds_password(file: &Path) -> bool {
    has_password(&text_of(file))
}

pub fn holds_key(file: &Path) -> bool {
    has_key(&text_of(file))
}

/// Of a binary file, only the start. `file` is a regular one, so opening it cannot block.
fn text_of(file: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(file) = File::open(file)
        && (&file).take(BINARY_PROBE_BYTES).read_to_end(&mut bytes).is_ok()
        && !bytes.contains(&0)
    {
        let _ = file.take(MOST_BYTES).read_to_end(&mut bytes);
    }
    bytes
}
