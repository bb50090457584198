//! Making sense of a big text: its size in tokens, its outline and its pages. These are pure
//! functions; nothing here touches the disk.

pub mod page;
pub mod text_map;
pub mod tokens;

/// What a model is first shown of a stored text: its start, and how to get the rest.
pub fn outline(text: &str, budget: usize) -> String {
    let start = tokens::whole_lines(tokens::head(text, budget.saturating_sub(50)));
    format!(
        "{start}\n[The first {} of {} bytes. Call read_result with this result_ref for every page.]",
        start.len(),
        text.len()
    )
}
