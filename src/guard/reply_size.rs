//! The bound on one reply, past which hosts disconnect.

use super::{Code, Refusal};
use crate::wire::{Json, MAX_REPLY_BYTES};

/// Room in a frame for the envelope and any notice.
const ENVELOPE_BYTES: usize = 4096;

pub fn fits(reply: &Json) -> bool {
    reply.text().len() + ENVELOPE_BYTES <= MAX_REPLY_BYTES
}

pub fn too_large(result_ref: Option<String>) -> Refusal {
    let message = format!("The result is over the {MAX_REPLY_BYTES} bytes at which hosts disconnect.");
    let refusal =
        |hint| Refusal::new(Code::OutputTooLarge, &message, hint).after_sending().with("limit", &MAX_REPLY_BYTES);
    match result_ref {
        Some(result_ref) => {
            refusal("It is stored: read_result gives its text, and `slimguard results show --raw` all of it.")
                .with("result_ref", &result_ref)
        }
        None => refusal("Ask for less."),
    }
}
