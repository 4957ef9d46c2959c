//! Giving a new agent its prompt on standard input, where `ps` does not show it.

use std::io::{self, PipeReader, PipeWriter, Write};

use selfcycle_agent::{AgentKind, Launch};

/// A pipe that holds the whole prompt, so that our own death cannot cut the prompt short.
/// Unlike a file, a pipe cannot be read a second time by an agent that restarts itself.
///
/// `None` where the prompt has to be typed instead, once the agent is up.
pub fn containing(prompt: &str, kind: AgentKind, launch: &Launch) -> Option<PipeReader> {
    // A wrapper may read standard input itself. A wrapper may also widen the agent's permissions,
    // and the agent would then act on the prompt before we had noticed.
    if !kind.adapter().is_own_program(&launch.program) {
        return None;
    }
    let (reader, mut writer) = pipe_for(prompt.len()).ok()?;
    writer.write_all(prompt.as_bytes()).ok()?;
    Some(reader)
}

#[cfg(target_os = "linux")]
fn pipe_for(bytes: usize) -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::pipe::fcntl_setpipe_size(&writer, bytes)?;
    Ok((reader, writer))
}

/// On macOS, an agent whose standard input is not its terminal has been reported deaf to the
/// keyboard.
#[cfg(not(target_os = "linux"))]
fn pipe_for(_: usize) -> io::Result<(PipeReader, PipeWriter)> {
    Err(io::ErrorKind::Unsupported.into())
}
