//! The manual and the product agree, and what a release has stored still opens.

use std::{fs, path::Path, process::Stdio, time::Duration};

use serde_json::json;
use slimguard::config::Config;

use crate::support::{Home, Run, assert_contains, each};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The code blocks of one language, in the README and every page.
fn blocks(language: &str) -> Vec<String> {
    let pages = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let text: String =
        pages.chain([Path::new(ROOT).join("README.md")]).map(|page| fs::read_to_string(page).unwrap()).collect();
    text.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

#[test]
fn every_config_in_the_docs_is_valid() {
    let configs = blocks("yaml");
    assert!(configs.len() >= 3);
    for text in configs {
        let whole = if text.contains("servers:") { text } else { text + "servers: {}\n" };
        Config::from_text(&whole, Path::new("/config.yml")).unwrap_or_else(|error| panic!("{error}\n{whole}"));
    }
}

#[test]
fn every_command_in_the_docs_runs() {
    let scripts = blocks("sh");
    let lines = scripts.iter().flat_map(|script| script.lines()).filter_map(|line| line.strip_prefix("slimguard "));
    let commands: Vec<Vec<String>> = lines.map(|line| shell_words::split(line).unwrap()).collect();
    assert!(commands.len() >= 15);
    each(commands, |mut words| {
        let home = Home::new();
        home.write(".mcp.json", json!({"mcpServers": {"fix": home.server("fix", &[])}}).to_string());
        words.truncate(words.iter().position(|word| word == "|" || word == ">").unwrap_or(words.len()));
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut child = home
            .command(&words)
            .env("HF_HUB_OFFLINE", "1")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // Some commands serve or follow until they are stopped.
        (0..40)
            .take_while(|_| child.try_wait().unwrap().is_none())
            .for_each(|_| std::thread::sleep(Duration::from_millis(50)));
        child.kill().unwrap();
        let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        // The examples name servers and refs that this home lacks, but none may be a wrong use of the command.
        assert!(!stderr.contains("--help") && !stderr.contains("panicked"), "{words:?}: {stderr}");
    });
}

#[test]
fn a_state_folder_of_format_1_opens_whole() {
    let (home, fixture) = (Home::new(), Path::new(ROOT).join("fixtures/state-1"));
    let unpacked = zstd::decode_all(fs::File::open(fixture.join("results.redb.zst")).unwrap()).unwrap();
    home.write("state/results.redb", unpacked);
    Run::of(home.program("cp").arg("-R").arg(fixture.join("state")).arg(home.path(""))).output();
    let [result_ref] = &home.stored_refs(&[])[..] else { panic!("it holds one result") };
    let text: String = (1..=2000).map(|number| format!("{number} café \"quoted\"\n")).collect();
    let raw = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}});
    assert_eq!(home.run(&["results", "show", result_ref, "--raw"]).json(), raw);
    assert!(home.start().read_all(result_ref) == text);
    assert_contains(&home.run(&["log"]).output(), "sample");
    assert_contains(&home.run(&["status"]).output(), "sample");
}
