//! A bare MCP host of either era, over stdio or HTTP. Payloads are anything that displays as JSON, so a
//! test can send exact bytes as easily as a `json!` value.

use std::{
    fmt::Display,
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        mpsc::{self, Receiver},
    },
    thread,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Listening, PATIENCE, Reply, eventually, http::Session};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

enum Link {
    Stdio { child: Child, stderr: NamedTempFile },
    Http(Arc<Session>),
}

pub struct Host {
    link: Link,
    pub era: Era,
    identity: Value,
    capabilities: Value,
    lines: Receiver<Vec<u8>>,
    last_id: u64,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// Messages that have arrived and that nothing has waited for, in order.
    pub unclaimed: Vec<Reply>,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Handshake, Self::Stateless];
}

impl Host {
    /// Launches the command and sends it nothing.
    pub fn launch(command: &mut Command, era: Era) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || stdout.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self::new(Link::Stdio { child, stderr }, era, lines)
    }

    /// A host for this server, which has sent it nothing yet.
    pub fn over_http(server: &Listening, era: Era) -> Self {
        let (sender, lines) = mpsc::channel();
        Self::new(Link::Http(Session::new(server, era, sender)), era, lines)
    }

    fn new(link: Link, era: Era, lines: Receiver<Vec<u8>>) -> Self {
        let identity = json!({"name": "test-host", "version": "1.0.0"});
        Self {
            link,
            era,
            identity,
            capabilities: json!({}),
            lines,
            last_id: 0,
            greeting: Value::Null,
            unclaimed: Vec::new(),
        }
    }

    /// Stateless hosts of one address and name count as one client.
    pub fn named(mut self, name: &str) -> Self {
        self.identity["name"] = name.into();
        self
    }

    /// Launches the command and opens the conversation.
    pub fn open(command: &mut Command, era: Era) -> Self {
        Self::launch(command, era).greet(json!({}))
    }

    /// Opens the conversation as a host with these capabilities.
    pub fn greet(mut self, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": self.identity});
        self.capabilities = capabilities;
        let greeting = match self.era {
            Era::Handshake => self.request("initialize", hello),
            Era::Stateless => self.request("server/discover", "{}"),
        };
        self.greeting = greeting.result().clone();
        if self.era == Era::Handshake {
            self.notify("notifications/initialized", json!({}));
            if let Link::Http(session) = &self.link {
                session.open_news();
            }
        }
        self
    }

    pub fn write_line(&mut self, line: impl AsRef<[u8]>) {
        match &mut self.link {
            Link::Stdio { child, .. } => {
                child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap()
            }
            Link::Http(session) => session.post(line.as_ref()),
        }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request with `meta` as its `_meta`, plus what the era needs there, and gives its id.
    pub fn send(&mut self, method: &str, params: impl Display, mut meta: Value) -> u64 {
        if self.era == Era::Stateless {
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientInfo"] = self.identity.clone();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let mut params = params.to_string();
        if !meta.is_null() {
            let separator = if params == "{}" { "" } else { "," };
            params.insert_str(1, &format!(r#""_meta":{meta}{separator}"#));
        }
        self.last_id += 1;
        self.write_line(format!(r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#, self.last_id));
        self.last_id
    }

    /// The first message that fits, whether it has come already or is yet to.
    #[track_caller]
    pub fn receive(&mut self, fits: impl Fn(&Value) -> bool) -> Reply {
        loop {
            if let Some(at) = self.unclaimed.iter().position(|message| fits(&message.json)) {
                return self.unclaimed.remove(at);
            }
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => self.unclaimed.push(Reply::parse(line)),
                Err(error) => panic!("{error}; unclaimed: {:?}; stderr: {}", self.unclaimed, self.stderr()),
            }
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Reply {
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: impl Display) -> Reply {
        let id = self.send(method, params, Value::Null);
        self.reply(id)
    }

    /// Makes a request, and answers each question that it raises in the way of this host's era.
    #[track_caller]
    pub fn converse(&mut self, method: &str, mut params: Value, mut answer: impl FnMut(&Value) -> Value) -> Reply {
        let mut id = self.send(method, &params, Value::Null);
        loop {
            let message = self
                .receive(|message| message["id"] == id || message["method"].is_string() && !message["id"].is_null());
            let (json, result) = (&message.json, &message.json["result"]);
            if json["method"].is_string() {
                assert_eq!(self.era, Era::Handshake, "a stateless host got a request: {message:?}");
                self.write_line(json!({"jsonrpc": "2.0", "id": json["id"], "result": answer(json)}).to_string());
            } else if result["resultType"] == "input_required" {
                assert_eq!(self.era, Era::Stateless, "a handshake host got {message:?}");
                let questions = result["inputRequests"].as_object().unwrap();
                params["inputResponses"] = questions.iter().map(|(key, question)| (key, answer(question))).collect();
                params["requestState"] = result["requestState"].clone();
                id = self.send(method, &params, Value::Null);
            } else {
                return message;
            }
        }
    }

    /// The params of the first notification with this method.
    #[track_caller]
    pub fn hear(&mut self, method: &str) -> Value {
        self.receive(|message| message["method"] == method).json["params"].take()
    }

    /// Asks for news as this host's era does. `filter` is that of `subscriptions/listen`, and the
    /// result is the id that marks the news, if the era has one.
    #[track_caller]
    pub fn listen(&mut self, filter: Value) -> Value {
        if self.era == Era::Stateless {
            let id = self.send("subscriptions/listen", json!({"notifications": filter}), Value::Null);
            assert_eq!(self.hear("notifications/subscriptions/acknowledged")["notifications"], filter);
            return id.into();
        }
        for uri in filter["resourceSubscriptions"].as_array().into_iter().flatten() {
            self.request("resources/subscribe", json!({"uri": uri})).result();
        }
        Value::Null
    }

    #[track_caller]
    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", "{}").result()["tools"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn tool_names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// Calls a tool that the proxy lists.
    #[track_caller]
    pub fn invoke(&mut self, name: &str, arguments: impl Display) -> Reply {
        self.request("tools/call", format_args!(r#"{{"name":"{name}","arguments":{arguments}}}"#))
    }

    /// The refs that `find_tool` names, best first.
    #[track_caller]
    pub fn find(&mut self, query: &str) -> Vec<String> {
        let reply = self.invoke("find_tool", json!({"query": query})).header();
        let found = ["matches", "more"].into_iter().flat_map(|key| reply[key].as_array().unwrap());
        found.map(|tool| tool["tool_ref"].as_str().unwrap().into()).collect()
    }

    /// Calls a server's tool through `call_tool`, and gives the request's id.
    pub fn begin(&mut self, tool_ref: &str, arguments: impl Display, meta: Value) -> u64 {
        let params =
            format!(r#"{{"name":"call_tool","arguments":{{"tool_ref":"{tool_ref}","arguments":{arguments}}}}}"#);
        self.send("tools/call", params, meta)
    }

    #[track_caller]
    pub fn call(&mut self, tool_ref: &str, arguments: impl Display) -> Reply {
        let id = self.begin(tool_ref, arguments, Value::Null);
        self.reply(id)
    }

    /// Has the server `fix` write `line`, in which `$ID` stands for the call's id.
    #[track_caller]
    pub fn call_answered_by(&mut self, line: &str) -> Reply {
        self.call("fix_verbatim", json!({"line": line}))
    }

    #[track_caller]
    pub fn call_for_result(&mut self, result: impl Display) -> Reply {
        self.call_answered_by(&format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#))
    }

    /// Has the server `fix` generate a text that is big enough to be stored, and gives its ref.
    #[track_caller]
    pub fn store(&mut self, bytes: usize) -> String {
        self.call("fix_text", json!({"bytes": bytes})).result_ref()
    }

    /// Asserts that a call to this fixture server goes there and back.
    #[track_caller]
    pub fn assert_reaches(&mut self, server: &str) {
        let arguments = r#"{"text":"still there?"}"#;
        assert_eq!(self.call(&format!("{server}_echo"), arguments).texts()[0], arguments);
    }

    #[track_caller]
    pub fn server_pid(&mut self, server: &str) -> u32 {
        self.call(&format!("{server}_pid"), "{}").texts()[0].parse().unwrap()
    }

    /// Every page of a stored result, each after the `read_result` arguments that gave it.
    #[track_caller]
    pub fn pages(&mut self, result_ref: &str) -> Vec<(Value, String)> {
        let (mut arguments, mut pages) = (json!({"result_ref": result_ref}), Vec::new());
        loop {
            let reply = self.invoke("read_result", &arguments);
            let header = reply.header();
            assert!(header["done"].is_boolean(), "{reply:?}");
            pages.push((arguments.clone(), reply.texts()[1].to_owned()));
            if header["done"] == true {
                return pages;
            }
            arguments["cursor"] = header["next_cursor"].clone();
        }
    }

    #[track_caller]
    pub fn read_all(&mut self, result_ref: &str) -> String {
        self.pages(result_ref).into_iter().map(|(_, page)| page).collect()
    }

    pub fn pid(&self) -> u32 {
        let Link::Stdio { child, .. } = &self.link else { panic!("a host over HTTP has no process") };
        child.id()
    }

    fn child(&mut self) -> &mut Child {
        let Link::Stdio { child, .. } = &mut self.link else { panic!("a host over HTTP has no process") };
        child
    }

    pub fn stderr(&self) -> String {
        let Link::Stdio { stderr, .. } = &self.link else { return String::new() };
        String::from_utf8_lossy(&fs::read(stderr.path()).unwrap()).into_owned()
    }

    pub fn close_stdin(&mut self) {
        self.child().stdin = None;
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the proxy exits", || self.child().try_wait().unwrap().is_some());
        self.child().wait().unwrap()
    }

    /// Leaves as a polite host does, and expects a clean exit.
    #[track_caller]
    pub fn close(mut self) {
        self.close_stdin();
        assert!(self.wait().success(), "{}", self.stderr());
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Link::Stdio { child, .. } = &mut self.link {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
