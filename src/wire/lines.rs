//! Framing for stdio: one message a line, and a bound on how long a line may be.

use std::{io, sync::LazyLock};

use bytes::{Bytes, BytesMut};
use bytestring::ByteString;
use regex::bytes::Regex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

use super::{Json, Message};

const READ_BYTES: usize = 16 * 1024;
/// A buffer that has grown past this is let go after use.
const KEPT_BUFFER_BYTES: usize = 512 * 1024;
/// How much of each end of an unreadable line is searched for its id.
pub const END_BYTES: usize = 256;

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Bytes),
    /// A line over the limit. Only its two ends were kept.
    TooLong(Bytes),
}

pub struct LineReader<R> {
    source: R,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    scanned: usize,
    limit: usize,
    dropping: bool,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self { source, buffer: BytesMut::new(), scanned: 0, limit, dropping: false }
    }

    /// The next line, without its line break; `None` at the end of the stream. Cancel-safe.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.scanned..]) {
                return Some(self.cut(self.scanned + offset, 1));
            }
            self.dropping |= self.buffer.len() > self.limit;
            if self.dropping && self.buffer.len() > 2 * END_BYTES {
                self.buffer = BytesMut::from(&ends(&self.buffer)[..]);
            }
            self.scanned = self.buffer.len();
            if self.buffer.capacity() - self.buffer.len() < READ_BYTES / 4 {
                self.buffer.reserve(READ_BYTES.max(self.buffer.len()));
            }
            if !matches!(self.source.read_buf(&mut self.buffer).await, Ok(1..)) {
                return (!self.buffer.is_empty()).then(|| self.cut(self.buffer.len(), 0));
            }
        }
    }

    fn cut(&mut self, length: usize, line_break: usize) -> Line {
        let mut line = self.buffer.split_to(length + line_break).freeze();
        line.truncate(length);
        self.scanned = 0;
        if length > KEPT_BUFFER_BYTES {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        if std::mem::take(&mut self.dropping) || length > self.limit {
            Line::TooLong(ends(&line).into())
        } else {
            Line::Whole(line)
        }
    }
}

pub fn ends(line: &[u8]) -> Vec<u8> {
    let (head, rest) = line.split_at(line.len().min(END_BYTES));
    [head, &rest[rest.len().saturating_sub(END_BYTES)..]].concat()
}

/// Bytes from a server as text. A byte that is not UTF-8 becomes U+FFFD, as it would in a Node host.
pub fn lossy(bytes: Bytes) -> ByteString {
    ByteString::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(&error.into_bytes()).into_owned().into())
}

/// What can be told about a message that could not be read.
pub struct Remains {
    pub id: Json,
    pub is_request: bool,
    /// A server's stray print may have an id too, so a reply must also name the protocol.
    pub is_reply: bool,
}

/// Finds the id of a broken or oversized message, so that someone can be told instead of left
/// waiting. Senders put the id before the payload or last of all, so only those places count.
pub fn remains(line: &[u8]) -> Option<Remains> {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        let id = r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#;
        let pattern = format!(r#"(?s-u)^[^{{]*\{{?[^{{\[]*?{id}|{id}\s*(?:,\s*"\w+"\s*:\s*"[^"]*"\s*)*\}}\s*$"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let ends = ends(line);
    let found = ID.captures(&ends)?;
    let id = Json::parse(str::from_utf8(found.get(1).or(found.get(2))?.as_bytes()).ok()?).ok()?;
    let has = |key: &str| memchr::memmem::find(&ends, key.as_bytes()).is_some();
    let is_request = has(r#""method""#) && !has(r#""result""#);
    Some(Remains { id, is_request, is_reply: !is_request && has(r#""jsonrpc""#) })
}

/// Writes queued messages to `sink`, one a line, until the queue closes or the sink fails.
pub async fn write_all(mut queue: mpsc::Receiver<Message>, mut sink: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut text = String::new();
    while let Some(first) = queue.recv().await {
        let mut next = Some(first);
        while let Some(message) = next {
            message.write(&mut text);
            text.push('\n');
            next = if text.len() < READ_BYTES { queue.try_recv().ok() } else { None };
        }
        sink.write_all(text.as_bytes()).await?;
        sink.flush().await?;
        text.clear();
        text.shrink_to(KEPT_BUFFER_BYTES);
    }
    Ok(())
}
