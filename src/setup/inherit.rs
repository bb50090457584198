//! The secret variables that a server evidently takes from its environment.

use serde_json::Value;

use crate::{hosts::HostServer, search::split_identifier, secrets};

/// A word in a server's name or command, and the variables that such a server's library looks for.
const KNOWN: [(&str, &[&str]); 7] = [
    ("aws", &["AWS_*"]),
    ("awslabs", &["AWS_*"]),
    ("azure", &["AZURE_*"]),
    ("gcloud", &["GOOGLE_*"]),
    ("gcp", &["GOOGLE_*"]),
    ("github", &["GITHUB_*", "GH_TOKEN"]),
    ("postgres", &["PGPASSWORD"]),
];

/// Globs for `inherit_env`.
pub fn evident(server: &HostServer) -> Vec<String> {
    let Some(command) = server.entry.get("command").and_then(Value::as_str) else { return Vec::new() };
    let args: Vec<_> = server.entry.get("args").into_iter().flat_map(crate::hosts::strings).collect();
    let words = |text: &str| Vec::from_iter(split_identifier(text).map(|word| word.to_lowercase()));
    // Where a program is kept, as on github.com, says nothing of what it talks to.
    let programs = args.iter().chain([&command]).filter_map(|word| word.rsplit(['/', ':']).next());
    let named = words(&server.name);
    let mentioned: Vec<_> = programs.flat_map(words).chain(named.clone()).chain([server.name.to_lowercase()]).collect();
    let known = KNOWN.iter().filter(|(word, _)| mentioned.iter().any(|other| other == word));
    let mut globs: Vec<String> = known.flat_map(|(_, globs)| globs.iter().map(|&glob| glob.into())).collect();
    // `docker run -e NAME` passes a variable on, and a shell's `$NAME` reads one.
    let passed = args.windows(2).filter(|pair| ["-e", "--env"].contains(&pair[0])).map(|pair| pair[1]);
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let read = args
        .iter()
        .flat_map(|word| word.split('$').skip(1))
        .filter_map(|rest| rest.split(|next| !is_in_name(next)).next());
    let variables = passed.chain(read).filter(|name| name.chars().all(is_in_name) && secrets::is_secret_name(name));
    globs.extend(variables.map(String::from));
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let owner = name.split('_').next().unwrap_or_default();
        if secrets::is_secret_name(&name) && named.contains(&owner.to_lowercase()) && !["MCP", "API"].contains(&owner) {
            globs.push(if owner == name { name } else { format!("{owner}_*") });
        }
    }
    globs.sort();
    globs.dedup();
    globs
}
