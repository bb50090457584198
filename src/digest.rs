//! Hashes and random names, as lower-case text.

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes` in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

/// The first `digits` hex digits of the SHA-256 of `bytes`.
pub fn short(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    let mut hash = sha256(bytes);
    hash.truncate(digits);
    hash
}

/// `N` bytes from the system's secure source, in hex.
pub fn unguessable<const N: usize>() -> String {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    HEXLOWER.encode(&bytes)
}
