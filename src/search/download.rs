//! Fetching a model from Hugging Face. A file gets its name only when it is whole and its hash is
//! right, so a download is safe to interrupt, and to run twice at once.

use std::{io::Write, path::Path, time::Duration};

use reqwest::{Client, Response, StatusCode, Url, header::LOCATION};
use tokio::time::timeout;

use super::model::{self, ModelFiles, Source};
use crate::{platform, wire::web, work};

const MOST_REDIRECTS: usize = 5;
const SILENCE: Duration = Duration::from_secs(60);

/// Fetches whatever is missing or damaged, or with `again` everything. `progress` gets a file's bytes so far, and in all.
pub async fn fetch(files: &ModelFiles, again: bool, progress: impl Fn(u64, Option<u64>)) -> Result<(), String> {
    let is_whole = |source: &Source| match source.sha256 {
        Some(expected) => model::sha256(&source.local).is_ok_and(|hash| hash == expected),
        None => !again && files.are_present(),
    };
    let wanted: Vec<Source> = files.sources().into_iter().filter(|source| !is_whole(source)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    if std::env::var("HF_HUB_OFFLINE").is_ok_and(|flag| matches!(&*flag.to_lowercase(), "1" | "true" | "yes" | "on")) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let hub = std::env::var("HF_ENDPOINT")
        .ok()
        .filter(|hub| !hub.is_empty())
        .unwrap_or_else(|| "https://huggingface.co".into());
    let client = web::client(hub.starts_with("https")).await?;
    for source in wanted {
        let url = format!("{}/{}", hub.trim_end_matches('/'), source.url_path)
            .parse()
            .map_err(|_| "HF_ENDPOINT is not a URL")?;
        let (response, announced) = get(&client, url).await?;
        match response.status() {
            StatusCode::OK => {
                save(response, &source.local, source.sha256.map(String::from).or(announced), &progress).await?
            }
            _ if source.is_optional => {}
            status => {
                return Err(format!(
                    "the hub answered {status} for {}; the model needs an ONNX export",
                    source.url_path
                ));
            }
        }
    }
    Ok(())
}

/// The response, and the hash that the hub gives for a large file. Those are served from other origins; no credential is sent.
async fn get(client: &Client, mut url: Url) -> Result<(Response, Option<String>), String> {
    let mut hash = None;
    for _ in 0..=MOST_REDIRECTS {
        let response = timeout(SILENCE, client.get(url).send()).await.map_err(|_| "the hub is silent")?;
        let response = response.map_err(|error| format!("the hub cannot be reached: {}", web::root_cause(error)))?;
        let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
        hash =
            hash.or(header("x-linked-etag").map(|tag| tag.trim_matches('"').to_owned()).filter(|tag| tag.len() == 64));
        match header(LOCATION.as_str())
            .filter(|_| response.status().is_redirection())
            .and_then(|place| response.url().join(place).ok())
        {
            Some(next) => url = next,
            None => return Ok((response, hash)),
        }
    }
    Err("the hub redirects too often".into())
}

async fn save(
    mut response: Response,
    path: &Path,
    expected: Option<String>,
    progress: impl Fn(u64, Option<u64>),
) -> Result<(), String> {
    let unwritable = |error: std::io::Error| format!("{} cannot be written: {error}", path.display());
    let (folder, partial) = (path.parent().unwrap_or(path), path.with_extension("partial"));
    platform::create_private_folder(folder).map_err(unwritable)?;
    // One partial file under a lock, so that interrupted downloads do not pile up.
    let lock = platform::private_file().open(folder.join(".lock")).map_err(unwritable)?;
    let _lock = work::blocking(move || lock.lock().map(|()| lock)).await.map_err(unwritable)?;
    let mut file = platform::private_file().truncate(true).open(&partial).map_err(unwritable)?;
    let (total, mut done) = (response.content_length(), 0);
    while let Some(chunk) = (timeout(SILENCE, response.chunk()).await.map_err(|_| "the download stalled")?)
        .map_err(|error| format!("the download was cut short: {}", web::root_cause(error)))?
    {
        file.write_all(&chunk).map_err(unwritable)?;
        done += chunk.len() as u64;
        progress(done, total);
    }
    if expected.is_some_and(|expected| !model::sha256(&partial).is_ok_and(|hash| hash == expected)) {
        let _ = std::fs::remove_file(partial);
        return Err(format!(
            "the hub's {} does not have the right hash",
            path.file_name().unwrap_or_default().display()
        ));
    }
    file.sync_data().and_then(|()| std::fs::rename(partial, path)).map_err(unwritable)
}
