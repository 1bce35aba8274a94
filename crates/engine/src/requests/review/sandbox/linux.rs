use std::{
    fs,
    io::{self, Seek, Write},
    os::unix::fs::{PermissionsExt, chown},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command};
use twokey_core::InspectionResult;

use super::{Sandbox, ScriptRun};

const LONGEST_RUN: Duration = Duration::from_secs(5);
const MOST_OUTPUT: usize = 16 << 10;
const NOBODY: u32 = 65534;

const ISOLATION: &[&str] = &[
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--die-with-parent",
    "--new-session",
    "--clearenv",
    "--cap-drop",
    "ALL",
    "--uid",
    "65534",
    "--gid",
    "65534",
    "--hostname",
    "sandbox",
    "--size",
    "8388608",
    "--tmpfs",
    "/tmp",
    "--dev-bind",
    "/dev/null",
    "/dev/null",
    // The filter comes on standard input.
    "--seccomp",
    "0",
];
const LIBRARIES: [&str; 4] = ["/usr/lib", "/usr/lib64", "/lib", "/lib64"];

/// Sockets, the host's keyrings, and memory that the address-space limit does not count.
const REFUSED_CALLS: &[libc::c_long] = &[
    libc::SYS_socket,
    libc::SYS_socketpair,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_shmget,
    libc::SYS_msgget,
    libc::SYS_semget,
    libc::SYS_memfd_create,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_ptrace,
    libc::SYS_process_vm_writev,
    libc::SYS_syslog,
];

impl Sandbox<'_> {
    pub(super) async fn start(
        &self,
        script: &str,
        evidence: Vec<(PathBuf, String)>,
    ) -> io::Result<ScriptRun> {
        // The kernel holds root to no limit on processes.
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        let script = script.to_owned();
        let folder =
            tokio::task::spawn_blocking(move || lay_out(&script, evidence, user)).await??;
        let (writer, output) = pipe::pipe()?;
        let writer = writer.into_blocking_fd()?;
        let mut command = self.command(folder.path())?;
        if let Some(user) = user {
            command.uid(user).gid(user);
        }
        command
            .stdin(filter()?)
            .stdout(writer.try_clone()?)
            .stderr(Stdio::from(writer))
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(|cause| named(self.bubblewrap, cause))?;
        // It holds the pipe's other end, which would keep the output from ending.
        drop(command);

        let mut printed = Vec::new();
        let finished = tokio::time::timeout(LONGEST_RUN, async {
            output.take(MOST_OUTPUT as u64 + 1).read_to_end(&mut printed).await?;
            let result = if printed.len() > MOST_OUTPUT {
                InspectionResult::CutShort
            } else if child.wait().await?.success() {
                InspectionResult::Succeeded
            } else {
                InspectionResult::Failed
            };
            io::Result::Ok(result)
        });
        let result = finished.await.unwrap_or(Ok(InspectionResult::TimedOut))?;
        printed.truncate(MOST_OUTPUT);
        Ok(ScriptRun { result, output: printed })
    }

    fn command(&self, folder: &Path) -> io::Result<Command> {
        let python = self.python.canonicalize().map_err(|cause| named(self.python, cause))?;
        let mut readable = Vec::from(LIBRARIES.map(PathBuf::from));
        if let Some(prefix) = python.ancestors().nth(2) {
            readable.push(prefix.join("lib"));
        }
        readable.push(python.clone());
        let mut command = Command::new(self.bubblewrap);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .args(ISOLATION);
        for path in readable {
            command.arg("--ro-bind-try").arg(&path).arg(&path);
        }
        command.arg("--ro-bind").arg(folder.join("evidence")).arg("/evidence");
        command.arg("--ro-bind").arg(folder.join("inspect.py")).arg("/inspect.py");
        command.args(["--remount-ro", "/", "--chdir", "/evidence", "--"]).arg(python);
        command.args(["-I", "-S", "-B", "-u", "-X", "utf8", "-c", include_str!("limits.py")]);
        Ok(command)
    }
}

fn lay_out(
    script: &str,
    evidence: Vec<(PathBuf, String)>,
    user: Option<u32>,
) -> io::Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("twokey-evidence-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    fs::create_dir(folder.path().join("evidence"))?;
    chown(folder.path().join("evidence"), user, user)?;
    for (path, content) in evidence {
        write_file(folder.path(), &Path::new("evidence").join(path), &content, user)?;
    }
    write_file(folder.path(), Path::new("inspect.py"), script, user)?;
    Ok(folder)
}

/// `user` gets the file, and each folder from `folder` down to it.
fn write_file(folder: &Path, path: &Path, content: &str, user: Option<u32>) -> io::Result<()> {
    let file = folder.join(path);
    if let Some(parent) = file.parent() {
        fs::create_dir_all(parent)?;
    }
    fs::write(file, content)?;
    for part in path.ancestors() {
        chown(folder.join(part), user, user)?;
    }
    Ok(())
}

/// The compiled filter, in a file that is ready to be read.
fn filter() -> io::Result<fs::File> {
    let machine = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    // On x86-64, each call has a second number for the x32 interface.
    let numbers = REFUSED_CALLS.iter().flat_map(|call| [*call, call | 0x4000_0000]);
    let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let filter = SeccompFilter::new(
        numbers.map(|call| (call, Vec::new())).collect(),
        SeccompAction::Allow,
        refusal,
        machine,
    );
    let program = filter.and_then(BpfProgram::try_from).map_err(io::Error::other)?;
    let mut file = tempfile::tempfile()?;
    let encode = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    file.write_all(&Vec::from_iter(program.iter().flat_map(encode)))?;
    file.rewind()?;
    Ok(file)
}

fn named(program: &Path, cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot run {}: {cause}", program.display()))
}
