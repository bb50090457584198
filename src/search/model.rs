//! Where an embedding model's files are, where they come from, and whether they are whole.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

pub const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const POOLING: &str = "1_Pooling/config.json";

/// A file to fetch.
pub struct Source {
    /// Under the hub's address.
    pub url_path: String,
    pub local: PathBuf,
    pub sha256: Option<&'static str>,
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ModelFiles {
    pub name: String,
    pub folder: PathBuf,
    /// Whether the folder is the user's own, and nothing is fetched.
    is_local: bool,
}

impl ModelFiles {
    /// `name` is a model of Hugging Face, or a folder, which may start at `base`.
    pub fn new(name: &str, base: &Path, cache: &Path) -> Self {
        let is_local = base.join(name).is_dir() || name.starts_with(['/', '.']);
        let name =
            if is_local || name.contains('/') { name.to_owned() } else { format!("sentence-transformers/{name}") };
        Self { folder: if is_local { base.join(&name) } else { cache.join(name.replace('/', "--")) }, name, is_local }
    }

    pub fn model(&self) -> PathBuf {
        let places = ["model.onnx", "onnx/model.onnx", "model_quantized.onnx", "onnx/model_quantized.onnx"]
            .map(|place| self.folder.join(place));
        places.iter().find(|place| place.exists()).unwrap_or(&places[0]).clone()
    }

    pub fn tokenizer(&self) -> PathBuf {
        self.folder.join("tokenizer.json")
    }

    pub fn are_present(&self) -> bool {
        self.model().exists() && self.tokenizer().exists()
    }

    pub(super) fn pools_first_token(&self) -> bool {
        let settings =
            std::fs::read(self.folder.join(POOLING)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        settings.is_some_and(|settings: serde_json::Value| settings["pooling_mode_cls_token"] == true)
    }

    /// The model comes last, so that it is there only when all the rest is.
    pub fn sources(&self) -> Vec<Source> {
        let source = |origin: &str, remote: &str, local: &str, sha256| Source {
            url_path: format!("{origin}/{remote}"),
            local: self.folder.join(local),
            sha256,
            is_optional: local == POOLING,
        };
        if self.is_local {
            Vec::new()
        } else if self.name == DEFAULT_MODEL {
            // The same model in 8 bits: a quarter of the size, and as accurate.
            let origin = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
            vec![
                source(
                    origin,
                    "tokenizer.json",
                    "tokenizer.json",
                    Some("da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
                ),
                source(
                    origin,
                    "onnx/model_quantized.onnx",
                    "model.onnx",
                    Some("afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
                ),
            ]
        } else {
            let files = [(POOLING, POOLING), ("tokenizer.json", "tokenizer.json"), ("onnx/model.onnx", "model.onnx")];
            files.map(|(remote, local)| source(&format!("{}/resolve/main", self.name), remote, local, None)).into()
        }
    }

    /// The model's hash, if every file whose hash is known has it.
    pub(super) fn verify(&self) -> Result<String, String> {
        let (mut hashes, sources) = (String::new(), self.sources());
        for path in [self.tokenizer(), self.model()] {
            let hash = sha256(&path).map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
            if sources
                .iter()
                .any(|source| source.local == path && source.sha256.is_some_and(|expected| expected != hash))
            {
                return Err(format!("{} is damaged", path.display()));
            }
            hashes += &hash;
        }
        Ok(crate::digest::short(hashes, 16))
    }
}

pub fn sha256(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(data_encoding::HEXLOWER.encode(&hasher.finalize()))
}
