//! Which variables a command may be given.

use super::project::suggested_effect;

const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "TERM",
    "LANG",
    "LC_ALL",
    "TZ",
    "DEBUG",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "CARGO_TERM_COLOR",
    "CARGO_INCREMENTAL",
    "CGO_ENABLED",
    "GOOS",
    "GOARCH",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
    "GIT_OPTIONAL_LOCKS",
    "GIT_TERMINAL_PROMPT",
];

/// A variable with one of these in its name chooses code to load, or is a secret.
const LOADING_WORDS: &[&str] = &[
    "LD_", "GIT_", "BASH", "ZDOT", "OPT", "FLAGS", "COMMAND", "CMD", "SHELL", "EDITOR", "PAGER",
    "WRAPPER", "RUNNER", "CONFIG", "PROXY", "HOME", "TOKEN", "SECRET", "KEY", "PASS", "URL",
];

pub fn is_harmless_variable(name: &str, value: &str) -> bool {
    match name {
        "PAGER" | "GIT_PAGER" | "GH_PAGER" => ["", "cat"].contains(&value),
        "GIT_EDITOR" | "EDITOR" => value == "true",
        // Zsh evaluates it as arithmetic.
        "COLUMNS" => value.bytes().all(|b| b.is_ascii_digit()),
        "NODE_ENV" => ["test", "development"].contains(&value),
        _ => {
            HARMLESS_VARIABLES.contains(&name)
                && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=:*".contains(c))
        }
    }
}

/// Whether project code can be trusted to take it for a setting, so that it may be remembered with a command.
pub fn is_plain_setting(name: &str, value: &str) -> bool {
    let names_a_cache =
        name.ends_with("CACHE") || name.ends_with("CACHE_DIR") || name == "CARGO_TARGET_DIR";
    let signs = if names_a_cache { "_-./" } else { "_-.," };
    let is_simple = value.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
    let loads =
        name == "PATH" || LOADING_WORDS.iter().any(|word| name.to_ascii_uppercase().contains(word));
    is_simple && !loads && suggested_effect(value).is_none()
}
