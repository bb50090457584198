//! A bare MCP host of either era, over stdio. Payloads are anything that displays as JSON, so a
//! test can send exact bytes as easily as a `json!` value.

use std::{
    fmt::Display,
    fs,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{PATIENCE, Reply, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

pub struct Host {
    child: Child,
    era: Era,
    lines: Receiver<Vec<u8>>,
    stderr: NamedTempFile,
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
        Self { child, era, lines, stderr, last_id: 0, greeting: Value::Null, unclaimed: Vec::new() }
    }

    /// Launches the command and opens the conversation.
    pub fn open(command: &mut Command, era: Era) -> Self {
        let mut host = Self::launch(command, era);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity()});
        let greeting = match era {
            Era::Handshake => host.request("initialize", hello),
            Era::Stateless => host.request("server/discover", "{}"),
        };
        host.greeting = greeting.result().clone();
        if era == Era::Handshake {
            host.notify("notifications/initialized", json!({}));
        }
        host
    }

    pub fn write_line(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request with `meta` as its `_meta`, plus what the era needs there, and gives its id.
    pub fn send(&mut self, method: &str, params: impl Display, mut meta: Value) -> u64 {
        if self.era == Era::Stateless {
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientInfo"] = identity();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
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
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap()).into_owned()
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the proxy exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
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
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn identity() -> Value {
    json!({"name": "test-host", "version": "1.0.0"})
}
