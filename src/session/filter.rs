//! Runs a jq filter in a process of its own, which has no environment and ends itself at its limits.

use std::{
    io::{self, BufRead, BufWriter, Write},
    process::Stdio,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    sync::Semaphore,
};

use crate::{
    platform,
    results::{Document, jq},
    wire::Json,
};

/// The hidden command that is that process.
pub const WORKER: &str = "jq-worker";
const TIME: Duration = Duration::from_secs(2);
/// The time to read the result in does not count against the filter, but is bounded too.
const WHOLE_TIME: Duration = Duration::from_secs(30);
const MEMORY_BYTES: usize = 512 << 20;
const OUTPUT_BYTES: u64 = 64 << 20;
/// Reading JSON recurses, and results may nest very deeply. Only the part that is used takes memory.
const STACK_BYTES: usize = 400 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(10);

static RUNNING: Semaphore = Semaphore::const_new(4);

/// The filter's output, or why there is none.
pub async fn run(document: Arc<Document>, filter: &str) -> Result<String, String> {
    let _place = RUNNING.acquire().await;
    let mut command = Command::new(platform::own_program());
    command
        .arg(WORKER)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut worker = command.spawn().map_err(|error| format!("The filter's process cannot start: {error}."))?;
    let (Some(mut input), Some(output)) = (worker.stdin.take(), worker.stdout.take()) else {
        return Err("The filter's process has no pipes.".into());
    };
    let feeding = async move {
        input.write_all(format!("{}\n", Json::of(&(filter, document.structure_at))).as_bytes()).await?;
        input.write_all(document.text.as_bytes()).await
    };
    let (mut bytes, mut output) = (Vec::new(), output.take(OUTPUT_BYTES));
    let _ = tokio::join!(feeding, output.read_to_end(&mut bytes));
    if output.limit() == 0 {
        return Err(format!("The filter was stopped at {} MiB of output.", OUTPUT_BYTES >> 20));
    }
    match worker.wait_with_output().await {
        Ok(ended) if ended.status.success() => Ok(String::from_utf8_lossy_owned(bytes)),
        Ok(ended) if ended.status.code() == Some(1) => Err(String::from_utf8_lossy_owned(ended.stderr)),
        _ => Err("The filter was stopped: it recursed too deeply, or asked for too much memory.".into()),
    }
}

/// The whole of the worker's life.
pub fn work() -> ! {
    static FILTER_BEGAN: OnceLock<Instant> = OnceLock::new();
    platform::forgo_core_dumps();
    let filtering = || {
        let (mut stdin, mut line) = (io::stdin().lock(), String::new());
        let text =
            stdin.read_line(&mut line).and_then(|_| io::read_to_string(stdin)).map_err(|error| error.to_string())?;
        let (filter, structure_at): (String, _) = serde_json::from_str(&line).map_err(|error| error.to_string())?;
        let input = jq::input(&Document::new(text, structure_at))?;
        FILTER_BEGAN.get_or_init(Instant::now);
        let mut output = BufWriter::new(io::stdout().lock());
        // Freeing a big input takes time that the caller would wait for.
        std::mem::forget(input.clone());
        jq::run(&filter, input, &mut output)?;
        output.flush().map_err(|error| error.to_string())
    };
    let (began, thread) =
        (Instant::now(), std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || end(filtering())));
    while thread.as_ref().is_ok_and(|thread| !thread.is_finished()) {
        std::thread::sleep(WATCH_EVERY);
        if FILTER_BEGAN.get().is_some_and(|began| began.elapsed() > TIME) || began.elapsed() > WHOLE_TIME {
            end(Err(format!("The filter was stopped at {} s.", TIME.as_secs())));
        }
        if memory_stats::memory_stats().is_some_and(|memory| memory.physical_mem > MEMORY_BYTES) {
            end(Err(format!("The filter was stopped at {} MiB of memory.", MEMORY_BYTES >> 20)));
        }
    }
    end(Err("The filter failed in a way that jq cannot explain.".into()))
}

fn end(outcome: Result<(), String>) -> ! {
    let _ = io::stderr().write_all(outcome.as_ref().err().map_or("", String::as_str).as_bytes());
    std::process::exit(outcome.is_err().into())
}
