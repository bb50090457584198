//! Finding the addresses in a call's arguments, and telling which lead inside the machine or its network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde_json::Value;
use url::{Host, Url};

use crate::search::split_identifier;

const SCHEMES: [&str; 5] = ["http", "https", "ws", "wss", "ftp"];
/// A parameter whose name ends in one of these holds an address.
const ADDRESS_NAMES: [&str; 7] = ["url", "uri", "href", "host", "hostname", "ip", "webhook"];
/// One of these may just as well hold a street, an email address or an id.
const VAGUE_NAMES: [&str; 5] = ["address", "addr", "endpoint", "domain", "link"];

/// The distinct hosts that the arguments name. `formatted` are the parameters whose schema's format says address.
pub fn hosts_in(arguments: &Value, formatted: &[String]) -> Vec<Host> {
    let mut hosts = std::collections::BTreeSet::new();
    let mut waiting = vec![("", arguments)];
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::Object(members) => waiting.extend(members.iter().map(|(name, value)| (name.as_str(), value))),
            Value::Array(items) => waiting.extend(items.iter().map(|item| (name, item))),
            Value::String(text) => hosts.extend(hosts_of(name, text, formatted)),
            _ => {}
        }
    }
    hosts.into_iter().collect()
}

fn hosts_of(name: &str, text: &str, formatted: &[String]) -> Vec<Host> {
    let text = text.trim_matches(|character: char| character.is_whitespace() || character.is_control());
    let last_word = split_identifier(name).last().unwrap_or_default();
    let is_one_of = |names: &[&str]| {
        names.iter().any(|known| {
            [last_word, last_word.trim_end_matches('s')].iter().any(|word| word.eq_ignore_ascii_case(known))
        })
    };
    let is_address = is_one_of(&ADDRESS_NAMES) || formatted.iter().any(|other| other == name);
    let has_scheme = text[..text.floor_char_boundary(16)].split_once(':').is_some_and(|(scheme, _)| {
        SCHEMES.contains(&scheme.replace(['\t', '\r', '\n'], "").to_ascii_lowercase().as_str())
    });
    let could_be_host = || {
        let authority = text.trim_start_matches('/').split(['/', '?', '#']).next().unwrap_or_default();
        let has_other_scheme = text.split_once("//").is_some_and(|(head, _)| head == authority && head.ends_with(':'));
        !has_other_scheme
            && !authority.contains(char::is_whitespace)
            && (text.starts_with("//") || !text.starts_with(['/', '.', '#', '?']))
    };
    let looks_like_host = || {
        !text.contains('@')
            && (text.starts_with("localhost")
                || text.matches(['.', ':']).count() > 1
                || text.contains(char::is_alphabetic) && text.contains('.'))
    };
    let url = match () {
        // A value that starts with a URL and goes on is prose, unless its name says otherwise.
        () if has_scheme && (is_address || !text.contains(char::is_whitespace)) => text.to_owned(),
        () if has_scheme || !(is_address || (is_one_of(&VAGUE_NAMES) && looks_like_host())) || !could_be_host() => {
            return Vec::new();
        }
        () if text.parse::<Ipv6Addr>().is_ok() => format!("http://[{text}]"),
        () => format!("http://{}", text.trim_start_matches('/')),
    };
    // Browsers end the host at a backslash and most libraries do not, so both readings are checked.
    [url.replace('\\', "%5C"), url].iter().filter_map(|url| Some(Url::parse(url).ok()?.host()?.to_owned())).collect()
}

/// The IPv4 address that an IPv6 one stands for, by mapping, NAT64 or 6to4; else the address itself.
pub fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(six) = address else { return address };
    let four = |high: u16, low: u16| IpAddr::V4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match six.segments() {
        _ if six.is_loopback() => address,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => four(high, low),
        _ => address,
    }
}

/// Whether an address is anything but an ordinary one of the internet.
pub fn is_internal(address: IpAddr) -> bool {
    match unwrapped(address) {
        IpAddr::V4(four) => {
            let is_special =
                matches!(four.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [168, 63, 129, 16]);
            is_special || four.is_loopback() || four.is_private() || four.is_link_local()
        }
        // Only 2000::/3 is the internet's, and Teredo tunnels within it lead anywhere.
        IpAddr::V6(six) => !matches!(six.segments(), [0x2000..0x4000, ..]) || matches!(six.segments(), [0x2001, 0, ..]),
    }
}
