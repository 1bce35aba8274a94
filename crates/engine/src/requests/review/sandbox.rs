//! Runs a model's script under bubblewrap, or not at all.

#[cfg(target_os = "linux")]
mod linux;

use std::path::{Path, PathBuf};

use twokey_core::InspectionResult;

use crate::model::settings::reviewer::ReviewerSettings;

pub struct Sandbox<'a> {
    bubblewrap: &'a Path,
    python: &'a Path,
}

pub struct ScriptRun {
    pub result: InspectionResult,
    pub output: Vec<u8>,
}

impl<'a> Sandbox<'a> {
    pub fn of(settings: &'a ReviewerSettings) -> Self {
        Self {
            bubblewrap: settings.bubblewrap.as_deref().unwrap_or(Path::new("bwrap")),
            python: settings.python.as_deref().unwrap_or(Path::new("/usr/bin/python3")),
        }
    }

    /// `evidence` is by path below `/evidence`.
    pub async fn run(&self, script: &str, evidence: Vec<(PathBuf, String)>) -> ScriptRun {
        let cause = match self.start(script, evidence).await {
            // The exit code does not tell a script that failed from a sandbox that never started.
            Ok(run) if run.result == InspectionResult::Failed => match self.check().await {
                Ok(()) => return run,
                Err(cause) => cause,
            },
            Ok(run) => return run,
            Err(cause) => cause.to_string(),
        };
        tracing::warn!(cause, "an inspection found no working sandbox");
        ScriptRun { result: InspectionResult::NoSandbox, output: Vec::new() }
    }

    pub async fn check(&self) -> Result<(), String> {
        let run =
            self.start("import json, re", Vec::new()).await.map_err(|cause| cause.to_string())?;
        if run.result != InspectionResult::Succeeded {
            return Err(String::from_utf8_lossy(&run.output).into_owned());
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    async fn start(&self, _: &str, _: Vec<(PathBuf, String)>) -> std::io::Result<ScriptRun> {
        Err(std::io::Error::other(format!(
            "{:?} can confine {:?} only on Linux",
            self.bubblewrap, self.python
        )))
    }
}
