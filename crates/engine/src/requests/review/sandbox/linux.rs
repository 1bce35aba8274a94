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

use super::{Ran, Sandbox};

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
    ) -> io::Result<Ran> {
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
            io::Result::Ok(match printed.len() > MOST_OUTPUT {
                true => InspectionResult::CutShort,
                false if child.wait().await?.success() => InspectionResult::Succeeded,
                false => InspectionResult::Failed,
            })
        });
        let result = finished.await.unwrap_or(Ok(InspectionResult::TimedOut))?;
        printed.truncate(MOST_OUTPUT);
        Ok(Ran { result, output: printed })
    }

    fn command(&self, folder: &Path) -> io::Result<Command> {
        let python = self.python.canonicalize().map_err(|cause| named(self.python, cause))?;
        let own_libraries = python.ancestors().nth(2).map(|prefix| prefix.join("lib"));
        let mut command = Command::new(self.bubblewrap);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .args(ISOLATION);
        for path in
            LIBRARIES.map(PathBuf::from).into_iter().chain(own_libraries).chain([python.clone()])
        {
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
    let evidence =
        evidence.iter().map(|(path, content)| (Path::new("evidence").join(path), content.as_str()));
    for (path, content) in evidence.chain([("inspect.py".into(), script)]) {
        let file = folder.path().join(&path);
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(file, content)?;
        path.ancestors().try_for_each(|part| chown(folder.path().join(part), user, user))?;
    }
    Ok(folder)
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
