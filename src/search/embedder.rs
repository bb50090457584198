//! A sentence-transformers model, run in this process.

use std::path::Path;

use rten::{Model, NodeId};
use rten_tensor::{NdTensor, prelude::*};

use super::{model::ModelFiles, tokenizer::Tokenizer};

const SIGNED_TOKENS: usize = 64;

pub struct Embedder {
    model: Model,
    tokenizer: Tokenizer,
    pools_first_token: bool,
    /// Names the model by its content.
    pub hash: String,
}

/// A direction; its length is 1, or 0 if nothing could be embedded.
#[derive(Clone, Default)]
pub struct Vector(pub Vec<f32>);

/// What a text means as a whole, and token by token.
#[derive(Clone, Default)]
pub struct Meaning {
    pub vector: Vector,
    /// The signs of the vectors of its first tokens, a bit each, which is enough to match them by.
    pub signs: Vec<u64>,
}

impl Meaning {
    /// How well each of this text's tokens is matched by some token of `other`, summed.
    pub fn token_match(&self, other: &Self) -> f32 {
        let words = self.vector.0.len().div_ceil(64).max(1);
        let agreeing = |one: &[u64], another: &[u64]| {
            one.iter().zip(another).map(|(one, another)| (one ^ another).count_zeros()).sum::<u32>()
        };
        // The first and last tokens only mark the ends of the text.
        let tokens = self.signs.chunks(words).skip(1).rev().skip(1);
        tokens
            .filter_map(|token| other.signs.chunks(words).map(|candidate| agreeing(token, candidate)).max())
            .sum::<u32>() as f32
    }
}

impl Vector {
    /// The direction of a weighted sum.
    pub fn sum<'a>(parts: impl IntoIterator<Item = (f32, &'a [f32])>) -> Self {
        let mut sum = Vec::new();
        for (weight, part) in parts {
            sum.resize(part.len().max(sum.len()), 0.0);
            sum.iter_mut().zip(part).for_each(|(total, value)| *total += weight * value);
        }
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
        Self(sum.into_iter().map(|value| value / length).collect())
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        // Algebraic operations may be reordered, which lets the compiler use vector instructions.
        self.0.iter().zip(&other.0).fold(0.0, |sum: f32, (one, other)| sum.algebraic_add(one.algebraic_mul(*other)))
    }
}

impl Embedder {
    pub fn load(files: &ModelFiles) -> Result<Self, String> {
        let hash = files.verify()?;
        let unusable =
            |path: &Path, error: &dyn std::fmt::Display| format!("{} cannot be used: {error}", path.display());
        let (model, tokenizer) = (files.model(), files.tokenizer());
        let embedder = Self {
            tokenizer: Tokenizer::load(tokenizer.clone()).map_err(|error| unusable(&tokenizer, &error))?,
            model: Model::load_file(&model).map_err(|error| unusable(&model, &error))?,
            pools_first_token: files.pools_first_token(),
            hash,
        };
        embedder.run("a trial", 16).map_err(|error| unusable(&model, &error))?;
        Ok(embedder)
    }

    /// The meaning of the first `most_tokens` tokens of a text.
    pub fn embed(&self, text: &str, most_tokens: usize) -> Meaning {
        self.run(text, most_tokens).unwrap_or_default()
    }

    fn run(&self, text: &str, most_tokens: usize) -> Result<Meaning, Box<dyn std::error::Error>> {
        let ids =
            self.tokenizer.ids(text, most_tokens).filter(|ids| !ids.is_empty()).ok_or("the text has no tokens")?;
        let input = |&node: &NodeId| {
            let values = match self.model.node_info(node).and_then(|info| info.name()) {
                Some("attention_mask") => vec![1; ids.len()],
                Some("token_type_ids") => vec![0; ids.len()],
                _ => ids.clone(),
            };
            (node, NdTensor::from_data([1, ids.len()], values).into())
        };
        let output = *self.model.output_ids().first().ok_or("it has no output")?;
        let [tokens] = self.model.run_n(self.model.input_ids().iter().map(input).collect(), [output], None)?;
        let tokens: NdTensor<f32, 3> = tokens.try_into()?;
        let (width, values) = (tokens.size(2).max(1), tokens.to_vec());
        let pooled = values.chunks(width).take(if self.pools_first_token { 1 } else { usize::MAX });
        let signs = values.chunks(width).take(SIGNED_TOKENS).flat_map(|token| token.chunks(64));
        let signs =
            signs.map(|values| values.iter().fold(0, |bits, value| bits << 1 | u64::from(*value > 0.0))).collect();
        Ok(Meaning { vector: Vector::sum(pooled.map(|token| (1.0, token))), signs })
    }
}
