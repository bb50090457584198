//! Keeps heavy work off the one thread that carries every call.

use std::{panic::resume_unwind, sync::LazyLock, time::Duration};

use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

/// Work on fewer bytes than this ends sooner than a hop to another thread and back.
pub const HEAVY: usize = 256 * 1024;
/// After a job of this size, freed memory goes back to the system rather than waiting for reuse.
const HUGE_BYTES: usize = 8 * 1024 * 1024;
/// Hosts kill a server that takes two seconds to exit.
const EXIT_WAIT: Duration = Duration::from_secs(1);

static LASTING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Spawns a task that the process waits a moment for before it exits.
pub fn spawn_lasting<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    LASTING.spawn(task)
}

/// The wait that [`spawn_lasting`] promises.
pub async fn finish() {
    LASTING.close();
    let _ = tokio::time::timeout(EXIT_WAIT, LASTING.wait()).await;
}

/// Runs `job` on a blocking thread. Its panic becomes the caller's.
pub async fn blocking<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(job).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}

/// Runs a job that reads `bytes` bytes: in place if they are few, else on a blocking thread.
pub async fn sized<T: Send + 'static>(bytes: usize, job: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes < HEAVY {
        return job();
    }
    if bytes >= HUGE_BYTES {
        release_memory_soon();
    }
    blocking(job).await
}

/// The allocator returns memory only while it is being used, which an idle proxy never does.
pub fn release_memory_soon() {
    tokio::spawn(async {
        for seconds in [1, 4] {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            mimalloc::collect(true);
        }
    });
}
