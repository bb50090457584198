//! Every way in which a call can reach a tool of the server `fix`.

use serde_json::{Value, json};

use super::{Era, Home, Host, Listening, Reply};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Native,
    CallTool,
    AlwaysInclude,
    Http,
    Command,
}

/// A client on one route. It cannot ask the person anything.
pub struct Client<'a> {
    route: Route,
    home: &'a Home,
    host: Option<Host>,
    _proxy: Option<Listening>,
}

impl Route {
    pub const ALL: [Self; 5] = [Self::Native, Self::CallTool, Self::AlwaysInclude, Self::Http, Self::Command];

    /// Writes the config, with what this route needs in it, and connects.
    pub fn open(self, home: &Home, mut settings: Value) -> Client<'_> {
        if self == Self::AlwaysInclude {
            settings["gating"]["always_include"] = json!(["fix_*"]);
        }
        home.configure(settings);
        let proxy = (self == Self::Http).then(|| home.serve(&[]));
        let host = match self {
            Self::Native => Some(home.start_in("native", Era::Handshake)),
            Self::CallTool | Self::AlwaysInclude => Some(home.start()),
            Self::Http => proxy.as_ref().map(|proxy| Host::over_http(proxy, Era::Stateless).greet(json!({}))),
            Self::Command => None,
        };
        Client { route: self, home, host, _proxy: proxy }
    }
}

impl Client<'_> {
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Reply {
        let tool_ref = format!("fix_{tool}");
        match &mut self.host {
            Some(host) if matches!(self.route, Route::Native | Route::AlwaysInclude) => host.invoke(tool, arguments),
            Some(host) => host.call(&tool_ref, arguments),
            None => {
                let run = self.home.run(&["call", "--json", &tool_ref, &arguments.to_string()]);
                let result: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
                assert_eq!(run.code, Some((result["isError"] == true).into()), "{run:?}");
                Reply::parse(json!({"jsonrpc": "2.0", "result": result}).to_string().into())
            }
        }
    }
}
