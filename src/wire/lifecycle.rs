//! Opening a conversation, on either side. rmcp does the negotiating and the version checks, over
//! transports of ours. Messages with a payload never enter it, since its typed model drops unknown
//! fields and rounds big integers.

use std::convert::Infallible;

use rmcp::{
    RoleClient, RoleServer, ServerHandler,
    model::{ClientConfig, ClientJsonRpcMessage, Implementation, ProtocolVersion, ServerConfig, ServerJsonRpcMessage},
    service::{ClientLifecycleMode, serve_client_with_lifecycle, serve_directly},
    transport::{OneshotTransport, Transport},
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    Json, Message, Object, Reply, RpcError, code,
    revision::{Client, Era},
};

/// Our own name and version.
pub fn identity() -> Implementation {
    Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
}

struct Greeter(ServerConfig);

impl ServerHandler for Greeter {
    fn get_info(&self) -> ServerConfig {
        self.0.clone()
    }
}

/// Answers `initialize`, `server/discover` or `ping`, and words the error for a request whose
/// method or protocol version is not one of ours.
pub async fn answer(method: &str, params: Object, capabilities: Value, instructions: String) -> Reply {
    let invalid =
        |error| RpcError::new(code::INVALID_PARAMS, format_args!("The params of {method} are not valid: {error}."));
    let request = Message::Request { id: Json::of(&0), method: method.into(), params };
    let request = serde_json::from_str(&request.to_string()).map_err(invalid)?;
    let greeting = ServerConfig::new(serde_json::from_value(capabilities).map_err(invalid)?)
        .with_server_info(identity())
        .with_instructions(instructions);
    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(request);
    let _service = serve_directly(Greeter(greeting), transport, None);
    match replies.recv().await.map(|reply| Message::from_json(&Json::of(&reply))) {
        Some(Ok(Message::Response { reply, .. })) => reply,
        _ => Err(RpcError::new(code::INTERNAL_ERROR, format_args!("{method} went unanswered."))),
    }
}

/// What a server says of itself when a conversation opens.
#[derive(Debug)]
pub struct Greeting {
    pub version: ProtocolVersion,
    pub capabilities: Json,
    pub instructions: Option<String>,
}

/// Opens a conversation with a server in one era, on behalf of `client`. `deliver` sends a
/// message and, for a request, gives its reply.
pub async fn greet<F>(era: Era, client: &Client, deliver: impl Fn(Message) -> F) -> Result<Greeting, String>
where
    F: Future<Output = Option<Reply>>,
{
    let capabilities = client.relayed_capabilities().decode().unwrap_or_default();
    let same_era = client.era() == Era::Handshake;
    let version = if same_era { client.version.clone() } else { ProtocolVersion::LATEST_WITH_INITIALIZE };
    let config = ClientConfig::new(capabilities, identity()).with_protocol_version(version);
    let mode = match era {
        Era::Handshake => ClientLifecycleMode::Initialize,
        Era::Stateless => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
    };
    let ((to_server, mut outgoing), (to_client, incoming)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let mut opening = std::pin::pin!(serve_client_with_lifecycle(config, Channels { to_server, incoming }, mode));
    let carry = async |message: ClientJsonRpcMessage| -> Result<(), String> {
        let message = Message::from_json(&Json::of(&message)).map_err(|malformed| malformed.error.to_string())?;
        let id = if let Message::Request { id, .. } = &message { Some(id.clone()) } else { None };
        if let Some((reply, id)) = deliver(message).await.zip(id) {
            let response = serde_json::from_str(&Message::Response { id, reply }.to_string());
            let _ = to_client.send(response.map_err(|error| format!("its greeting cannot be read: {error}"))?);
        }
        Ok(())
    };
    let service = loop {
        tokio::select! {
            opened = &mut opening => break opened.map_err(|error| error.to_string())?,
            Some(message) = outgoing.recv() => carry(message).await?,
        }
    };
    while let Ok(message) = outgoing.try_recv() {
        carry(message).await?;
    }
    let server = service.peer_info().ok_or("it did not introduce itself")?;
    Ok(Greeting {
        version: server.protocol_version.clone(),
        capabilities: Json::of(&server.capabilities),
        instructions: server.instructions.clone(),
    })
}

/// Unbounded, but rmcp waits for each reply before it sends more.
struct Channels {
    to_server: mpsc::UnboundedSender<ClientJsonRpcMessage>,
    incoming: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
}

impl Transport<RoleClient> for Channels {
    type Error = Infallible;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let _ = self.to_server.send(message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
