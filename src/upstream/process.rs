//! A server that is a child process, spoken to over its stdin and stdout.

use std::{collections::VecDeque, io::ErrorKind, process::Stdio, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    process::{Child, ChildStderr, ChildStdout, Command},
    sync::mpsc,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Link, Outage};
use crate::{
    config::Program,
    log,
    platform::{self, ProcessGroup},
    wire::{
        Message,
        lines::{self, Line, LineReader},
    },
};

const KEPT_LINES: usize = 10;
const LONGEST_STDERR_LINE: usize = 64 * 1024;
const LONGEST_KEPT_LINE: usize = 400;
/// A dying server closes its pipes and exits at nearly the same time; this is the wait for the rest of that.
const LAST_WORDS: Duration = Duration::from_millis(200);

type Tail = Arc<Mutex<VecDeque<String>>>;

/// Dropping it closes the server's stdin and ends its process group.
pub struct Process {
    child: Child,
    stderr: Tail,
    stderr_read: tokio::task::JoinHandle<()>,
    _stdin: AbortOnDropHandle<()>,
    _group: ProcessGroup,
}

impl Process {
    pub fn spawn(program: &Program, link: &Arc<Link>, outgoing: mpsc::Receiver<Message>) -> Result<Self, Outage> {
        let mut command = Command::new(&program.command);
        program.withheld.iter().for_each(|name| _ = command.env_remove(name));
        command.args(&program.args).envs(&program.env).current_dir(&program.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let group =
            ProcessGroup::new().map_err(|error| Outage::new(format_args!("its watcher cannot start: {error}")))?;
        let mut child = group.spawn(&mut command).map_err(|error| Outage::new(cannot_run(program, &error)))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Outage::new("its pipes could not be opened"));
        };
        platform::widen_pipe(&stdin);
        platform::widen_pipe(&stdout);
        // The readers end by themselves, so that a server which writes as it shuts down is not cut short.
        tokio::spawn(read_replies(stdout, link.clone()));
        let (tail, writing) = (Tail::default(), link.clone());
        let writer = tokio::spawn(async move {
            if lines::write_all(outgoing, stdin).await.is_err() {
                tokio::time::sleep(LAST_WORDS).await;
                writing.close();
            }
        });
        Ok(Self {
            child,
            stderr_read: tokio::spawn(read_stderr(stderr, link.server.to_string(), tail.clone())),
            stderr: tail,
            _stdin: AbortOnDropHandle::new(writer),
            _group: group,
        })
    }

    /// Resolves when the process has exited or closed its output, and says which. Cancel-safe.
    pub async fn ended(&mut self, link: &Link) -> String {
        tokio::select! {
            () = link.closed() => {}
            // A child of its own may hold the pipe open, so its end alone proves nothing.
            _ = self.child.wait() => drop(timeout(LAST_WORDS, link.closed()).await),
        }
        link.close();
        let status = timeout(LAST_WORDS, self.child.wait()).await;
        if !self.stderr_read.is_finished() {
            let _ = timeout(LAST_WORDS, &mut self.stderr_read).await;
        }
        match status {
            Ok(Ok(status)) => format!("it ended ({status})"),
            _ => "it closed its connection".into(),
        }
    }

    pub fn last_words(&self) -> Vec<String> {
        self.stderr.lock().iter().cloned().collect()
    }
}

fn cannot_run(program: &Program, error: &std::io::Error) -> String {
    let Program { command, folder, .. } = program;
    match error.kind() {
        _ if !folder.is_dir() => format!("its cwd {} is not a folder", folder.display()),
        ErrorKind::NotFound if command.contains(' ') && !command.starts_with('/') => {
            format!("the command `{command}` was not found; put its arguments in `args`")
        }
        ErrorKind::NotFound => format!("the command `{command}` was not found; install it, or give its full path"),
        _ => format!("the command `{command}` cannot be run: {error}"),
    }
}

async fn read_replies(stdout: ChildStdout, link: Arc<Link>) {
    let mut reader = LineReader::new(stdout, link.max_reply_bytes);
    while let Some(line) = reader.next().await {
        match line {
            Line::Whole(bytes) => link.receive(bytes, None).await,
            Line::TooLong(ends) => link.receive_oversized(&ends, None),
        }
        // A flood of notifications must not keep the thread from other calls.
        tokio::task::consume_budget().await;
    }
    link.close();
}

/// Always read, since a server blocks on a full pipe.
async fn read_stderr(stderr: ChildStderr, server: String, tail: Tail) {
    let mut reader = LineReader::new(stderr, LONGEST_STDERR_LINE);
    while let Some(line) = reader.next().await {
        let mut text = match line {
            Line::Whole(bytes) => log::printable(String::from_utf8_lossy(&bytes).trim_end()),
            // Its ends could hold part of a secret, which masking would miss.
            Line::TooLong(_) => "(a very long line)".into(),
        };
        if !text.is_empty() {
            log::line(format!("[{}] {text}", log::printable(&server)));
            text.truncate(text.floor_char_boundary(LONGEST_KEPT_LINE));
            let mut tail = tail.lock();
            tail.push_back(text);
            if tail.len() > KEPT_LINES {
                tail.pop_front();
            }
        }
        tokio::task::consume_budget().await;
    }
}
