//! `slimguard index`.

use std::sync::Arc;

use serde_json::json;

use super::{
    ConfigChoice, Failure, Outcome,
    output::{self, Format},
};
use crate::{
    catalog::{Catalog, Finder},
    search::download,
    session::{Options, Proxy, View},
    state::StateFolder,
    work,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigChoice,
    /// Only show the settings
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let proxy = Proxy::start(arguments.config.load(&state)?, state, Options::default()).await;
    let files = proxy.finder.model.as_ref().map(|model| &model.files);
    let mut report = json!({
        "servers": proxy.setup().config.servers.len(),
        "semantic": files.is_some(),
        "model": files.map(|files| &files.name),
        "model_folder": files.map(|files| files.folder.to_string_lossy()),
    });
    let mut problems = Vec::new();
    if !arguments.dry_run {
        let ((view, outages), fetched) = tokio::join!(proxy.survey(), fetch_model(&proxy.finder));
        proxy.shut_down().await;
        problems.extend(outages.iter().map(|(server, outage)| format!("{server} is down: {}", outage.cause)));
        report["tools"] = view.catalog.tools.len().into();
        problems.extend(
            async {
                fetched?;
                embed(&proxy, &view).await
            }
            .await
            .err(),
        );
    }
    if arguments.format.json {
        report["problems"] = problems.clone().into();
        output::json(&report)?;
    } else {
        let shown = report.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        shown.into_iter().try_for_each(|(key, value)| {
            output::say(format_args!("{key:13} {}", value.as_str().map_or_else(|| value.to_string(), String::from)))
        })?;
    }
    if problems.is_empty() { Ok(()) } else { Err(Failure::Failed(problems.join("\n"))) }
}

/// Fetches the model if search is to use one and it is missing or damaged.
pub async fn fetch_model(finder: &Arc<Finder>) -> Result<(), String> {
    let (Some(model), loading) = (&finder.model, finder.clone()) else { return Ok(()) };
    let is_damaged = model.files.are_present() && work::blocking(move || loading.embedder().is_none()).await;
    let bar = output::progress("Fetching the model {bar:30} {bytes}/{total_bytes}");
    let fetched =
        download::fetch(&model.files, is_damaged, |done, total| output::advance(&bar, done, total.unwrap_or(done)))
            .await;
    bar.finish_and_clear();
    fetched.map_err(|cause| {
        format!("the model was not fetched: {cause}. Search works by words until `slimguard index` succeeds.")
    })
}

/// Makes the vectors of all tools that have none.
pub async fn embed(proxy: &Proxy, view: &View) -> Result<(), String> {
    let (finder, catalog) = (proxy.finder.clone(), view.catalog.clone());
    work::blocking(move || match (make_vectors(&finder, &catalog)?, &finder.model) {
        (false, Some(model)) => {
            Err(format!("{} needs a model.onnx and a tokenizer.json", model.files.folder.display()))
        }
        _ => Ok(()),
    })
    .await
}

/// [`Finder::prepare`], with a progress bar.
pub fn make_vectors(finder: &Finder, catalog: &Arc<Catalog>) -> Result<bool, String> {
    let bar = output::progress("Embedding the tools {bar:30} {pos}/{len}");
    let prepared = finder.prepare(catalog, |done, total| output::advance(&bar, done as u64, total as u64));
    bar.finish_and_clear();
    prepared
}
