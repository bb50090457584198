//! Every server's tools under names that do not clash. A catalog never changes: a new one takes its
//! place whole, so reading one never blocks a call.

mod finder;
mod index;
mod library;
mod listing;
mod names;
pub mod pins;
mod tool;

use std::sync::{Arc, OnceLock};

use bytestring::ByteString;
use foldhash::{HashMap, HashSet};

pub use finder::Finder;
pub use library::Library;
pub use listing::{Listing, Offers};
pub use names::OWN_TOOLS;
pub use tool::Tool;

use crate::{
    config::{Config, Subject},
    guard::access::Access,
    search,
};
use index::ToolIndex;

const CANDIDATES: usize = 5;
/// No tool's name is longer, and comparing names takes time in the square of their length.
const LONGEST_COMPARED: usize = 128;

pub struct Catalog {
    /// By server, as in the config; `None` where nothing is known yet.
    pub listings: Vec<Option<Arc<Listing>>>,
    /// The tools that exist for the agent, by tool_ref.
    pub tools: Vec<Arc<Tool>>,
    /// The tools that a rule hides.
    pub hidden: Vec<Tool>,
    by_ref: HashMap<String, usize>,
    by_listed_name: HashMap<String, usize>,
    by_name: HashMap<ByteString, Vec<usize>>,
    index: OnceLock<ToolIndex>,
}

impl Catalog {
    pub fn new(config: &Config, listings: Vec<Option<Arc<Listing>>>) -> Self {
        Self::reviewed(config, listings, |_, _| Vec::new())
    }

    /// `review` gives the definitions that are withheld of the server at a place.
    pub fn reviewed(
        config: &Config,
        mut listings: Vec<Option<Arc<Listing>>>,
        review: impl Fn(usize, &Listing) -> Vec<pins::Held>,
    ) -> Self {
        let (mut tools, mut hidden) = (Vec::new(), Vec::new());
        for (server, listing) in listings.iter_mut().enumerate() {
            let held = listing.as_ref().map(|listing| review(server, listing)).unwrap_or_default();
            if let Some(listing) = listing.as_mut().filter(|_| held.iter().any(|held| held.name == pins::INSTRUCTIONS))
            {
                Arc::make_mut(listing).instructions = None;
            }
            let (server_name, mut seen) = (config.servers[server].name.as_str().into(), HashSet::default());
            let definitions = listing.iter().flat_map(|listing| &listing.tools);
            for mut tool in definitions.filter_map(|definition| Tool::new(config, server, &server_name, definition)) {
                if let Some(held) = held.iter().find(|held| tool.access.is_allowed() && tool.name == held.name) {
                    let command = shell_words::join(["slimguard", "approve", &tool.server_name, &tool.name]);
                    tool.access = Access::Withheld(format!("{}; `{command}` shows and accepts it", held.cause));
                }
                if seen.insert(tool.name.clone()) {
                    if tool.access.is_allowed() { tools.push(tool) } else { hidden.push(tool) }
                }
            }
        }
        names::assign(&mut tools);
        tools.sort_by(|one, other| one.tool_ref.cmp(&other.tool_ref));
        let mut by_name = HashMap::<_, Vec<_>>::default();
        tools.iter().enumerate().for_each(|(at, tool)| by_name.entry(tool.name.clone()).or_default().push(at));
        Self {
            by_ref: tools.iter().map(|tool| tool.tool_ref.clone()).zip(0..).collect(),
            by_listed_name: tools.iter().map(|tool| tool.listed_name.clone()).zip(0..).collect(),
            by_name,
            tools: tools.into_iter().map(Arc::new).collect(),
            hidden,
            listings,
            index: OnceLock::new(),
        }
    }

    /// Whether it would come out the same from these listings. A withheld tool may have been approved since.
    pub fn stands_for(&self, listings: &[Option<Arc<Listing>>]) -> bool {
        fn essence(listing: &Option<Arc<Listing>>) -> Option<impl PartialEq> {
            listing.as_ref().map(|listing| (&listing.tools, &listing.instructions))
        }
        self.withheld().next().is_none() && self.listings.iter().map(essence).eq(listings.iter().map(essence))
    }

    pub fn by_ref(&self, tool_ref: &str) -> Option<&Arc<Tool>> {
        self.by_ref.get(tool_ref).map(|&at| &self.tools[at])
    }

    pub fn by_listed_name(&self, name: &str) -> Option<&Arc<Tool>> {
        self.by_listed_name.get(name).map(|&at| &self.tools[at])
    }

    /// The tools that their servers call `name`.
    pub fn by_name(&self, name: &str) -> impl Iterator<Item = &Arc<Tool>> {
        self.by_name.get(name).into_iter().flatten().map(|&at| &self.tools[at])
    }

    /// Every tool, hidden or not.
    pub fn all(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().map(|tool| &**tool).chain(&self.hidden)
    }

    /// The tools that the rules allow and a guard withholds, each with the cause.
    pub fn withheld(&self) -> impl Iterator<Item = (&Tool, &str)> {
        self.hidden.iter().filter_map(|tool| {
            if let Access::Withheld(cause) = &tool.access { Some((tool, cause.as_str())) } else { None }
        })
    }

    pub fn subjects(&self) -> Vec<Subject<'_>> {
        self.all().map(|tool| Subject::new(&tool.server_name, &tool.name)).collect()
    }

    /// The refs that `name` is most likely a slip for, nearest first.
    pub fn nearest(&self, name: &str) -> Vec<&str> {
        let name = name[..name.floor_char_boundary(LONGEST_COMPARED)].to_lowercase();
        let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase()) as f32;
        let scores: Vec<f32> =
            self.tools.iter().map(|tool| likeness(&tool.tool_ref).max(likeness(&tool.name))).collect();
        search::best(&scores, CANDIDATES).into_iter().map(|at| self.tools[at].tool_ref.as_str()).collect()
    }

    /// Each tool's score for the words of `query`.
    pub fn word_scores(&self, query: &str) -> Vec<f32> {
        self.index.get_or_init(|| ToolIndex::new(&self.tools)).scores(query)
    }

    /// The places of the tools whose ref or name `query` is, in any letter case; an exact ref first.
    pub fn named(&self, query: &str) -> Vec<usize> {
        let query = query.trim();
        let is_named = |tool: &Tool| {
            [&*tool.tool_ref, &tool.name, &tool.listed_name].iter().any(|name| name.eq_ignore_ascii_case(query))
        };
        let mut named: Vec<usize> = (0..self.tools.len()).filter(|&at| is_named(&self.tools[at])).collect();
        named.sort_by_key(|&at| (self.tools[at].tool_ref != query, self.tools[at].name != query));
        named
    }
}
