//! Refuses a call whose arguments would send a server to an internal or blocked address.

use std::net::{IpAddr, Ipv4Addr};

use futures_util::{StreamExt, TryStreamExt, stream};
use url::Host;

use super::{Code, Refusal, addresses};
use crate::config::{Pattern, Server, guards::Ssrf};

/// A call with more distinct hosts is refused, since looking them all up would take too long.
pub const MOST_HOSTS: usize = 500;
const LOOKUPS_AT_ONCE: usize = 16;
/// Opening the dev server is what these are mostly for.
const BROWSERS: [&str; 3] = ["playwright", "puppeteer", "chrome-devtools"];

pub trait Resolver: Sync {
    /// A name's addresses, perhaps none; `None` if that could not be learnt in time.
    fn resolve(&self, name: &str) -> impl Future<Output = Option<Vec<IpAddr>>> + Send;
}

pub async fn check(
    settings: &Ssrf,
    server: &Server,
    hosts: Vec<Host>,
    resolver: &impl Resolver,
) -> Result<(), Refusal> {
    let refusal = |cause: &str| {
        let hint =
            format!("If the user wants this, they can add the host to servers.{}.ssrf.allow_domains.", server.name);
        Refusal::new(Code::Blocked, format!("The call is refused, because {cause}."), hint)
    };
    if hosts.len() > MOST_HOSTS {
        return Err(refusal(&format!("it names more than {MOST_HOSTS} hosts")));
    }
    let judged: Vec<_> = hosts.iter().map(|host| judge(settings, server, host, resolver)).collect();
    stream::iter(judged).buffer_unordered(LOOKUPS_AT_ONCE).try_collect().await.map_err(refusal)
}

async fn judge(settings: &Ssrf, server: &Server, host: &Host, resolver: &impl Resolver) -> Result<(), &'static str> {
    let (name, literal) = match host {
        Host::Domain(name) => (name.trim_end_matches('.').to_owned(), None),
        Host::Ipv4(address) => (address.to_string(), Some(IpAddr::from(*address))),
        Host::Ipv6(address) => (address.to_string(), Some(IpAddr::from(*address))),
    };
    let names = |rule: &Pattern| rule.matches_host(&name);
    let own = server.entry.ssrf.as_ref().map(|ssrf| &ssrf.allow_domains);
    // Anyone may be able to point a name under a wildcard at a private address, so only the server's own list lifts that.
    let is_precise = |rule: &&Pattern| {
        !rule.as_str().contains(['*', '?']) || (literal.is_some() && !rule.as_str().starts_with(['*', '?']))
    };
    if own.is_some_and(|own| own.iter().any(names)) || settings.allow_domains.iter().filter(is_precise).any(names) {
        return Ok(());
    }
    let is_blocked = |name: &str| {
        let mut names = [name]
            .into_iter()
            .chain(name.match_indices('.').map(|(at, _)| &name[at + 1..]).filter(|_| name.parse::<IpAddr>().is_err()));
        !settings.allow_domains.iter().any(|rule| rule.matches_host(name))
            && names.any(|name| settings.block_domains.iter().any(|rule| rule.matches_host(name)))
    };
    const BLOCKED: &str = "an address in its arguments is in ssrf.block_domains";
    if is_blocked(&name) {
        return Err(BLOCKED);
    }
    let found = match literal {
        Some(address) => vec![address],
        None if name == "localhost" || name.ends_with(".localhost") => vec![Ipv4Addr::LOCALHOST.into()],
        None if !settings.block_private_ips && settings.block_domains.is_empty() => Vec::new(),
        None => resolver.resolve(&name).await.ok_or("a host name in its arguments could not be looked up in time")?,
    };
    let entry = &server.entry;
    let may_use_loopback = own.is_none()
        && entry.command.iter().chain(&entry.args).any(|word| BROWSERS.iter().any(|browser| word.contains(browser)));
    for address in found.into_iter().map(addresses::unwrapped) {
        if is_blocked(&address.to_string()) {
            return Err(BLOCKED);
        }
        if settings.block_private_ips && addresses::is_internal(address) && !(may_use_loopback && address.is_loopback())
        {
            return Err("an address in its arguments is a loopback, private or link-local one");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use serde_json::{Value, json};

    use super::*;
    use crate::config::Config;

    struct Fake;

    impl Resolver for Fake {
        async fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
            let addresses: &[&str] = match name {
                "inner.corp.test" => &["10.1.2.3"],
                "mixed.test" => &["203.0.113.7", "fd00::1"],
                "slow.test" => return None,
                "unknown.test" => &[],
                _ => &["203.0.113.7"],
            };
            Some(addresses.iter().map(|address| address.parse().unwrap()).collect())
        }
    }

    fn passes(server: &str, ssrf: &str, arguments: &Value) -> bool {
        let text = format!("{{servers: {{s: {{command: npx, {server}}}}}, ssrf: {{{ssrf}}}}}");
        let config = Config::from_text(&text, "/config.yml".as_ref()).unwrap();
        check(&config.ssrf, &config.servers[0], addresses::hosts_in(arguments, &[]), &Fake)
            .now_or_never()
            .unwrap()
            .is_ok()
    }

    #[test]
    fn internal_addresses_are_refused_in_every_spelling() {
        let hosts = "0 0177.0.0.1 0xA.1 192.168.0.1 172.31.0.9 169.254.169.254 100.100.1.1 [fe80::1] [::] [64:ff9b::a00:1] \
            [2002:7f00:1::] [::ffff:a9fe:a9fe] a.localhost ①②⑦.0.0.1 %31%32%37.0.0.1 good.test\\@10.0.0.1 inner.corp.test mixed.test slow.test";
        for host in hosts.split(' ') {
            assert!(!passes("", "", &json!({"deep": [{"x": format!(" HTTPS://{host}/a")}]})), "{host}");
        }
        for arguments in
            [json!({"host": "10.0.0.1:22"}), json!({"baseUrls": ["::1"]}), json!({"url": "http://10.0.0.1/a b"})]
        {
            assert!(!passes("", "", &arguments), "{arguments}");
        }
    }

    #[test]
    fn ordinary_values_pass() {
        for arguments in [
            json!({"url": "https://good.test/?next=http://10.0.0.1", "other": "http://unknown.test"}),
            json!({"body": "http://localhost:3000 shows the bug", "version": "10.0.0.1", "uri": "file:///etc/hosts"}),
            json!({"address": "12", "to_address": "ann@inner.corp.test", "endpoint": "/v1/users"}),
        ] {
            assert!(passes("", "", &arguments), "{arguments}");
        }
    }

    #[test]
    fn lists_lift_and_add_refusals() {
        for (server, ssrf, host, expected) in [
            ("", "allow_domains: [Inner.corp.test]", "inner.corp.test", true),
            ("", "allow_domains: ['*.corp.test']", "inner.corp.test", false),
            ("ssrf: {allow_domains: ['*.corp.test']}", "", "inner.corp.test", true),
            ("", "allow_domains: ['*']", "127.0.0.1", false),
            ("", "block_domains: [bad.test]", "www.bad.test", false),
            ("", "block_domains: ['*.test'], allow_domains: ['*.good.test']", "www.good.test", true),
            ("", "block_private_ips: false, block_domains: ['10.*']", "inner.corp.test", false),
            ("", "block_private_ips: false", "localhost", true),
            ("args: ['@playwright/mcp']", "", "localhost", true),
            ("args: ['@playwright/mcp']", "", "10.0.0.1", false),
            ("args: ['@playwright/mcp'], ssrf: {}", "", "localhost", false),
        ] {
            assert_eq!(
                passes(server, ssrf, &json!({"url": format!("http://{host}/")})),
                expected,
                "{server} {ssrf} {host}"
            );
        }
    }
}
