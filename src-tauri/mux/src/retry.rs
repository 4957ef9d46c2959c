//! How long we wait for a multiplexer, and how often we ask again.

use std::time::Duration;

use crate::pane::MuxError;

/// A call takes about 5 ms.
pub const READ_TIMEOUT: Duration = Duration::from_millis(1500);
/// Longer, since a write is never tried again.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);

/// Repeats `call` while the multiplexer is unresponsive. Only a read is safe to repeat.
pub async fn retried<T, Call>(mut call: impl FnMut() -> Call) -> Result<T, MuxError>
where
    Call: Future<Output = Result<T, MuxError>>,
{
    let mut tries = 1;
    loop {
        match call().await {
            Err(MuxError::Unresponsive(why)) if tries == READ_TRIES => {
                return Err(MuxError::Unresponsive(format!(
                    "{why} (all {READ_TRIES} tries exhausted)"
                )));
            }
            Err(MuxError::Unresponsive(_)) => {
                tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(tries - 1)).await
            }
            answer => return answer,
        }
        tries += 1;
    }
}
