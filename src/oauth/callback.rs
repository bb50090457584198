//! The address on loopback that the browser comes back to.

use std::{convert::Infallible, io, net::Ipv4Addr};

use bytes::Bytes;
use http_body_util::Full;
use hyper::{Response, StatusCode};
use tokio::{net::TcpListener, sync::mpsc};

use crate::wire::listen;

const CONNECTIONS: usize = 16;
const PATH: &str = "/callback";

pub struct Callback {
    pub url: String,
    /// Each address that a browser has ended at.
    pub addresses: mpsc::Receiver<String>,
    /// Takes one from a browser that cannot reach this machine.
    pub pasted: mpsc::Sender<String>,
}

impl Callback {
    pub async fn listen(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let (url, (sender, addresses)) =
            (format!("http://{}{PATH}", listener.local_addr()?), mpsc::channel(CONNECTIONS));
        let callback = Self { url: url.clone(), addresses, pasted: sender.clone() };
        tokio::spawn(listen::serve(listener, CONNECTIONS, move |request, _| {
            let mut response =
                Response::new(Full::<Bytes>::from("You can close this page, and return to the terminal.\n"));
            match request.uri().query().filter(|_| request.uri().path() == PATH) {
                Some(query) => drop(sender.try_send(format!("{url}?{query}"))),
                None => *response.status_mut() = StatusCode::NOT_FOUND,
            }
            std::future::ready(Ok::<_, Infallible>(response))
        }));
        Ok(callback)
    }
}
