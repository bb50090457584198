//! The `audit` keys: where the audit log goes, and how much of it is kept.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Error, Size, variables::Variables};
use crate::state::StateFolder;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Audit {
    pub output: AuditOutput,
    /// From the config's folder. By default, audit.log in the state folder.
    pub file_path: Option<PathBuf>,
    /// The size at which the file is rotated.
    pub max_size: Size,
    /// How many rotated files are kept.
    pub max_files: usize,
    /// Whether rotated files are compressed with gzip.
    pub compress: bool,
    /// MCP Slim Guard's, and without effect.
    pub max_memory_entries: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuditOutput {
    File,
    /// Stdout is the protocol, so asking for it gives this too.
    #[serde(alias = "stdout")]
    Stderr,
    Off,
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            output: AuditOutput::File,
            file_path: None,
            max_size: Size(10_000_000),
            max_files: 5,
            compress: false,
            max_memory_entries: None,
        }
    }
}

impl Audit {
    /// Makes `filePath` absolute, and notes what has no effect.
    pub(super) fn resolve(&mut self, variables: &Variables, notes: &mut Vec<String>) -> Result<(), Error> {
        if let Some(path) = &mut self.file_path {
            let resolved = variables.path(&path.to_string_lossy());
            *path = resolved.map_err(|problem| Error::new(format!("in audit.filePath, {problem}")))?;
        }
        notes.extend(self.max_memory_entries.map(|_| "`audit.maxMemoryEntries` has no effect".into()));
        Ok(())
    }

    /// The file that the config chooses, if it chooses one.
    pub fn file(&self, state: &StateFolder) -> Option<PathBuf> {
        (self.output == AuditOutput::File).then(|| self.file_path.clone().unwrap_or_else(|| state.path("audit.log")))
    }

    /// The file that the environment adds.
    pub fn second_file() -> Option<PathBuf> {
        std::env::var_os("SLIMGUARD_AUDIT_PATH").filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}
