//! What `doctor` looks at: each server, the rules, the store and the model. A finding that is not
//! fine comes with the next step.

use std::{sync::Arc, time::Instant};

use futures_util::future::join_all;
use serde::Serialize;

use crate::{
    catalog::Finder,
    config::Target,
    session::Proxy,
    state::StateFolder,
    store::{self, Database, Shelf},
    upstream::{Audience, Outage, Upstream},
    work,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: String,
    pub health: Health,
    pub summary: String,
    pub details: Vec<String>,
    pub next_step: Option<String>,
}

impl Finding {
    pub fn new(subject: &str, health: Health, summary: impl std::fmt::Display) -> Self {
        Self { subject: subject.into(), health, summary: summary.to_string(), details: Vec::new(), next_step: None }
    }

    #[must_use]
    pub fn then(self, next_step: impl Into<String>) -> Self {
        Self { next_step: Some(next_step.into()), ..self }
    }
}

/// Tries every server side by side. `tell` gets each finding as soon as it is made.
pub async fn run(proxy: &Arc<Proxy>, tell: impl Fn(Finding)) {
    proxy.launch(Audience::default);
    join_all(proxy.view().await.upstreams.iter().map(async |upstream| tell(server(upstream).await))).await;
    let view = proxy.view().await;
    for (tool, cause) in view.catalog.withheld() {
        tell(Finding::new(&tool.tool_ref, Health::Warning, format_args!("withheld: {cause}")));
    }
    view.idle_rules().iter().for_each(|rule| {
        tell(Finding::new("rules", Health::Warning, rule).then("`slimguard validate` lists every tool_ref."))
    });
    let (state, finder) = (proxy.surroundings.state.clone(), proxy.finder.clone());
    tell(work::blocking(move || store(&state)).await);
    tell(work::blocking(move || model(&finder)).await);
}

async fn server(upstream: &Upstream) -> Finding {
    let began = Instant::now();
    let mut finding = match upstream.link().await {
        Ok(_) => {
            let tools = upstream.listing().map_or(0, |listing| listing.tools.len());
            Finding::new(
                upstream.name(),
                Health::Ok,
                format_args!("{tools} tools, ready in {:.1} s", began.elapsed().as_secs_f64()),
            )
        }
        Err(outage) => {
            let failed =
                Finding::new(upstream.name(), Health::Failed, &outage.cause).then(next_step(upstream, &outage));
            Finding { details: outage.stderr.clone(), ..failed }
        }
    };
    if let Ok(Target::Program(program)) = &upstream.server.target {
        let unseen =
            program.withheld.iter().filter(|name| !name.starts_with("SLIMGUARD_") && !program.env.contains_key(*name));
        let unseen = unseen.map(String::as_str).collect::<Vec<_>>().join(", ");
        finding.details.extend((!unseen.is_empty()).then(|| format!("not passed on (see inherit_env): {unseen}")));
    }
    finding
}

fn next_step(upstream: &Upstream, outage: &Outage) -> String {
    match &upstream.server.target {
        _ if outage.needs_login => format!("Run `{}`.", crate::oauth::login_command(upstream.name())),
        Err(_) => "Mend its entry in the config, or its variables.".into(),
        Ok(Target::Remote(_)) => "Check its url and headers, and that this machine can reach it.".into(),
        Ok(Target::Program(program)) => {
            let command = shell_words::join([&program.command].into_iter().chain(&program.args));
            format!(
                "Run `{command}` yourself; it should wait for input. If it is only slow, raise its startup_timeout."
            )
        }
    }
}

fn store(state: &StateFolder) -> Finding {
    let is_writable = state.prepare("probe").and_then(|_| tempfile::tempfile_in(state.root()));
    if let Err(error) = is_writable {
        let cause = format!("{} cannot be written ({error}), so big results pass whole", state.root().display());
        return Finding::new("store", Health::Failed, cause).then("Mend the folder, or set SLIMGUARD_HOME to another.");
    }
    match Shelf::new(state.clone()).read(Database::records) {
        Ok(records) => {
            let size = bytesize::ByteSize(Shelf::file_bytes(state)).display().si();
            Finding::new("store", Health::Ok, format_args!("{} results, {size} on disk", records.len()))
        }
        Err(error @ store::Error::Damaged(_)) => Finding::new("store", Health::Failed, error)
            .then("The next big result sets the file aside and starts a new one."),
        Err(error) => {
            Finding::new("store", Health::Failed, error).then("Until that is mended, big results pass whole.")
        }
    }
}

fn model(finder: &Finder) -> Finding {
    let Some(model) = &finder.model else {
        return Finding::new("search", Health::Ok, "lexical, as index.semantic asks");
    };
    let lexical = |cause: &str| {
        Finding::new("search", Health::Warning, format_args!("lexical only: {cause}")).then("Run `slimguard index`.")
    };
    match model.get() {
        Ok(Some(_)) => {
            Finding::new("search", Health::Ok, format_args!("by words and meaning, with {}", model.files.name))
        }
        Ok(None) => lexical("the model has not been fetched"),
        Err(cause) => lexical(&cause),
    }
}
