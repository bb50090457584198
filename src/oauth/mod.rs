//! Logins to remote servers. rmcp speaks OAuth; this module keeps the tokens, and `flow.rs` gets them.

mod callback;
mod flow;
mod logins;

pub use callback::Callback;
pub use flow::Flow;
pub use logins::{Login, Logins};
use rmcp::transport::auth::{AuthError, AuthorizationManager};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Protocol(Box<AuthError>),
    #[error("the state folder cannot keep it: {0}")]
    State(#[from] std::io::Error),
    #[error("{0}")]
    Refused(String),
}

impl From<AuthError> for Error {
    fn from(error: AuthError) -> Self {
        Self::Protocol(Box::new(error))
    }
}

/// Building one reads the trust store, which must not hold up the runtime's thread.
async fn manager(resource: String) -> Result<AuthorizationManager, Error> {
    let runtime = tokio::runtime::Handle::current();
    let build = move || {
        crate::wire::web::prepare_tls();
        Ok(runtime.block_on(AuthorizationManager::new(resource))?)
    };
    crate::work::blocking(build).await
}

/// What a person types to log in to this server.
pub fn login_command(server: &str) -> String {
    shell_words::join(["slimguard", "login", server])
}
