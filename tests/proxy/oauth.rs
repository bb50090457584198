//! Logins, against a loopback server that is both the MCP server and its authorization server.

use std::{
    collections::HashMap,
    convert::Infallible,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    sync::Arc,
};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, http::request::Parts};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use crate::support::{Era, Home, Run, assert_contains, eventually};

type Form = HashMap<String, String>;

#[derive(Default)]
struct Ledger {
    origin: String,
    /// The parameters of the last visit to the consent page.
    consent: Form,
    /// Only the tokens with the latest serial number work, and a refresh token works once.
    serial: u32,
    access_revoked: bool,
    refresh_revoked: bool,
    token_endpoint_is_down: bool,
    refreshes: u32,
    registrations: u32,
    client_credentials: Option<String>,
    calls: u32,
}

struct Provider {
    ledger: Arc<Mutex<Ledger>>,
    _runtime: tokio::sync::oneshot::Sender<()>,
}

#[derive(Clone, Copy, Debug)]
enum Person {
    Browses,
    Pastes,
    Declines,
}

fn form(bytes: &[u8]) -> Form {
    form_urlencoded::parse(bytes).into_owned().collect()
}

fn respond(status: u16, body: &Value) -> Response<Full<Bytes>> {
    Response::builder().status(status).header("content-type", "application/json").body(body.to_string().into()).unwrap()
}

impl Ledger {
    fn answer(&mut self, request: &Parts, body: &[u8]) -> Response<Full<Bytes>> {
        let origin = self.origin.clone();
        let authorization = request.headers.get("authorization").map(|value| value.to_str().unwrap().to_owned());
        match request.uri.path() {
            "/resource" => {
                respond(200, &json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
            }
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "code_challenge_methods_supported": ["S256"],
                });
                respond(200, &metadata)
            }
            "/register" => {
                self.registrations += 1;
                respond(201, &json!({"client_id": "registered", "redirect_uris": []}))
            }
            "/token" => {
                self.client_credentials = authorization;
                self.token(&form(body))
            }
            "/mcp" if self.access_revoked || authorization != Some(format!("Bearer access-token-{}", self.serial)) => {
                self.challenge(401, r#"scope="read""#)
            }
            "/mcp" if request.method == "POST" => self.mcp(&serde_json::from_slice(body).unwrap()),
            _ => respond(404, &json!({})),
        }
    }

    fn challenge(&self, status: u16, detail: &str) -> Response<Full<Bytes>> {
        let challenge = format!(r#"Bearer {detail}, resource_metadata="{}/resource""#, self.origin);
        Response::builder().status(status).header("www-authenticate", challenge).body(Full::default()).unwrap()
    }

    fn token(&mut self, form: &Form) -> Response<Full<Bytes>> {
        if self.token_endpoint_is_down {
            return respond(503, &json!({}));
        }
        let is_valid = if let Some(token) = form.get("refresh_token") {
            self.refreshes += 1;
            !self.refresh_revoked && *token == format!("refresh-token-{}", self.serial)
        } else {
            data_encoding::BASE64URL_NOPAD.encode(&Sha256::digest(&form["code_verifier"]))
                == self.consent["code_challenge"]
        };
        if !is_valid || form["resource"] != format!("{}/mcp", self.origin) {
            return respond(400, &json!({"error": "invalid_grant"}));
        }
        (self.serial, self.access_revoked, self.refresh_revoked) = (self.serial + 1, false, false);
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-token-{}", self.serial));
        respond(
            200,
            &json!({"token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": 3600}),
        )
    }

    fn mcp(&mut self, message: &Value) -> Response<Full<Bytes>> {
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "safe", "version": "1"},
            }),
            "tools/list" => {
                json!({"tools": (["look", "change"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}})))})
            }
            "tools/call" if message["params"]["name"] == "change" && !self.consent["scope"].contains("write") => {
                return self.challenge(403, r#"error="insufficient_scope", scope="write""#);
            }
            "tools/call" => {
                self.calls += 1;
                json!({"content": [{"type": "text", "text": "done"}]})
            }
            _ => return respond(202, &json!({})),
        };
        respond(200, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    }
}

impl Provider {
    /// A provider, and a home in which it is the server `safe`, with these keys.
    fn with_home(mut keys: Value) -> (Self, Home) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        keys["url"] = format!("{origin}/mcp").into();
        let ledger = Arc::new(Mutex::new(Ledger { origin, ..Ledger::default() }));
        let (shared, (stop, stopped)) = (ledger.clone(), tokio::sync::oneshot::channel());
        let handle = move |request: Request<Incoming>, _| {
            let (ledger, (parts, body)) = (shared.clone(), request.into_parts());
            async move {
                let body = body.collect().await.unwrap().to_bytes();
                Ok::<_, Infallible>(ledger.lock().answer(&parts, &body))
            }
        };
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::spawn(slimguard::wire::listen::serve(listener.try_into().unwrap(), 64, handle));
                stopped.await
            })
        });
        (Self { ledger, _runtime: stop }, Home::with(json!({"servers": {"safe": keys}})))
    }

    fn log_in(&self, home: &Home, person: Person) -> Run {
        let mut command = home.command(&["login", "safe", "--no-browser"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let page = lines.find(|line| line.starts_with("http")).expect("it prints the consent page");
        let consent = form(Url::parse(&page).unwrap().query().unwrap().as_bytes());
        let verdict = if matches!(person, Person::Declines) { ("error", "access_denied") } else { ("code", "granted") };
        let back = Url::parse_with_params(&consent["redirect_uri"], [verdict, ("state", &consent["state"])]).unwrap();
        self.ledger.lock().consent = consent;
        let mut browser = TcpStream::connect(back.authority()).unwrap();
        match person {
            Person::Pastes => {
                writeln!(child.stdin.as_ref().unwrap(), "nonsense\n{}\n{back}", back.join("?code=x&state=y").unwrap())
            }
            _ => write!(browser, "GET {}?{} HTTP/1.1\r\nHost: localhost\r\n\r\n", back.path(), back.query().unwrap()),
        }
        .unwrap();
        eventually("the login ends", || child.try_wait().unwrap().is_some());
        let output = child.wait_with_output().unwrap();
        Run { code: output.status.code(), stdout: lines.collect(), stderr: String::from_utf8(output.stderr).unwrap() }
    }
}

#[test]
fn a_running_proxy_follows_login_and_logout() {
    for person in [Person::Browses, Person::Pastes] {
        let (provider, home) = Provider::with_home(json!({}));
        let mut host = home.start();
        assert_eq!(host.call("safe_look", "{}").refusal("login_required")["command"], "slimguard login safe");
        assert_contains(&provider.log_in(&home, person).output(), "Logged in to safe");
        assert_eq!(host.call("safe_look", "{}").texts(), ["done"]);
        let files: Vec<_> = std::fs::read_dir(home.path("state/logins")).unwrap().map(Result::unwrap).collect();
        let modes: Vec<_> = files.iter().map(|file| file.metadata().unwrap().permissions().mode() & 0o777).collect();
        assert_eq!(modes, [0o600]);
        assert_contains(&home.run(&["logout", "safe"]).output(), "Logged out");
        host.call("safe_look", "{}").refusal("login_required");
        assert_eq!(provider.ledger.lock().calls, 1);
        assert!(!host.stderr().contains("access-token"));
    }
}

#[test]
fn tools_appear_after_a_login_without_a_call() {
    let (provider, home) = Provider::with_home(json!({}));
    let mut host = home.start_in("native", Era::Handshake);
    assert!(!host.tool_names().contains(&"look".into()));
    provider.log_in(&home, Person::Browses).output();
    eventually("the tools are listed", || host.tool_names().contains(&"look".into()));
}

#[test]
fn processes_spend_a_refresh_token_once() {
    let (provider, home) = Provider::with_home(json!({}));
    provider.log_in(&home, Person::Browses).output();
    let mut hosts = [(); 3].map(|()| home.start());
    hosts.iter_mut().for_each(|host| assert_eq!(host.call("safe_look", "{}").texts(), ["done"]));
    provider.ledger.lock().access_revoked = true;
    let ids = hosts.each_mut().map(|host| [(); 4].map(|()| host.begin("safe_look", "{}", json!({}))));
    for (host, ids) in hosts.iter_mut().zip(ids) {
        ids.into_iter().for_each(|id| assert_eq!(host.reply(id).texts(), ["done"]));
    }
    let ledger = provider.ledger.lock();
    assert_eq!((ledger.refreshes, ledger.calls), (1, 15));
}

#[test]
fn only_a_refused_refresh_costs_the_login() {
    let (provider, home) = Provider::with_home(json!({}));
    provider.log_in(&home, Person::Browses).output();
    let mut host = home.start();
    assert_eq!(host.call("safe_look", "{}").texts(), ["done"]);
    provider.ledger.lock().access_revoked = true;
    provider.ledger.lock().token_endpoint_is_down = true;
    host.call("safe_look", "{}").refusal("upstream_unavailable");
    provider.ledger.lock().token_endpoint_is_down = false;
    assert_eq!(host.call("safe_look", "{}").texts(), ["done"]);
    provider.ledger.lock().access_revoked = true;
    provider.ledger.lock().refresh_revoked = true;
    for _ in 0..2 {
        host.call("safe_look", "{}").refusal("login_required");
    }
    assert_eq!(provider.ledger.lock().refreshes, 2);
}

#[test]
fn a_second_login_adds_the_scope_that_a_call_lacked() {
    let (provider, home) = Provider::with_home(json!({}));
    provider.log_in(&home, Person::Browses).output();
    let mut host = home.start();
    host.call("safe_change", "{}").refusal("login_required");
    assert_eq!(host.call("safe_look", "{}").texts(), ["done"]);
    provider.log_in(&home, Person::Browses).output();
    assert_eq!(provider.ledger.lock().consent["scope"], "write read");
    assert_eq!(host.call("safe_change", "{}").texts(), ["done"]);
}

#[test]
fn a_configured_client_logs_in_and_refreshes_without_registering() {
    let (provider, home) =
        Provider::with_home(json!({"oauth": {"client_id": "mine", "client_secret": "hushed", "scopes": ["all"]}}));
    provider.log_in(&home, Person::Browses).output();
    provider.ledger.lock().access_revoked = true;
    assert_eq!(home.start().call("safe_look", "{}").texts(), ["done"]);
    let ledger = provider.ledger.lock();
    assert_eq!((ledger.registrations, ledger.refreshes, ledger.consent["scope"].as_str()), (0, 1, "all"));
    assert_eq!(ledger.client_credentials, Some(format!("Basic {}", data_encoding::BASE64.encode(b"mine:hushed"))));
}

#[test]
fn a_login_that_cannot_work_says_why() {
    let (provider, home) = Provider::with_home(json!({}));
    assert_contains(&provider.log_in(&home, Person::Declines).report(1), "access_denied");
    assert_contains(&home.run(&["logout", "safe"]).output(), "no login");
    assert_contains(&home.run(&["login", "sage", "--no-browser"]).report(2), "the config has: safe");
    assert_contains(&Home::new().run(&["login", "fix", "--no-browser"]).report(2), "local program");
}
