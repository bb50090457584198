//! Gives each tool a tool_ref and a listed name that no other has, the same from run to run.

use foldhash::HashMap;

use super::Tool;
use crate::digest;

/// Cursor caps a server's and a tool's name together at 60 characters.
const LONGEST_NAME: usize = 46;
const HASH_DIGITS: usize = 6;
pub const OWN_TOOLS: [&str; 3] = ["call_tool", "find_tool", "read_result"];

pub fn assign(tools: &mut [Tool]) {
    let hash = |tool: &Tool| digest::short(format!("{}\0{}", tool.server_name, tool.name), HASH_DIGITS);
    let refs = tally(tools.iter().map(|tool| tool.tool_ref.clone()));
    for tool in tools.iter_mut().filter(|tool| refs[&tool.tool_ref] > 1) {
        tool.tool_ref = format!("{}_{}", tool.tool_ref, hash(tool));
    }
    let names = tally(tools.iter().map(|tool| tool.name.to_string()).chain(OWN_TOOLS.map(String::from)));
    let keeps_name = |tool: &Tool| names[&*tool.name] == 1 && is_accepted(&tool.name);
    for tool in tools.iter_mut() {
        let derived = || tool.tool_ref.replace(|character| !is_accepted_character(character), "_");
        tool.listed_name = if keeps_name(tool) { tool.name.to_string() } else { derived() };
    }
    let listed = tally(tools.iter().map(|tool| tool.listed_name.clone()).chain(OWN_TOOLS.map(String::from)));
    for tool in tools.iter_mut().filter(|tool| !keeps_name(tool)) {
        if listed[&tool.listed_name] > 1 || !is_accepted(&tool.listed_name) {
            tool.listed_name.truncate(LONGEST_NAME - HASH_DIGITS - 1);
            tool.listed_name = format!("{}_{}", tool.listed_name, hash(tool));
        }
    }
}

pub fn tally(names: impl Iterator<Item = String>) -> HashMap<String, usize> {
    let mut counts = HashMap::default();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

fn is_accepted(name: &str) -> bool {
    name.len() <= LONGEST_NAME && name.chars().all(is_accepted_character)
}

fn is_accepted_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}
