//! `GET /metrics`. One process holds the address for all. The others keep trying it, and so one
//! of them takes it over when its holder exits.

use std::{convert::Infallible, io::ErrorKind, net::SocketAddr, sync::Arc, time::Duration};

use http_body_util::Full;
use hyper::{
    Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
};
use tokio::net::TcpListener;

use super::Telemetry;
use crate::{log, wire::listen, work};

const RETRY_BIND: Duration = Duration::from_millis(500);
const CONNECTIONS: usize = 32;

pub async fn serve(telemetry: Arc<Telemetry>, address: SocketAddr) {
    let mut told = false;
    let listener = loop {
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) if error.kind() != ErrorKind::AddrInUse && !std::mem::replace(&mut told, true) => {
                log::warn(format_args!("metrics wait for {address}: {error}"))
            }
            Err(_) => tokio::time::sleep(RETRY_BIND).await,
        }
    };
    listen::serve(listener, CONNECTIONS, move |request, _| answer(telemetry.clone(), request)).await;
}

async fn answer(
    telemetry: Arc<Telemetry>,
    request: Request<Incoming>,
) -> Result<Response<Full<bytes::Bytes>>, Infallible> {
    let (status, body) = match request.uri().path() {
        "/metrics" => match work::blocking(move || telemetry.render()).await {
            Ok(page) => (StatusCode::OK, page),
            // A part of the sum would look like counters that had been reset.
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("The saved metrics cannot be read: {error}\n")),
        },
        _ => (StatusCode::NOT_FOUND, "The metrics are at /metrics.\n".into()),
    };
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    Ok(response)
}
