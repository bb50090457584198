//! What a search knows of each tool: its words, and the texts that stand for its meaning.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use super::Tool;
use crate::{
    search::{Analyzer, Bm25, Bm25Builder, split_identifier},
    wire::Object,
};

/// Server, name, description, parameter names, parameter descriptions.
const WEIGHTS: [f32; 5] = [3.0, 2.0, 1.0, 0.6, 0.1];
/// A shorter word is one slip away from too many others.
const SHORTEST_CORRECTED: usize = 4;
const SENTENCE_CHARACTERS: usize = 200;

const SYNONYM_WORTH: f32 = 0.5;

/// Words that people and tool authors use for one another, as terms.
static SYNONYMS: LazyLock<Vec<Vec<String>>> = LazyLock::new(|| {
    let groups = "create add new make, delete remove erase, get fetch retrieve read show, update edit modify change, \
        search find query lookup, run execute, send post, write save, repo repository, db database, dir directory folder, \
        pr pull, doc document, config configuration settings, image picture photo, msg message, info information, \
        url link, mail email, issue ticket bug, webpage website web, app application";
    groups.split(", ").map(Analyzer::terms_of).collect()
});

pub struct ToolIndex {
    bm25: Bm25,
    /// The words of tools' and servers' names, which a mistyped word is matched to.
    name_words: BTreeSet<String>,
}

impl ToolIndex {
    pub fn new(tools: &[Arc<Tool>]) -> Self {
        let (mut builder, mut name_words) = (Bm25Builder::new(&WEIGHTS), BTreeSet::new());
        for tool in tools {
            let parameters = tool.parameters();
            let names: Vec<&str> = parameters.iter().map(|(name, _)| name).collect();
            let about: Vec<String> = parameters
                .iter()
                .filter_map(|(_, schema)| Some(schema.get("description")?.string()?.to_string()))
                .collect();
            builder.add(&[&tool.server_name, &tool.name, &tool.description(), &names.join(" "), &about.join(" ")]);
            name_words.extend(split_identifier(&tool.tool_ref).map(str::to_lowercase));
        }
        Self { bm25: builder.finish(), name_words }
    }

    pub fn scores(&self, query: &str) -> Vec<f32> {
        let mut terms = Analyzer::terms_of(query);
        let is_unknown = |word: &String| {
            word.len() >= SHORTEST_CORRECTED && Analyzer::terms_of(word).iter().any(|term| !self.bm25.knows(term))
        };
        for typed in split_identifier(query).map(str::to_lowercase).filter(is_unknown) {
            // Slips rarely touch the first letter, and words that differ there are mostly other words.
            let first = &typed[..typed.ceil_char_boundary(1)];
            let mut alike = self.name_words.range(first.to_owned()..).take_while(|word| word.starts_with(first));
            let meant =
                alike.find(|word| word.len().abs_diff(typed.len()) <= 1 && strsim::osa_distance(word, &typed) == 1);
            terms.extend(meant.into_iter().flat_map(|word| Analyzer::terms_of(word)));
        }
        let mut scores = self.bm25.scores(&terms);
        for group in SYNONYMS.iter().filter(|group| group.iter().any(|word| terms.contains(word))) {
            let (asked, related): (Vec<_>, Vec<_>) = group.iter().cloned().partition(|word| terms.contains(word));
            let related: Vec<Vec<f32>> = related.chunks(1).map(|word| self.bm25.scores(word)).collect();
            // The best synonym stands in for a word that a tool lacks; it does not add to one that it has.
            for (at, _) in self.bm25.scores(&asked).iter().enumerate().filter(|(_, own)| **own == 0.0) {
                scores[at] += SYNONYM_WORTH * related.iter().map(|scores| scores[at]).fold(0.0, f32::max);
            }
        }
        scores
    }
}

impl Tool {
    fn parameters(&self) -> Object {
        Object::open(&self.input_schema).child("properties")
    }

    /// The first sentence of its description, in at most `longest` characters.
    pub fn summary(&self, longest: usize) -> String {
        let description = self.description();
        let line = description.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        let sentence = line.split_inclusive('。').next().unwrap_or(line);
        let sentence = sentence.find(". ").map_or(sentence, |end| &sentence[..=end]);
        if sentence.chars().nth(longest).is_none() {
            sentence.to_owned()
        } else {
            sentence.chars().take(longest - 1).chain(['…']).collect()
        }
    }

    /// Texts whose vectors, weighted and summed, are the tool's. The short ones keep a long description from drowning its name.
    pub fn meaning_texts(&self) -> Vec<(f32, String)> {
        let (name, description) = (split_identifier(&self.name).collect::<Vec<_>>().join(" "), self.description());
        let parameters = self.parameters().iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
        let parameters = if parameters.is_empty() { parameters } else { format!(" Parameters: {parameters}") };
        let texts = [
            (2.0, format!("{} {name}: {description}{parameters}", self.server_name)),
            (1.0, format!("{name}: {}", self.summary(SENTENCE_CHARACTERS))),
            (1.0, description.to_string()),
            (0.5, name),
        ];
        texts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }
}
