//! Searching the tools by their words.

use std::sync::Arc;

use super::Tool;
use crate::{
    search::{Analyzer, Bm25, Bm25Builder},
    wire::Object,
};

/// Server, name, description, parameter names, parameter descriptions.
const WEIGHTS: [f32; 5] = [3.0, 2.0, 1.0, 0.6, 0.1];

pub struct ToolIndex(Bm25);

impl ToolIndex {
    pub fn new(tools: &[Arc<Tool>]) -> Self {
        let mut builder = Bm25Builder::new(&WEIGHTS);
        for tool in tools {
            let parameters = Object::open(&tool.input_schema).child("properties");
            let names: Vec<&str> = parameters.iter().map(|(name, _)| name).collect();
            let about: Vec<String> = parameters
                .iter()
                .filter_map(|(_, schema)| Some(schema.get("description")?.string()?.to_string()))
                .collect();
            builder.add(&[&tool.server_name, &tool.name, &tool.description(), &names.join(" "), &about.join(" ")]);
        }
        Self(builder.finish())
    }

    pub fn scores(&self, query: &str) -> Vec<f32> {
        self.0.scores(&Analyzer::terms_of(query))
    }
}
