//! Short names for texts.

use sha2::{Digest, Sha256};

/// Fit for the name of a file, and gives nothing of the text away.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .take(12)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
