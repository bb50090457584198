//! Exact token counts, by `metrics.token_model`.

use tiktoken_rs::CoreBPE;

use crate::wire::Json;

pub struct Meter(&'static CoreBPE);

impl Meter {
    /// `model` is an encoding's name, or that of an OpenAI model.
    pub fn new(model: &str) -> Result<Self, String> {
        Ok(Self(match model {
            "o200k_base" => tiktoken_rs::o200k_base_singleton(),
            "cl100k_base" => tiktoken_rs::cl100k_base_singleton(),
            "p50k_base" => tiktoken_rs::p50k_base_singleton(),
            "r50k_base" => tiktoken_rs::r50k_base_singleton(),
            _ => tiktoken_rs::bpe_for_model(model).map_err(|_| {
                format!("metrics.token_model: `{model}` is unknown; write o200k_base, cl100k_base or an OpenAI model")
            })?,
        }))
    }

    pub fn count(&self, json: &Json) -> usize {
        self.0.encode_ordinary(json.text()).len()
    }
}
