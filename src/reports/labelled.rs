//! A catalog, and queries labelled with the tools that answer them.
//!
//! The built-in set beside this file has invented servers. A language model wrote and labelled it,
//! and the ranking is not tuned to it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    catalog::{Catalog, Listing, Tool},
    config::{Config, Error, read_text},
    wire::Json,
};

pub struct LabelledSet {
    servers: BTreeMap<String, Server>,
    pub(super) queries: Vec<Query>,
}

#[derive(Deserialize)]
struct CatalogFile {
    servers: BTreeMap<String, Server>,
}

#[derive(Deserialize)]
struct Server {
    /// Parsed, so that a file's indentation does not count as tokens.
    tools: Vec<Value>,
    instructions: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Query {
    pub query: String,
    /// As `SERVER/TOOL`. Any one of them is a hit.
    relevant: Vec<String>,
}

impl Query {
    pub fn is_answered_by(&self, tool: &Tool) -> bool {
        self.relevant.contains(&format!("{}/{}", tool.server_name, tool.name))
    }
}

impl LabelledSet {
    pub fn built_in() -> Self {
        Self::parse(Path::new(""), include_str!("catalog.json"), include_str!("queries.jsonl"))
            .expect("the built-in set is well formed")
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        let read = |name| {
            read_text(&folder.join(name)).map_err(|error| problem(folder, name, format!("cannot be read: {error}")))
        };
        Self::parse(folder, &read("catalog.json")?, &read("queries.jsonl")?)
    }

    fn parse(folder: &Path, catalog: &str, queries: &str) -> Result<Self, Error> {
        let CatalogFile { servers } =
            serde_json::from_str(catalog).map_err(|error| problem(folder, "catalog.json", error))?;
        let queries: Result<Vec<Query>, _> = serde_json::Deserializer::from_str(queries).into_iter().collect();
        let queries = queries.map_err(|error| problem(folder, "queries.jsonl", error))?;
        if queries.is_empty() {
            return Err(problem(folder, "queries.jsonl", "holds no query"));
        }
        Ok(Self { servers, queries })
    }

    /// A config that names this set's servers, which are never started, and searches as `like` does.
    pub(super) fn stage(&self, like: Option<&Config>) -> Result<(Config, Arc<Catalog>), Error> {
        let entries: Value = self.servers.keys().map(|name| (name, json!({"command": name}))).collect();
        let mut config = Config::from_text(&json!({"servers": entries}).to_string(), Path::new("benchmark.yml"))?;
        if let Some(like) = like {
            config.search_like(like);
        }
        let listing = |server: &Server| Listing {
            tools: server.tools.iter().map(Json::of).collect(),
            instructions: server.instructions.clone(),
            ..Listing::default()
        };
        let listings = config.servers.iter().map(|server| self.servers.get(&server.name).map(listing).map(Arc::new));
        let catalog = Arc::new(Catalog::new(&config, listings.collect()));
        Ok((config, catalog))
    }
}

fn problem(folder: &Path, file: &str, message: impl ToString) -> Error {
    Error { path: Some(folder.join(file)), ..Error::new(message.to_string()) }
}
