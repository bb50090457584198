//! Lines for the person, on stderr. A host that never reads stderr must not stall the proxy, so a
//! thread of its own writes them and drops what does not fit its queue.

use std::{
    fmt::Display,
    io::Write,
    sync::{OnceLock, mpsc},
    time::Duration,
};

use crate::secrets;

const QUEUED_LINES: usize = 1024;
const FLUSH_WAIT: Duration = Duration::from_millis(100);

enum Entry {
    Line(String),
    Flush(mpsc::Sender<()>),
}

static QUIET: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
static QUEUE: OnceLock<mpsc::SyncSender<Entry>> = OnceLock::new();

/// `text` as one line that a terminal shows rather than obeys, with secrets masked.
pub fn printable(text: &str) -> String {
    escape_controls(&secrets::mask(text), &[])
}

/// `text` with its control, invisible and direction-changing characters spelled out, but for those in `keep`.
pub fn escape_controls(text: &str, keep: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) && !keep.contains(&character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The same for JSON, which must still parse.
pub fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in secrets::mask(json).chars() {
        if is_unsafe(character) && character != '\n' {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200b}' | '\u{e0000}'..='\u{e007f}')
}

/// For a command that reports on the servers itself: their stderr and our running notes would only repeat it.
pub fn keep_servers_quiet() {
    QUIET.store(true, std::sync::atomic::Ordering::Relaxed);
}

/// Tells the person something.
pub fn warn(message: impl Display) {
    line(format!("slimguard: {}", printable(&message.to_string())));
}

/// Queues a line that is already safe to show.
pub fn line(text: String) {
    if QUIET.load(std::sync::atomic::Ordering::Relaxed) {
        return;
    }
    let queue = QUEUE.get_or_init(|| {
        let (queue, entries) = mpsc::sync_channel(QUEUED_LINES);
        std::thread::spawn(move || {
            for entry in entries {
                match entry {
                    Entry::Line(text) => drop(std::io::stderr().write_all((text + "\n").as_bytes())),
                    Entry::Flush(done) => drop(done),
                }
            }
        });
        queue
    });
    let _ = queue.try_send(Entry::Line(text));
}

/// Waits briefly for queued lines to be written.
pub fn flush() {
    let (done, written) = mpsc::channel();
    if QUEUE.get().is_some_and(|queue| queue.try_send(Entry::Flush(done)).is_ok()) {
        let _ = written.recv_timeout(FLUSH_WAIT);
    }
}
