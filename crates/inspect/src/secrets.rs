//! Files that are known by their names to hold secrets.

const FOLDERS: &[&str] =
    &[".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", "gcloud", "secrets", ".secrets"];
/// These hold scripts too, beside the settings that have tokens in them.
const SETTINGS_FOLDERS: &[&str] = &[".git", ".claude", ".codex", ".gemini", ".cursor"];
const NAMES: &[&str] = &[
    ".mcp.json",
    ".claude.json",
    ".npmrc",
    ".pypirc",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".git-credentials",
    ".vault-token",
    ".dev.vars",
    "credentials",
    "kubeconfig",
];
const STARTS: &[&str] = &[".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const EXTENSIONS: &[&str] = &[
    "env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate", "tfvars",
];
const STEMS: &[&str] = &["secret", "secrets", "credential", "credentials"];
const DATA_EXTENSIONS: &[&str] = &["json", "yaml", "yml", "toml", "txt", "ini", "xml"];

/// A copy such as `server.key.bak` counts.
fn is_secrets_name(name: &str) -> bool {
    let name = name.trim_end_matches(['~', ' ', '.']).to_ascii_lowercase();
    let mut name = name.as_str();
    for ending in [".bak", ".backup", ".old", ".orig"] {
        name = name.trim_end_matches(ending);
    }
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || EXTENSIONS.contains(&extension)
        || DATA_EXTENSIONS.contains(&extension)
            && stem
                .split('.')
                .any(|word| STEMS.contains(&word) || ["env", "tfvars"].contains(&word))
}

fn folders_and_name(path: &str) -> (impl Iterator<Item = &str>, &str) {
    let mut segments = path.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."));
    let name = segments.next_back().unwrap_or_default();
    (segments, name)
}

fn is_one_of(folder: &str, known: &[&str]) -> bool {
    known.iter().any(|known| folder.eq_ignore_ascii_case(known))
}

/// By its name, or by a folder on its way that is there for secrets.
pub fn is_secrets_file(path: &str) -> bool {
    let (mut folders, name) = folders_and_name(path);
    is_secrets_name(name) || folders.any(|folder| is_one_of(folder, FOLDERS))
}

/// Also all that lies among git's or a coding agent's settings.
pub fn is_secrets_path(path: &str) -> bool {
    let (mut folders, _) = folders_and_name(path);
    is_secrets_file(path) || folders.any(|folder| is_one_of(folder, SETTINGS_FOLDERS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_code() {
        for path in [
            ".env",
            "app/.ENV.local",
            "./prod.env/.",
            "a\\.npmrc",
            "tls/server.key.bak",
            ".ssh/config",
            ".git/config",
            "config/secrets.prod.yml",
        ] {
            assert!(is_secrets_path(path), "{path}");
        }
        for path in ["deploy.sh", "src/secrets.py", "environment.yml", "docs/keys.md", ".gitignore"]
        {
            assert!(!is_secrets_path(path), "{path}");
        }
    }
}
