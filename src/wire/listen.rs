//! Accepting HTTP connections, with bounds on their number and on how slow their headers may be.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use hyper::{
    Request, Response,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Semaphore};

/// This also ends a connection that is kept open and not used.
const HEADERS_WAIT: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 128 * 1024;
/// After a failed accept, which mostly means that no descriptors are left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Serves until it is dropped.
pub async fn serve<H, F, B>(listener: TcpListener, most_connections: usize, handle: H)
where
    H: Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + 'static,
    F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
    B: Body<Data = bytes::Bytes, Error = Infallible> + Send + 'static,
{
    let places = Arc::new(Semaphore::new(most_connections));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let handle = handle.clone();
        tokio::spawn(async move {
            let _place = place;
            let _ = (http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADERS_WAIT)
                .max_buf_size(BUFFER_BYTES))
            .serve_connection(TokioIo::new(stream), service_fn(move |request| handle(request, peer)))
            .await;
        });
    }
}
