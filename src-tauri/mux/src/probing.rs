//! The part of `doctor --probe` that is the same for every multiplexer.
//!
//! The findings are meant for a bug tracker, so they hold no title, id or screen text.

use std::path::Path;
use std::time::{Duration, Instant};

use selfcycle_cycle::LAUNCHER_DUE;

use crate::backend::Finding;
use crate::pane::{Capture, Key, MuxError, PaneHandle};

pub const SCRATCH_WORKSPACE: &str = "Selfcycle probe";

/// A new terminal prints its first line in under a second.
const APPEAR_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Prints its argument, and then each line of its input.
const SCRIPT: &str = r#"echo "ready [$1]"; while IFS= read -r line; do echo "got [$line]"; done"#;
const AWKWARD_ARGUMENT: &str = "a 'b' $c é";

/// What a call showed, or what went wrong.
pub type Outcome = Result<String, String>;

/// The multiplexer's own name for each call.
pub struct CallNames {
    pub respawn: &'static str,
    pub read: &'static str,
    pub type_text: &'static str,
    pub press: &'static str,
    pub paste: &'static str,
}

/// Respawns the pane with a script, and types into the script. Returns false if it did not start.
pub async fn try_terminal(
    pane: &dyn PaneHandle,
    names: &CallNames,
    findings: &mut Vec<Finding>,
) -> bool {
    let mut note = |name, finding| findings.push((name, finding));
    let script = ["/bin/sh", "-c", SCRIPT, "probe", AWKWARD_ARGUMENT].map(String::from);
    let began = Instant::now();
    let respawned = pane.respawn(&script, Path::new("/")).await;
    note(names.respawn, describe("accepted", respawned));
    let ready = wait_for_text(pane, &format!("ready [{AWKWARD_ARGUMENT}]")).await;
    let keys_only = ready.as_ref().map(|ready| ready.screen.keys_only).ok();
    note(
        names.read,
        describe("shows the command running, with its argument whole", ready),
    );
    // If the script did not start, the keys would go to a shell.
    let Some(keys_only) = keys_only else {
        return false;
    };
    let took = began.elapsed();
    let start_time = format!(
        "{} ms, where a launcher has {} s",
        took.as_millis(),
        LAUNCHER_DUE.as_secs()
    );
    note(
        "start time",
        if took < LAUNCHER_DUE {
            Ok(start_time)
        } else {
            Err(start_time)
        },
    );

    let typed = pane.type_text("typed é").await;
    note(names.type_text, check_echo(pane, "typed é", typed).await);

    let typed = pane.type_text("kept!").await;
    let erased = pane.press(Key::Backspace, 1).await;
    note(
        names.press,
        check_echo(pane, "kept", typed.and(erased)).await,
    );

    let paste = if keys_only {
        Ok("absent, so prompts are typed key by key".into())
    } else {
        let pasted = pane.paste("pasted").await;
        let typed = pane.type_text(" on").await;
        check_echo(pane, "pasted on", pasted.and(typed)).await
    };
    note(names.paste, paste);
    true
}

pub fn describe<T>(what: &str, outcome: Result<T, MuxError>) -> Outcome {
    outcome
        .map(|_| what.into())
        .map_err(|error| error.to_string())
}

/// Presses Enter, and waits for the script to print `line` back.
async fn check_echo(pane: &dyn PaneHandle, line: &str, entered: Result<(), MuxError>) -> Outcome {
    let echoed = async {
        entered?;
        pane.press(Key::Enter, 1).await?;
        wait_for_text(pane, &format!("got [{line}]")).await
    };
    describe("arrived as sent", echoed.await)
}

async fn wait_for_text(pane: &dyn PaneHandle, text: &str) -> Result<Capture, MuxError> {
    eventually(&format!("`{text}`"), async || {
        let capture = pane.capture().await?;
        let has_text = capture.screen.excerpt().contains(text);
        Ok(has_text.then_some(capture))
    })
    .await
}

pub async fn eventually<T>(
    what: &str,
    found: impl AsyncFn() -> Result<Option<T>, MuxError>,
) -> Result<T, MuxError> {
    let started = Instant::now();
    while started.elapsed() < APPEAR_TIMEOUT {
        if let Some(found) = found().await? {
            return Ok(found);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Err(MuxError::Unresponsive(format!(
        "{what} did not appear in {} s",
        APPEAR_TIMEOUT.as_secs()
    )))
}
