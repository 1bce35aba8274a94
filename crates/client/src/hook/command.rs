//! The command line by which a host starts the hook.

use std::path::{Path, PathBuf};

use anyhow::Result;

const FAILED: &str = "Twokey: the hook failed, so the call was not run.";

#[derive(Clone, Copy)]
pub enum Shell {
    Posix,
    PowerShell,
}

impl Shell {
    pub fn command(self, words: &[&str]) -> Result<String> {
        Ok(match self {
            Self::Posix => shlex::try_join(words.iter().copied())?,
            // Without `&`, a quoted path is only text. Curly quotes count as quotes too.
            Self::PowerShell => {
                let escape =
                    |c: char| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 });
                let quoted = words
                    .iter()
                    .map(|word| format!("'{}'", String::from_iter(word.chars().flat_map(escape))));
                format!("& {}", Vec::from_iter(quoted).join(" "))
            }
        })
    }

    /// For a host that would drop the user's message if its hook could not start.
    pub fn failing_open(self, command: &str) -> String {
        match self {
            Self::Posix => format!("{command} || exit 1"),
            Self::PowerShell => {
                format!("try {{ {command} ; if ($LASTEXITCODE) {{ exit 1 }} }} catch {{ exit 1 }}")
            }
        }
    }

    /// For a host that runs the tool if its hook dies without a word.
    pub fn failing_closed(self, command: &str) -> String {
        match self {
            Self::Posix => format!("{command} || {{ [ $? = 2 ] || echo '{FAILED}' >&2; exit 2; }}"),
            Self::PowerShell => format!(
                "try {{ {command} ; if ($LASTEXITCODE -notin 0, 2) {{ throw }} }} catch {{ [Console]::Error.WriteLine('{FAILED}'); exit 2 }}"
            ),
        }
    }
}

/// This program, by a name that outlasts an upgrade: package managers link it to a path with its version.
pub fn program() -> Result<PathBuf> {
    let resolved = std::env::current_exe()?;
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut names: Vec<PathBuf> = Vec::new();
    if let Ok(path) = std::path::absolute(&called) {
        names.push(path);
    }
    if let Some(file_name) = called.file_name() {
        let on_path = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
        names.extend(on_path.map(|folder| folder.join(file_name)));
    }
    let is_this = |path: &Path| {
        path.canonicalize().is_ok_and(|real| resolved.canonicalize().is_ok_and(|own| own == real))
    };
    Ok(names.into_iter().find(|name| is_this(name) && *name != resolved).unwrap_or(resolved))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_is_told_to_run_the_quoted_path() {
        let command =
            Shell::PowerShell.command(&[r"C:\It's $here\twokey.exe", "hook", "a’b"]).unwrap();
        assert_eq!(command, r"& 'C:\It''s $here\twokey.exe' 'hook' 'a’’b'");
    }
}
