use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use tempfile::TempDir;

use super::{Client, PASSWORD, TestDatabase};

/// All processes on one database must have the same.
const KEYS: [(&str, &str); 2] = [
    ("TWOKEY_SIGNING_KEY", "a signing key for tests, long enough"),
    ("TWOKEY_CREDENTIAL_SECRET", "a credential secret for tests, long enough"),
];

/// The real binary, run from an empty folder with an empty environment.
pub struct Process {
    pub anonymous: Client,
    child: Child,
    output: BufReader<ChildStdout>,
    folder: TempDir,
}

impl Process {
    pub fn command(home: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_twokey"));
        command.env_clear().env("HOME", home).env("TWOKEY_LISTEN", "127.0.0.1:0").current_dir(home);
        command
    }

    /// Runs a command to its end. Returns its exit code and all that it printed.
    pub fn run(home: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> (i32, String) {
        let output = configure(&mut Self::command(home)).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    pub fn serve(database: &TestDatabase) -> Self {
        Self::serve_logging(database, "debug")
    }

    pub fn serve_logging(database: &TestDatabase, level: &str) -> Self {
        Self::start(|command| {
            command
                .args(["serve", "--log-level", level, "--database-url", &database.url])
                .env("TWOKEY_ADMIN_PASSWORD", PASSWORD)
                .envs(KEYS)
        })
    }

    pub fn start(configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let mut child = configure(&mut Self::command(folder.path()))
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut process =
            Self { anonymous: Client::new("http://127.0.0.1"), child, output, folder };
        process.anonymous =
            Client::new(process.line_with("is running at").rsplit(' ').next().unwrap());
        process
    }

    /// The next line of standard output that holds `wanted`.
    pub fn line_with(&mut self, wanted: &str) -> String {
        let found =
            (&mut self.output).lines().map(Result::unwrap).find(|line| line.contains(wanted));
        found
            .unwrap_or_else(|| panic!("no line with {wanted:?}; the log has: {}", self.log()))
            .trim()
            .to_owned()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home().join("log")).unwrap()
    }

    pub fn terminate(&mut self) -> ExitStatus {
        assert!(Command::new("kill").arg(self.id().to_string()).status().unwrap().success());
        self.child.wait().unwrap()
    }
}

/// Dropping it is a crash: SIGKILL.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
