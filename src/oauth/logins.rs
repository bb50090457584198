//! The stored login of one URL. It is read for every request, so all processes see a new one at once.

use std::{
    fs::File,
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use oauth2::TokenResponse;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};

use super::Error;
use crate::{config::Remote, digest, secrets, state::StateFolder, work};

/// A token is renewed this long before it expires, or halfway through a life that is shorter than twice this.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Login {
    /// Stays the same while the tokens rotate.
    pub id: String,
    pub(super) credentials: StoredCredentials,
    /// One that registration gave. A configured secret stays in the config.
    pub(super) client_secret: Option<String>,
    pub(super) redirect_uri: String,
    /// What the tokens are for, as the server names itself.
    pub(super) resource: String,
    pub(super) metadata: AuthorizationMetadata,
}

#[derive(Clone)]
pub struct Logins {
    pub(super) remote: Arc<Remote>,
    state: StateFolder,
    key: String,
    /// Lets one task of this process wait for the file lock, so that a burst of calls takes one thread.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Login {
    fn access_token(&self) -> Option<String> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret().clone())
    }

    fn time_left(&self) -> Option<(Duration, Duration)> {
        let life = self.credentials.token_response.as_ref()?.expires_in()?;
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
        let age = now.saturating_sub(Duration::from_secs(self.credentials.token_received_at?));
        Some((life.saturating_sub(age), life))
    }

    fn can_be_renewed(&self) -> bool {
        self.credentials.token_response.as_ref().is_some_and(|tokens| tokens.refresh_token().is_some())
    }

    fn remember_secrets(&self) {
        let tokens = self.credentials.token_response.as_ref();
        let refresh = tokens.and_then(|tokens| Some(tokens.refresh_token()?.secret()));
        let access = tokens.map(|tokens| tokens.access_token().secret());
        [access, refresh, self.client_secret.as_ref()].into_iter().flatten().for_each(|text| secrets::remember(text));
    }
}

impl Logins {
    pub fn of(remote: &Remote, state: &StateFolder) -> Self {
        let key = digest::short(remote.url.as_str(), 32);
        Self { remote: Arc::new(remote.clone()), state: state.clone(), key, turn: Arc::default() }
    }

    /// A file that cannot be read is no login, and the next `login` replaces it.
    pub fn current(&self) -> Option<Login> {
        if self.remote.has_own_credential() {
            return None;
        }
        self.state.read(&self.file()).ok()?.inspect(Login::remember_secrets)
    }

    pub fn current_id(&self) -> Option<String> {
        Some(self.current()?.id)
    }

    /// The token to send, renewed if it is about to expire.
    pub async fn token(&self, login: Login) -> Result<Option<String>, Error> {
        let Some(token) = login.access_token() else { return Ok(None) };
        match login.time_left() {
            Some((left, life)) if left <= MARGIN.min(life / 2) && login.can_be_renewed() => {
                match self.renew(token.clone()).await {
                    Err(error) if left.is_zero() => Err(error),
                    renewed => Ok(renewed.ok().flatten().or(Some(token))),
                }
            }
            _ => Ok(Some(token)),
        }
    }

    /// A token other than `stale`; `None` if that takes a new login.
    pub async fn renew(&self, stale: String) -> Result<Option<String>, Error> {
        let this = self.clone();
        // A refresh token may work only once, so its successor is saved even if the call is cancelled.
        let renewal = work::spawn_lasting(async move { this.renew_alone(&stale).await });
        renewal.await.map_err(io::Error::other)?
    }

    async fn renew_alone(&self, stale: &str) -> Result<Option<String>, Error> {
        let _turn = self.turn.lock().await;
        let _lock = self.lock().await?;
        let Some(mut login) = self.current() else { return Ok(None) };
        if login.access_token().as_deref() != Some(stale) {
            return Ok(login.access_token());
        }
        if !login.can_be_renewed() {
            return Ok(None);
        }
        let (mut manager, store) = (super::manager(login.resource.clone()).await?, InMemoryCredentialStore::new());
        store.save(login.credentials.clone()).await?;
        manager.set_credential_store(store.clone());
        if url::Url::parse(&login.resource).is_ok_and(|url| url.as_str() != login.resource) {
            // rmcp would add a slash to a bare origin, unless it has read the server's own spelling.
            let _ = manager.resolve_metadata().await;
        }
        manager.set_metadata(login.metadata.clone());
        let mut client = OAuthClientConfig::new(&login.credentials.client_id, &login.redirect_uri);
        client.client_secret = login.client_secret.clone().or_else(|| self.remote.oauth.client_secret.clone());
        manager.configure_client(client)?;
        match manager.refresh_token().await {
            Ok(_) => login.credentials = store.load().await?.unwrap_or(login.credentials),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                login.credentials.token_response = None;
            }
            // A registration that the server has dropped is as final as a refused token.
            Err(AuthError::TokenRefreshFailed(cause)) if cause.contains("invalid_client") => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        let token = login.access_token();
        self.write(login).await?;
        Ok(token)
    }

    pub(super) async fn save(&self, login: Login) -> io::Result<()> {
        let _lock = self.lock().await?;
        self.write(login).await?;
        self.remove(&self.challenge_file()).map(drop)
    }

    /// Deletes the login, and says whether there was one.
    pub async fn forget(&self) -> io::Result<bool> {
        let _lock = self.lock().await?;
        self.remove(&self.challenge_file())?;
        self.remove(&self.file())
    }

    /// Keeps what the server has asked for, which may be more scopes, for the next `login`.
    pub async fn note_challenge(&self, challenge: String) {
        if !challenge.is_empty() && self.challenge().as_ref() != Some(&challenge) {
            let this = self.clone();
            // Without the file, `login` asks the server itself.
            let _ = work::blocking(move || this.state.write(&this.challenge_file(), &challenge)).await;
        }
    }

    pub(super) fn challenge(&self) -> Option<String> {
        self.state.read(&self.challenge_file()).ok()?
    }

    async fn write(&self, login: Login) -> io::Result<()> {
        login.remember_secrets();
        let this = self.clone();
        work::blocking(move || this.state.write(&this.file(), &login)).await
    }

    async fn lock(&self) -> io::Result<File> {
        let this = self.clone();
        work::blocking(move || this.state.lock(&format!("login-{}", this.key))).await
    }

    fn remove(&self, name: &str) -> io::Result<bool> {
        match std::fs::remove_file(self.state.path(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn file(&self) -> String {
        format!("logins/{}.json", self.key)
    }

    fn challenge_file(&self) -> String {
        format!("logins/{}.challenge.json", self.key)
    }
}
