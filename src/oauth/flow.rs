//! One login, from discovery to saved tokens. The person's part lies between [`Flow::begin`] and [`Flow::finish`].

use rmcp::transport::auth::{
    AuthorizationCallback, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig,
};
use url::Url;

use super::{Error, Login, Logins};
use crate::digest;

pub struct Flow {
    /// The page on which the person consents.
    pub url: Url,
    logins: Logins,
    manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    client: OAuthClientConfig,
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl Flow {
    pub async fn begin(logins: Logins, redirect_uri: &str) -> Result<Self, Error> {
        let mut resource = logins.remote.url.clone();
        resource.set_fragment(None);
        let mut manager = super::manager(resource.into()).await?;
        let metadata = match manager.resolve_metadata_from_challenge(logins.challenge().as_deref()).await {
            Ok(found) => found.metadata,
            // The server may have changed since it sent that challenge.
            Err(_) if logins.challenge().is_some() => manager.resolve_metadata().await?.metadata,
            Err(error) => return Err(error.into()),
        };
        manager.set_metadata(metadata.clone());
        let scopes = scopes(&logins, &manager, &metadata).await;
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let configured = &logins.remote.oauth;
        let takes_documents = metadata.additional_fields.get("client_id_metadata_document_supported");
        let document = configured.client_metadata_url.as_ref().filter(|_| takes_documents == Some(&true.into()));
        let client = match configured.client_id.as_ref().or(document) {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect_uri);
                client.client_secret.clone_from(&configured.client_secret);
                manager.configure_client(client.clone())?;
                client
            }
            None if metadata.registration_endpoint.is_none() => {
                let advice = "register one with the provider, and put it in the server's `oauth.client_id`";
                return Err(Error::Refused(format!("its authorization server does not register clients; {advice}")));
            }
            None => manager.register_client(env!("CARGO_PKG_NAME"), redirect_uri, &scopes).await?,
        };
        // The system's opener would run whatever handles another scheme.
        let url = Url::parse(&manager.get_authorization_url(&scopes).await?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "https" | "http"));
        let url = url.ok_or_else(|| Error::Refused("its authorization page is not a web address".into()))?;
        Ok(Self { url, logins, manager, metadata, client })
    }

    /// Whether `redirect` answers this login and no other.
    pub fn is_answered_by(&self, redirect: &Url) -> bool {
        parameter(redirect, "state") == parameter(&self.url, "state")
    }

    pub async fn finish(mut self, redirect: &Url) -> Result<(), Error> {
        if let Some(error) = parameter(redirect, "error") {
            let detail = parameter(redirect, "error_description").map(|detail| format!(": {detail}"));
            return Err(Error::Refused(format!("it was refused with {error}{}", detail.unwrap_or_default())));
        }
        let store = InMemoryCredentialStore::new();
        self.manager.set_credential_store(store.clone());
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(redirect.as_str())?;
        self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref()).await?;
        let remote = &self.logins.remote;
        let login = Login {
            id: digest::unguessable::<8>(),
            credentials: store.load().await?.ok_or_else(|| Error::Refused("no token was issued".into()))?,
            client_secret: self.client.client_secret.filter(|_| remote.oauth.client_id.is_none()),
            redirect_uri: self.client.redirect_uri,
            resource: parameter(&self.url, "resource").unwrap_or_else(|| remote.url.to_string()),
            metadata: self.metadata,
        };
        Ok(self.logins.save(login).await?)
    }
}

/// The configured scopes, else those that the server asks for. After a challenge for more, what was granted is kept.
async fn scopes(logins: &Logins, manager: &AuthorizationManager, metadata: &AuthorizationMetadata) -> Vec<String> {
    let is_step_up = logins.challenge().is_some_and(|challenge| challenge.contains("insufficient_scope"));
    let mut scopes = logins.remote.oauth.scopes.clone();
    if scopes.is_empty() || is_step_up {
        scopes.extend(manager.select_initial_scopes(&[]).await);
    }
    let earlier = logins.current().filter(|login| is_step_up && login.metadata.issuer == metadata.issuer);
    scopes.extend(earlier.into_iter().flat_map(|login| login.credentials.granted_scopes));
    scopes.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
