//! `slimguard login` and `slimguard logout`.

use std::time::Duration;

use url::Url;

use super::{ConfigChoice, Failure, Outcome, output};
use crate::{
    config::{Remote, Target},
    oauth::{self, Callback, Flow, Logins},
    platform,
    state::StateFolder,
};

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Choice {
    /// The server's name in the config
    server: String,
    #[command(flatten)]
    config: ConfigChoice,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Only print the address; open it anywhere, and paste back the one that the browser ends at
    #[arg(long)]
    no_browser: bool,
}

impl Choice {
    fn remote(&self, state: &StateFolder) -> Result<Remote, Failure> {
        let (config, name) = (self.config.load(state)?, &self.server);
        let Some(server) = config.servers.iter().find(|server| server.name == *name) else {
            let names: Vec<&str> = config.servers.iter().map(|server| server.name.as_str()).collect();
            return Err(Failure::Usage(format!("there is no server `{name}`; the config has: {}", names.join(", "))));
        };
        match &server.target {
            Ok(Target::Remote(remote)) if remote.has_own_credential() => {
                Err(Failure::Usage(format!("`{name}` has a credential in the config; remove that to use a login")))
            }
            Ok(Target::Remote(remote)) => Ok(Remote::clone(remote)),
            Ok(Target::Program(_)) => Err(Failure::Usage(format!("`{name}` is a local program, and has no login"))),
            Err(problem) => Err(Failure::Usage(format!("`{name}` cannot be reached: {problem}"))),
        }
    }
}

pub async fn login(Arguments { choice, no_browser }: Arguments, state: StateFolder) -> Outcome {
    let (remote, name) = (choice.remote(&state)?, &choice.server);
    let failed = |error: oauth::Error| Failure::Failed(format!("the login to {name} failed: {error}"));
    let port = remote.oauth.callback_port.unwrap_or(0);
    let callback = Callback::listen(port).await;
    let mut callback = callback.map_err(|error| Failure::Failed(format!("port {port} cannot be opened: {error}")))?;
    let flow = Flow::begin(Logins::of(&remote, &state), &callback.url).await.map_err(failed)?;

    output::say(format_args!("To log in to {name}, open:\n"))?;
    // Masking could break the address.
    output::content(&format!("{}\n", flow.url))?;
    output::say(
        "\nIf the browser is on another machine, it ends at a page that does not load. Paste its address here.",
    )?;
    if !no_browser {
        platform::open_browser(&flow.url);
    }
    let sender = callback.pasted.clone();
    std::thread::spawn(move || {
        let lines = std::io::stdin().lines().map_while(Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| sender.blocking_send(line))
    });
    let redirect = loop {
        let address = tokio::time::timeout(PATIENCE, callback.addresses.recv()).await.ok().flatten();
        let address = address.ok_or_else(|| failed(oauth::Error::Refused("no answer came in 10 minutes".into())))?;
        match Url::parse(address.trim()) {
            Ok(redirect) if flow.is_answered_by(&redirect) => break redirect,
            _ => output::say("That address does not answer this login. Still waiting.")?,
        }
    };
    flow.finish(&redirect).await.map_err(failed)?;
    output::say(format_args!("Logged in to {name}. A running slimguard uses the login at its next call."))
}

pub async fn logout(choice: Choice, state: StateFolder) -> Outcome {
    match Logins::of(&choice.remote(&state)?, &state).forget().await? {
        true => output::say(format_args!("Logged out of {}.", choice.server)),
        false => output::say(format_args!("There was no login to {}.", choice.server)),
    }
}
