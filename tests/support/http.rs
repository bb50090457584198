//! Programs that serve HTTP on loopback, and a bare HTTP/1.1 client for them.

use std::{
    collections::HashMap,
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    process::{Child, Command},
    sync::{Arc, mpsc::Sender},
    thread,
};

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Era, PATIENCE, eventually};

/// A proxy or a fixture server that has printed its URL. It is killed when this is dropped.
pub struct Listening {
    child: Child,
    pub url: String,
    /// The bearer token that hosts send.
    pub token: Option<String>,
}

pub struct Response {
    pub status: u16,
    pub headers: HashMap<String, String>,
    connection: BufReader<TcpStream>,
}

/// One host's end of streamable HTTP.
pub struct Session {
    url: String,
    era: Era,
    headers: Mutex<Vec<(String, String)>>,
    idle: Mutex<Vec<TcpStream>>,
    /// The connection of each open request, by id.
    open: Mutex<HashMap<String, TcpStream>>,
    inbox: Sender<Vec<u8>>,
}

impl Listening {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let file = output.reopen().unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let mut this = Self { child, url: String::new(), token: None };
        eventually("it prints its URL", || {
            let text = fs::read_to_string(output.path()).unwrap();
            assert!(this.child.try_wait().unwrap().is_none(), "it exited: {text}");
            let is_url = |word: &&str| word.starts_with("http://127.0.0.1:") && text.ends_with('\n');
            this.url = text.split_whitespace().find(is_url).unwrap_or_default().into();
            !this.url.is_empty()
        });
        this
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn connect(&self) -> TcpStream {
        connect(&self.url)
    }

    /// One POST with the usual headers and no token. `headers` replace those of the same name.
    pub fn post(&self, headers: &[(&str, &str)], body: &str) -> Response {
        let headers: Vec<_> = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let mut connection = self.connect();
        // A server may refuse a request before it has all arrived.
        let _ = connection.write_all(&encode("POST", &self.url, &headers, body.as_bytes()));
        Response::read(connection).unwrap()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The authority, and the path without its slash.
fn split(url: &str) -> (&str, &str) {
    url.trim_start_matches("http://").split_once('/').unwrap()
}

fn connect(url: &str) -> TcpStream {
    let connection = TcpStream::connect(split(url).0).unwrap();
    connection.set_nodelay(true).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection
}

fn encode(verb: &str, url: &str, headers: &[(String, String)], body: &[u8]) -> Vec<u8> {
    let ((authority, path), length) = (split(url), body.len().to_string());
    let mut all = HashMap::from([
        ("host", authority),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
        ("content-length", &length),
    ]);
    all.extend(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let lines: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    [format!("{verb} /{path} HTTP/1.1\r\n{lines}\r\n").as_bytes(), body].concat()
}

impl Response {
    pub fn read(connection: TcpStream) -> io::Result<Self> {
        let mut connection = BufReader::new(connection);
        let mut head = (&mut connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let status = head.next().ok_or(io::ErrorKind::UnexpectedEof)?[9..12].parse().unwrap();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        Ok(Self { status, headers: head.filter_map(header).collect(), connection })
    }

    /// Hands over each message of the body as it arrives, and gives back the connection.
    fn drain(mut self, mut deliver: impl FnMut(&[u8])) -> io::Result<TcpStream> {
        let is_stream = self.headers.get("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        let is_chunked = self.headers.contains_key("transfer-encoding");
        let mut body = Vec::new();
        loop {
            let length = self.next_length(is_chunked)?;
            (&mut self.connection).take(length).read_to_end(&mut body)?;
            while is_stream && let Some(end) = memchr::memchr(b'\n', &body) {
                let line: Vec<u8> = body.drain(..=end).collect();
                let data = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii);
                data.into_iter().filter(|data| !data.is_empty()).for_each(&mut deliver);
            }
            if is_chunked {
                self.connection.read_exact(&mut [0; 2])?;
            }
            if !is_chunked || length == 0 {
                break;
            }
        }
        if !body.is_empty() {
            deliver(&body);
        }
        Ok(self.connection.into_inner())
    }

    fn next_length(&mut self, is_chunked: bool) -> io::Result<u64> {
        if !is_chunked {
            return Ok(self.headers.get("content-length").map_or(0, |length| length.parse().unwrap()));
        }
        let mut line = String::new();
        self.connection.read_line(&mut line)?;
        u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)
    }
}

impl Session {
    pub fn new(server: &Listening, era: Era, inbox: Sender<Vec<u8>>) -> Arc<Self> {
        let version = if era == Era::Stateless { "2026-07-28" } else { "2025-11-25" };
        let mut headers = vec![("mcp-protocol-version".into(), version.into())];
        headers.extend(server.token.iter().map(|token| ("authorization".into(), format!("Bearer {token}"))));
        let (idle, open) = Default::default();
        Arc::new(Self { url: server.url.clone(), era, headers: headers.into(), idle, open, inbox })
    }

    /// Sends one message. What comes back for a request goes to the inbox, from a thread of its own.
    pub fn post(self: &Arc<Self>, body: &[u8]) {
        let message: Value = serde_json::from_slice(body).unwrap();
        let params = &message["params"];
        if self.era == Era::Stateless && message["method"] == "notifications/cancelled" {
            return self.open.lock()[&params["requestId"].to_string()].shutdown(Shutdown::Both).unwrap();
        }
        let mut headers = self.headers.lock().clone();
        if self.era == Era::Stateless {
            let name = params["name"].as_str().or(params["uri"].as_str());
            headers.extend(message["method"].as_str().map(|method| ("mcp-method".into(), method.into())));
            headers.extend(name.map(|name| ("mcp-name".into(), name.into())));
        }
        let mut connection = self.idle.lock().pop().unwrap_or_else(|| connect(&self.url));
        connection.write_all(&encode("POST", &self.url, &headers, body)).unwrap();
        if message["method"].is_null() || message["id"].is_null() {
            return assert_eq!(Response::read(connection).unwrap().status, 202, "{message}");
        }
        let (session, id) = (self.clone(), message["id"].to_string());
        self.open.lock().insert(id.clone(), connection.try_clone().unwrap());
        thread::spawn(move || {
            let _ = Response::read(connection).and_then(|response| session.collect(response));
            session.open.lock().remove(&id);
        });
    }

    /// Opens the stream on which a handshake host hears what belongs to none of its requests.
    pub fn open_news(self: &Arc<Self>) {
        let mut connection = connect(&self.url);
        connection.write_all(&encode("GET", &self.url, &self.headers.lock(), b"")).unwrap();
        let (session, response) = (self.clone(), Response::read(connection).unwrap());
        assert_eq!(response.status, 200);
        thread::spawn(move || session.collect(response));
    }

    fn collect(&self, response: Response) -> io::Result<()> {
        if let Some(id) = response.headers.get("mcp-session-id") {
            self.headers.lock().push(("mcp-session-id".into(), id.clone()));
        }
        let connection = response.drain(|message| drop(self.inbox.send(message.to_vec())))?;
        self.idle.lock().push(connection);
        Ok(())
    }
}
