//! One HTTP request to a server: its credentials, and what a status that is no success means.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use reqwest::{
    Client, Request, RequestBuilder, Response, StatusCode,
    header::{self, AsHeaderName, HeaderMap, HeaderValue},
};

use crate::{
    config::Remote,
    oauth::{self, Logins},
    state::StateFolder,
    upstream::Failure,
    wire::{Message, RpcError, web},
};

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
/// A server that names a longer wait is asked again after this.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);
const LARGEST_ERROR_BODY: usize = 64 * 1024;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);

pub enum Trouble {
    /// The request was not acted on, and the link is of no more use, for this reason.
    Lost(String),
    /// No connection could be made, so the request was not sent.
    Unreachable(String),
    /// A 4xx that the transport may know better than we do.
    Refused(Refusal),
    Failed(Failure),
}

pub struct Refusal {
    pub status: StatusCode,
    pub error: Option<RpcError>,
    /// Whether the error bears a request's id.
    pub is_addressed: bool,
    pub mentions_session: bool,
}

pub struct Endpoint {
    pub remote: Remote,
    pub client: Client,
    headers: HeaderMap,
    logins: Logins,
    /// The login under which the link was opened.
    login: Option<String>,
    /// Until when the server has asked to be left alone, and with what status.
    hold: Mutex<Option<(Instant, StatusCode)>>,
}

impl Endpoint {
    pub async fn new(remote: &Remote, state: &StateFolder) -> Result<Self, String> {
        let parsed = |(name, value): (&String, &String)| Some((name.parse().ok()?, sensitive(value)?));
        let logins = Logins::of(remote, state);
        Ok(Self {
            client: web::client(remote.url.scheme() == "https").await?,
            headers: remote.headers.iter().filter_map(parsed).collect(),
            login: logins.current_id(),
            logins,
            remote: remote.clone(),
            hold: Mutex::default(),
        })
    }

    /// How much longer the server wants to be left alone.
    pub fn held_for(&self) -> Option<Duration> {
        self.hold.lock().and_then(|(until, _)| until.checked_duration_since(Instant::now()))
    }

    /// Sends a request. Only a 401, which says that it was not acted on, makes it go again, with a renewed token.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Trouble> {
        let hold = *self.hold.lock();
        if let Some((wait, (_, status))) = self.held_for().zip(hold) {
            return Err(rejected(answered(status), Some(wait)));
        }
        let mut request = request.build().map_err(|error| rejected(web::root_cause(error), None))?;
        for (name, value) in &self.headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        let login = self.logins.current();
        if login.as_ref().map(|login| &login.id) != self.login.as_ref() {
            return Err(Trouble::Lost("its login has changed".into()));
        }
        let token = match login {
            Some(login) => self.logins.token(login).await.map_err(unrenewed)?,
            None => None,
        };
        let again = token.as_ref().and_then(|_| request.try_clone());
        let mut response = self.execute(request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some((request, stale)) = again.zip(token)
            && let Some(token) = self.logins.renew(stale).await.map_err(unrenewed)?
        {
            response = self.execute(request, Some(&token)).await?;
        }
        if response.status().is_success() { Ok(response) } else { Err(self.trouble(response).await) }
    }

    async fn execute(&self, mut request: Request, token: Option<&str>) -> Result<Response, Trouble> {
        if let Some(value) = token.and_then(|token| sensitive(&format!("Bearer {token}"))) {
            request.headers_mut().insert(header::AUTHORIZATION, value);
        }
        self.client.execute(request).await.map_err(|error| match error.is_connect() {
            true => Trouble::Unreachable(format!("it cannot be reached: {}", web::root_cause(error))),
            false => Trouble::Failed(Failure::Broken(format!("its connection broke: {}", web::root_cause(error)))),
        })
    }

    async fn trouble(&self, response: Response) -> Trouble {
        let (status, cause) = (response.status(), answered(response.status()));
        let challenges = response.headers().get_all(header::WWW_AUTHENTICATE).iter().flat_map(HeaderValue::to_str);
        let challenge = challenges.collect::<Vec<_>>().join(", ");
        let lacks_scope = status == StatusCode::FORBIDDEN && challenge.contains("insufficient_scope");
        if status == StatusCode::UNAUTHORIZED || lacks_scope {
            if self.remote.has_own_credential() {
                return rejected(format!("{cause}; check the credential in its config"), None);
            }
            self.logins.note_challenge(challenge).await;
            return Trouble::Failed(Failure::LoginRequired);
        }
        if matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            let wait = text(&response, header::RETRY_AFTER).and_then(retry_after);
            let mut hold = self.hold.lock();
            *hold = wait.map(|wait| (Instant::now() + wait, status)).max(*hold);
            // A gateway also answers 503 when the server behind it has taken the request and then failed.
            let may_have_run = status == StatusCode::SERVICE_UNAVAILABLE && wait.is_none();
            return if may_have_run { Trouble::Failed(Failure::Broken(cause)) } else { rejected(cause, wait) };
        }
        if status.is_redirection() {
            let target = text(&response, header::LOCATION).and_then(|target| response.url().join(target).ok());
            let origin = target.map_or("nowhere".into(), |url| url.origin().ascii_serialization());
            return rejected(format!("{cause}, a redirect to {origin} that is not followed; check its url"), None);
        }
        let body = tokio::time::timeout(ERROR_BODY_WAIT, web::body(response, LARGEST_ERROR_BODY)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let mentions_session = {
            const SIGNS: [&str; 7] = [
                "session id",
                "session-id",
                "session not found",
                "invalid session",
                "unknown session",
                "session expired",
                "server not initialized",
            ];
            let text = String::from_utf8_lossy(&body).to_lowercase();
            SIGNS.iter().any(|sign| text.contains(sign)) && !text.contains("-32602")
        };
        let (error, is_addressed) = match Message::from_bytes(body) {
            Ok(Message::Response { id, reply: Err(error) }) => (Some(error), id.decode::<u64>().is_some()),
            _ => (None, false),
        };
        let refusal = Refusal { status, error, is_addressed, mentions_session };
        match status.is_client_error() {
            true => Trouble::Refused(refusal),
            false => Trouble::Failed(Failure::Broken(refusal.cause())),
        }
    }
}

impl Refusal {
    pub fn cause(&self) -> String {
        let detail = self.error.as_ref().map(|error| format!(": {}", crate::log::printable(&error.to_string())));
        answered(self.status) + &detail.unwrap_or_default()
    }

    /// Whether it says that the session which the request named is gone. Many servers say so with a 400.
    pub fn ends_session(&self) -> bool {
        match self.status {
            StatusCode::NOT_FOUND => self.mentions_session || !self.is_addressed,
            StatusCode::BAD_REQUEST => self.mentions_session,
            _ => false,
        }
    }

    /// Whether it may be a tool's own error, which can speak of a session too. Such a request is never sent again.
    pub fn may_have_run(&self) -> bool {
        self.is_addressed && self.status != StatusCode::NOT_FOUND
    }
}

pub fn answered(status: StatusCode) -> String {
    format!("it answered HTTP {status}")
}

pub fn text(response: &Response, name: impl AsHeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The content type, without its parameters.
pub fn media_type(response: &Response) -> String {
    let value = text(response, header::CONTENT_TYPE).unwrap_or("no content type");
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The failure for a success that does not carry what it should.
pub fn not_mcp(response: &Response) -> Trouble {
    let (status, kind) = (response.status(), media_type(response));
    Trouble::Failed(Failure::Unreadable(format!("{} with {kind}, which is not MCP", answered(status))))
}

fn rejected(cause: String, retry_after: Option<Duration>) -> Trouble {
    Trouble::Failed(Failure::Rejected { cause, retry_after })
}

fn unrenewed(error: oauth::Error) -> Trouble {
    rejected(crate::log::printable(&format!("its login cannot be renewed now: {error}")), None)
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value: HeaderValue = text.parse().ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// The header is a count of seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let from_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    Some(value.parse().ok().map(Duration::from_secs).or_else(from_date)?.min(LONGEST_HOLD))
}
