//! Every way in which a host and a server can meet through the proxy.

use serde_json::{Value, json};

use super::{Era, Home, Host, Listening, each};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
    Sse,
}

#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    pub host: (Era, Transport),
    pub server: (Era, Transport),
}

/// A host that can answer anything, before a proxy in Compact, before the full fixture server `fix`.
pub struct Scene {
    pub host: Host,
    pub pairing: Pairing,
    listening: Vec<Listening>,
    pub home: Home,
}

pub fn answers_anything() -> Value {
    json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {"listChanged": true}})
}

impl Pairing {
    /// Both eras on both sides, with stdio on at least one of them.
    pub fn all() -> impl Iterator<Item = Self> {
        let ends = |transport| Era::BOTH.map(|era| (era, transport));
        let (local, http) = (ends(Transport::Stdio), ends(Transport::Http));
        let servers = [local.as_slice(), &http, &[(Era::Handshake, Transport::Sse)]].concat();
        let hosts = [local, http].concat().into_iter();
        hosts
            .flat_map(move |host| servers.clone().into_iter().map(move |server| Self { host, server }))
            .filter(|Self { host, server }| host.1 == Transport::Stdio || server.1 == Transport::Stdio)
    }

    pub fn stage(self, capabilities: Value) -> Scene {
        let (home, mut listening) = (Home::empty(), Vec::new());
        let flags = ["--full", "--era", if self.server.0 == Era::Handshake { "handshake" } else { "stateless" }];
        let entry = match self.server.1 {
            Transport::Stdio => home.server("fix", &flags),
            transport => {
                let kind = if transport == Transport::Sse { "sse" } else { "http" };
                let server = listening.push_mut(home.remote("fix", &[&flags[..], &[&format!("--{kind}")]].concat()));
                json!({"url": server.url, "type": kind})
            }
        };
        home.configure(json!({"servers": {"fix": entry}}));
        let host = match self.host.1 {
            Transport::Stdio => Host::launch(&mut home.command(&["start"]), self.host.0),
            _ => Host::over_http(listening.push_mut(home.serve(&[])), self.host.0),
        };
        Scene { host: host.greet(capabilities), pairing: self, listening, home }
    }
}

pub fn in_every_scene(check: impl Fn(&mut Scene) + Sync) {
    each(Pairing::all(), |pairing| check(&mut pairing.stage(answers_anything())));
}
