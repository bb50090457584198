//! Server-sent events, with a bound on how large one may be.

use std::time::Duration;

use bytes::{Buf, Bytes};
use reqwest::Response;

use crate::wire::lines::{self, END_BYTES};

#[derive(Debug, PartialEq)]
pub enum Event {
    Message(Bytes),
    /// A message over the limit. Only its two ends were kept.
    TooLarge(Bytes),
    /// Where a server of the old HTTP+SSE transport takes messages.
    Endpoint(String),
}

/// What a stream has said about taking it up again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bookmark {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

pub struct Events {
    response: Response,
    unread: Bytes,
    parser: Parser,
}

impl Events {
    pub fn new(response: Response, limit: usize, bookmark: Bookmark) -> Self {
        Self { response, unread: Bytes::new(), parser: Parser { limit, bookmark, ..Parser::default() } }
    }

    /// `None` when the stream ends or breaks. An event that it cuts short is dropped. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            // A flood must not keep the thread from other calls.
            tokio::task::consume_budget().await;
            if let Some(event) = self.parser.feed(&mut self.unread) {
                return Some(event);
            }
            self.unread = self.response.chunk().await.ok()??;
        }
    }

    pub fn bookmark(self) -> Bookmark {
        self.parser.bookmark
    }
}

#[derive(Default)]
struct Parser {
    limit: usize,
    bookmark: Bookmark,
    line: Vec<u8>,
    after_carriage_return: bool,
    kind: Vec<u8>,
    id: Option<String>,
    data: Vec<u8>,
    too_large: bool,
}

impl Parser {
    /// Consumes `input` up to the end of its first event, or whole.
    fn feed(&mut self, input: &mut Bytes) -> Option<Event> {
        while !input.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && input[0] == b'\n' {
                input.advance(1);
            }
            let end = memchr::memchr2(b'\n', b'\r', input);
            let part = input.split_to(end.unwrap_or(input.len()));
            self.line.extend_from_slice(&part);
            // The id of an oversized message may come last, so it is the middle that goes.
            let tail = self.line.len().saturating_sub(END_BYTES);
            self.line.drain(self.limit.saturating_add(END_BYTES).min(tail)..tail);
            end?;
            self.after_carriage_return = input.get_u8() == b'\r';
            if !self.line.is_empty() {
                self.field();
            } else if let Some(event) = self.dispatch() {
                return Some(event);
            }
        }
        None
    }

    fn field(&mut self) {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let (name, value) = memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match name {
            b"data" if !self.too_large => {
                self.data.extend_from_slice(value);
                self.too_large = self.data.len() > self.limit;
                self.data.push(b'\n');
            }
            b"event" => self.kind = value.to_vec(),
            b"id" => self.id = Some(String::from_utf8_lossy(value).into_owned()),
            b"retry" => {
                let retry = String::from_utf8_lossy(value).parse().ok().map(Duration::from_millis);
                self.bookmark.retry = retry.or(self.bookmark.retry);
            }
            _ => {}
        }
    }

    fn dispatch(&mut self) -> Option<Event> {
        if let Some(id) = self.id.take() {
            self.bookmark.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let (mut data, too_large) = (std::mem::take(&mut self.data), std::mem::take(&mut self.too_large));
        data.pop();
        match &std::mem::take(&mut self.kind)[..] {
            _ if data.is_empty() => None,
            b"" | b"message" if too_large => Some(Event::TooLarge(lines::ends(&data).into())),
            b"" | b"message" => Some(Event::Message(data.into())),
            b"endpoint" => Some(Event::Endpoint(String::from_utf8_lossy(&data).into_owned())),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_stream_is_split() {
        let stream = "\u{feff}id: 1\r\nretry: 50\r\ndata:\r\n\r\n: hello\n\ndata: a\rdata:b\r\revent: ping\ndata: x\n\n\
                      data: 123456789\n\nevent: endpoint\ndata: /m\n\nid: 2\ndata: cut";
        for size in 1..=stream.len() {
            let (mut parser, mut events) = (Parser { limit: 8, ..Parser::default() }, Vec::new());
            for mut chunk in stream.as_bytes().chunks(size).map(Bytes::copy_from_slice) {
                events.extend(std::iter::from_fn(|| parser.feed(&mut chunk)));
            }
            let expected =
                [Event::Message("a\nb".into()), Event::TooLarge("123456789".into()), Event::Endpoint("/m".into())];
            assert_eq!(events, expected);
            assert_eq!(parser.bookmark, Bookmark { last_id: Some("1".into()), retry: Some(Duration::from_millis(50)) });
        }
    }

    #[test]
    fn an_oversized_event_keeps_the_id_at_its_end() {
        let mut stream = format!("data: {{\"result\":{{\"a\":\"{}\"}},\"id\":7}}\n\n", "x".repeat(9000)).into();
        let event = Parser { limit: 1000, ..Parser::default() }.feed(&mut stream);
        assert!(matches!(event, Some(Event::TooLarge(ends)) if ends.ends_with(br#""id":7}"#)));
    }
}
