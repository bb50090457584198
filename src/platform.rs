//! Everything that depends on the operating system. slimguard runs on Unix.

use std::{
    fs::{DirBuilder, File, OpenOptions},
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    },
    path::Path,
    process::Stdio,
};

use rustix::fs::{FileType, OFlags};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{UnixStream, unix::pipe},
    process::{Child, ChildStdin, Command},
    signal::unix::{SignalKind, signal},
};

const IS_MACOS: bool = cfg!(target_os = "macos");
/// Where in the home folder desktop applications keep their settings, unless that is XDG's folder.
pub const APPLICATION_SETTINGS: Option<&str> = if IS_MACOS { Some("Library/Application Support") } else { None };
/// Where an administrator's settings for Claude Code are.
pub const CLAUDE_CODE_MANAGED: &str =
    if IS_MACOS { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// Shows a page in the person's browser, if there is one.
pub fn open_browser(url: &url::Url) {
    let system = if IS_MACOS { "open" } else { "xdg-open" };
    let mut opener = Command::new(std::env::var_os("BROWSER").unwrap_or(system.into()));
    let _ = opener.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

/// Creates a folder, and any above it, that only its owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a file, if it is missing, for its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    options
}

/// Resolves at SIGTERM or SIGINT. The handlers are in place as soon as this returns.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Puts back the flags of stdin and stdout, which the process that launched us may share.
pub struct RestoreStdio(Vec<(OwnedFd, OFlags)>);

impl Drop for RestoreStdio {
    fn drop(&mut self) {
        for (stream, flags) in self.0.iter().rev() {
            let _ = rustix::fs::fcntl_setfl(stream, *flags);
        }
    }
}

/// Stdin and stdout. Sockets (from Node hosts) and pipes are polled on the runtime's own thread;
/// files and terminals cannot be, and go through a blocking one.
pub fn stdio() -> io::Result<(Reader, Writer, RestoreStdio)> {
    let mut restore = RestoreStdio(Vec::new());
    let mut inspect = |stream: BorrowedFd| -> io::Result<(FileType, OwnedFd)> {
        restore.0.push((stream.try_clone_to_owned()?, rustix::fs::fcntl_getfl(stream)?));
        Ok((FileType::from_raw_mode(rustix::fs::fstat(stream)?.st_mode), stream.try_clone_to_owned()?))
    };
    let socket = |stream: OwnedFd| {
        let stream = std::os::unix::net::UnixStream::from(stream);
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    };
    let reader: Reader = match inspect(io::stdin().as_fd())? {
        (FileType::Socket, stream) => Box::new(socket(stream)?),
        (FileType::Fifo, stream) => Box::new(pipe::Receiver::from_owned_fd(stream)?),
        _ => Box::new(tokio::io::stdin()),
    };
    let writer: Writer = match inspect(io::stdout().as_fd())? {
        (FileType::Socket, stream) => Box::new(socket(stream)?),
        (FileType::Fifo, stream) => Box::new(pipe::Sender::from_owned_fd(stream)?),
        _ => Box::new(tokio::io::stdout()),
    };
    Ok((reader, writer, restore))
}

/// Lets a pipe carry a big message in a few writes. Linux caps the sum of a user's pipes, so this stays modest.
pub fn widen_pipe(pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 256 * 1024);
    #[cfg(not(target_os = "linux"))]
    let _ = pipe;
}

/// A process group that ends when this value is dropped, or when slimguard dies in any way.
///
/// Its leader is a shell that waits on a pipe which only we hold. When the pipe closes it gives
/// the members a moment to act on EOF, then sends them SIGTERM, then SIGKILL. Since the group
/// exists before its first member and signals itself, there is no moment without a watcher and no
/// process id that could have been reused.
pub struct ProcessGroup {
    leader: Child,
    _lifeline: Option<ChildStdin>,
}

impl ProcessGroup {
    const WATCHER: &str = "trap '' HUP INT TERM; read _; sleep 0.3; kill -s TERM 0; sleep 0.6; kill -s KILL 0";

    pub fn new() -> io::Result<Self> {
        let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut leader = Command::new("/bin/sh")
            .args(["-c", Self::WATCHER, "slimguard-watcher"])
            .env_clear()
            .env("PATH", path)
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { _lifeline: leader.stdin.take(), leader })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let leader = self.leader.id().ok_or_else(|| io::Error::other("its watcher has ended"))?;
        command.process_group(leader.cast_signed()).spawn()
    }
}

/// Tells a file from another that later takes its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileIdentity(u64, u64);

pub fn file_identity(path: &Path) -> Option<FileIdentity> {
    path.metadata().ok().map(|file| FileIdentity(file.dev(), file.ino()))
}

/// Whether `path` still leads to this open file.
pub fn has_name(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    Ok(file_identity(path) == Some(FileIdentity(open.dev(), open.ino())))
}

/// Raises the limit on open files, whose usual 1,024 would cap the HTTP calls under way.
pub fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit { current: Some(maximum.map_or(WANTED, |maximum| maximum.min(WANTED))), maximum },
        );
    }
}

/// This program. On Linux it can be run even after an upgrade has replaced its file.
pub fn own_program() -> std::path::PathBuf {
    let running = Path::new("/proc/self/exe");
    if running.exists() { running.into() } else { std::env::current_exe().unwrap_or_else(|_| "slimguard".into()) }
}

/// For a process that may well crash, and holds a result.
pub fn forgo_core_dumps() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

pub type Hangups = tokio::signal::unix::Signal;

pub fn hangups() -> io::Result<Hangups> {
    signal(SignalKind::hangup())
}

pub type LocalStream = UnixStream;

/// A socket's path may have only about 100 bytes. On Linux a longer one is reached through its open folder.
fn short_path(path: &Path) -> io::Result<(std::path::PathBuf, Option<File>)> {
    let (Some(folder), Some(name), 100..) = (path.parent(), path.file_name(), path.as_os_str().len()) else {
        return Ok((path.into(), None));
    };
    let folder = File::open(folder)?;
    Ok((Path::new("/proc/self/fd").join(std::os::fd::AsRawFd::as_raw_fd(&folder).to_string()).join(name), Some(folder)))
}

/// Listens on a socket that only its owner can use.
pub fn listen_at(path: &Path) -> io::Result<tokio::net::UnixListener> {
    let (short, _folder) = short_path(path)?;
    let listener = tokio::net::UnixListener::bind(short)?;
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(listener)
}

pub async fn connect_to(path: &Path) -> io::Result<LocalStream> {
    let (short, _folder) = short_path(path)?;
    UnixStream::connect(short).await
}
