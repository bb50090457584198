//! The servers' resources, resource templates and prompts, merged. A name or URI is kept unless two
//! servers have it; then each is marked with its server.

use std::sync::Arc;

use bytestring::ByteString;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Listing, Offers, names::tally};
use crate::{
    config::Config,
    wire::{Json, Object},
};

const IN_AUTHORITY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Item {
    pub server: usize,
    /// What its server calls it.
    pub own_name: ByteString,
    /// What hosts call it.
    pub name: String,
    definition: Json,
}

#[derive(Default)]
pub struct Merged(Vec<Item>);

pub struct Library {
    pub resources: Merged,
    pub templates: Merged,
    pub prompts: Merged,
    /// For each server, what stands before a URI of its own that clashes.
    uri_marks: Vec<String>,
}

impl Merged {
    fn new(
        listings: &[Option<Arc<Listing>>],
        pick: fn(&Offers) -> &[Json],
        key: &str,
        mark: impl Fn(usize) -> String,
    ) -> Self {
        let mut items = Vec::new();
        for (server, offers) in
            listings.iter().enumerate().filter_map(|(at, listing)| Some((at, listing.as_ref()?.offers.as_ref()?)))
        {
            let mut seen = foldhash::HashSet::default();
            for definition in pick(offers) {
                let own_name =
                    definition.get(key).and_then(|name| name.string()).filter(|name| seen.insert(name.clone()));
                items.extend(own_name.map(|own_name| Item {
                    server,
                    name: own_name.to_string(),
                    own_name,
                    definition: definition.clone(),
                }));
            }
        }
        let mut taken = tally(items.iter().map(|item| item.name.clone()));
        for item in &mut items {
            while taken.get(&item.name).is_some_and(|&count| count > 1 || item.name != *item.own_name) {
                item.name.insert_str(0, &mark(item.server));
            }
            if item.name != *item.own_name {
                taken.insert(item.name.clone(), 1);
                item.definition = Object::open(&item.definition).with(key, &item.name).to_json();
            }
        }
        Self(items)
    }

    pub fn get(&self, name: &str) -> Option<&Item> {
        self.0.iter().find(|item| item.name == name)
    }

    pub fn to_json(&self) -> Json {
        Json::array(self.0.iter().map(|item| &item.definition))
    }

    fn servers(&self, fits: impl Fn(&str) -> bool) -> Vec<usize> {
        let mut servers: Vec<usize> =
            self.0.iter().filter(|item| fits(&item.own_name)).map(|item| item.server).collect();
        servers.dedup();
        servers
    }
}

impl Library {
    pub fn new(config: &Config, listings: &[Option<Arc<Listing>>]) -> Self {
        let name = |server: usize| &config.servers[server].name;
        let uri_mark = |server| format!("slimguard://{}/", utf8_percent_encode(name(server), IN_AUTHORITY));
        Self {
            resources: Merged::new(listings, |offers| &offers.resources, "uri", uri_mark),
            templates: Merged::new(listings, |offers| &offers.templates, "uriTemplate", uri_mark),
            prompts: Merged::new(listings, |offers| &offers.prompts, "name", |server| format!("{}_", name(server))),
            uri_marks: (0..listings.len()).map(uri_mark).collect(),
        }
    }

    /// The servers that claim `uri`, by the surest sign that any of them gives, and what they call it.
    pub fn owners<'a>(&self, uri: &'a str) -> (Vec<usize>, &'a str) {
        if let Some((server, own)) =
            self.uri_marks.iter().enumerate().find_map(|(at, mark)| Some((at, uri.strip_prefix(mark)?)))
        {
            return (vec![server], own);
        }
        let listed = self.resources.servers(|own| own == uri);
        (
            if listed.is_empty() { self.templates.servers(|template| could_expand_to(template, uri)) } else { listed },
            uri,
        )
    }
}

/// Whether a URI template's fixed parts all stand in `uri`, in order. The server decides the rest.
fn could_expand_to(template: &str, uri: &str) -> bool {
    let mut fixed = template.split(['{', '}']).step_by(2);
    let rest = fixed.next().and_then(|start| uri.strip_prefix(start));
    rest.and_then(|rest| fixed.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
