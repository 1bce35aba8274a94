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

/// By its own name, wherever it lies. A copy such as `server.key.bak` counts.
pub fn is_secrets_file(name: &str) -> bool {
    let name = name.trim_end_matches(['~', ' ', '.']).to_ascii_lowercase();
    let name = [".bak", ".backup", ".old", ".orig"]
        .iter()
        .fold(name.as_str(), |name, copy| name.trim_end_matches(copy));
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    NAMES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || EXTENSIONS.contains(&extension)
        || DATA_EXTENSIONS.contains(&extension)
            && stem
                .split('.')
                .any(|word| STEMS.contains(&word) || ["env", "tfvars"].contains(&word))
}

/// By its name, or by a folder on its way.
pub fn is_secrets_path(path: &str) -> bool {
    let mut segments = path.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."));
    segments.next_back().is_some_and(is_secrets_file)
        || segments.any(|folder| {
            FOLDERS.iter().chain(SETTINGS_FOLDERS).any(|known| folder.eq_ignore_ascii_case(known))
        })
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
