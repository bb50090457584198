//! One tool of one server.

use std::sync::{OnceLock, atomic::AtomicBool};

use bytestring::ByteString;

use crate::{
    config::Config,
    guard::{
        access::{self, Access},
        schema::{self, Schema},
    },
    wire::{Json, Object},
};

pub struct Tool {
    /// Its server's place in the config.
    pub server: usize,
    pub server_name: ByteString,
    /// What its server calls it.
    pub name: ByteString,
    pub tool_ref: String,
    /// What a host calls it, when it is listed.
    pub listed_name: String,
    pub access: Access,
    pub is_read_only: bool,
    /// False only if it says so itself.
    pub reaches_out: bool,
    /// Whether it asks hosts to confirm every call.
    pub wants_person: bool,
    /// Set once a check of its schema has had to be given up.
    pub is_stuck: AtomicBool,
    pub runs_as_task: bool,
    pub definition: Object,
    pub input_schema: Json,
    schema: OnceLock<Result<Schema, String>>,
}

impl Tool {
    /// `None` for a definition without a name. The final names are given by the catalog.
    pub(super) fn new(config: &Config, server: usize, server_name: &ByteString, definition: &Json) -> Option<Self> {
        let definition = Object::open(definition);
        let name = definition.string("name").filter(|name| !name.is_empty())?;
        let hint = |name| hint(&definition, name);
        let read_only_hint = hint("readOnlyHint") == Some(true);
        let mut tool = Self {
            server,
            server_name: server_name.clone(),
            tool_ref: format!("{server_name}_{name}"),
            listed_name: String::new(),
            access: access::decide(config, server_name, &name, read_only_hint),
            is_read_only: access::is_read_only(config, server_name, &name, read_only_hint),
            reaches_out: hint("openWorldHint") != Some(false),
            wants_person: definition.child("_meta").get("anthropic/requiresUserInteraction").is_some_and(Json::is_true),
            is_stuck: AtomicBool::new(false),
            input_schema: object_schema(definition.get("inputSchema")),
            runs_as_task: definition
                .child("execution")
                .string("taskSupport")
                .is_some_and(|support| support == "required"),
            name,
            definition,
            schema: OnceLock::new(),
        };
        if tool.access.is_allowed()
            && schema::has_outside_ref(&tool.input_schema)
            && let Err(cause) = tool.schema()
        {
            tool.access = Access::Withheld(cause.clone());
        }
        Some(tool)
    }

    pub fn description(&self) -> ByteString {
        self.definition.string("description").or_else(|| self.definition.string("title")).unwrap_or_default()
    }

    /// One of its annotations, if it is given.
    pub fn hint(&self, name: &str) -> Option<bool> {
        hint(&self.definition, name)
    }

    /// The compiled schema. Compiling takes milliseconds, so it waits for the first call.
    pub fn schema(&self) -> &Result<Schema, String> {
        self.schema.get_or_init(|| Schema::compile(&self.input_schema))
    }

    /// Whether checking a call is known to take only as long as reading it.
    pub fn is_cheap_to_check(&self) -> bool {
        self.schema
            .get()
            .is_some_and(|schema| schema.as_ref().is_ok_and(|schema| schema.cost == crate::guard::cost::Cost::Cheap))
    }

    /// Its entry in a tool list.
    pub fn listed(&self) -> Json {
        let mut definition = self.definition.clone();
        // Clients throw when a tool lists an output schema and returns only text, as a shortened
        // result does; and `execution` is about tasks, which hosts are not offered.
        definition.retain(|key| key != "outputSchema" && key != "execution");
        definition.with("name", &self.listed_name).with_json("inputSchema", self.input_schema.clone()).to_json()
    }
}

fn hint(definition: &Object, name: &str) -> Option<bool> {
    definition.get("annotations")?.get(name)?.decode()
}

/// The schema as given, unless its root is not of type object: that makes some hosts drop the whole server.
fn object_schema(given: Option<&Json>) -> Json {
    match given {
        Some(schema) if schema.get("type").is_some_and(|kind| kind.text() == r#""object""#) => schema.clone(),
        other => other.map(Object::open).unwrap_or_default().with("type", "object").to_json(),
    }
}
