//! Running the command of `--check`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use selfcycle_agent::Launch;
use selfcycle_system::guard::Guard;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

/// A check that prints more than this is stuck in a loop, and is killed.
const OUTPUT_LIMIT_MB: usize = 100;
/// How much of the output's end is kept for redaction. The line that marks a secret can be far above
/// the secret's end.
const KEPT_BYTES: usize = 64 * 1024;
/// The check reaches the shell in this variable, because every user can read a process's arguments.
const CHECK_VARIABLE: &str = "SELFCYCLE_CHECK";

pub struct Failure {
    pub how: String,
    /// The end of the output, not redacted.
    pub output: String,
}

#[derive(Default)]
struct Output {
    end: Vec<u8>,
    total: usize,
}

/// Runs the command in the agent's folder and environment. Returns `None` if it passes.
///
/// The check dies with this future, and with this process.
pub async fn run(script: &str, launch: &Launch) -> io::Result<Option<Failure>> {
    let guard = Guard::start("kill -s KILL 0", &[])?;
    let (reader, writer) = io::pipe()?;
    let mut command = launch.command("/bin/sh");
    command
        .env(CHECK_VARIABLE, script)
        .arg("-c")
        .arg(format!(r#"eval "${CHECK_VARIABLE}""#));
    command
        .process_group(guard.process_group())
        .stdin(Stdio::null());
    command.stdout(writer.try_clone()?).stderr(writer);
    let mut child = tokio::process::Command::from(command).spawn()?;
    let mut pipe = Receiver::from_owned_fd(reader.into())?;

    let mut output = Output::default();
    let mut block = vec![0; KEPT_BYTES];
    let mut is_open = true;
    let status = loop {
        tokio::select! {
            read = pipe.read(&mut block), if is_open => {
                let length = read?;
                is_open = length > 0;
                output.add(&block[..length]);
                if output.total > OUTPUT_LIMIT_MB * 1024 * 1024 {
                    return Ok(Some(output.failure(format!("it printed over {OUTPUT_LIMIT_MB} MB, and was killed"))));
                }
            }
            status = child.wait() => break status?,
        }
    };
    // What the check wrote last is still in the pipe, which holds one block at most.
    let pipe = pipe.into_nonblocking_fd()?;
    let length = rustix::io::read(&pipe, &mut block).unwrap_or(0);
    output.add(&block[..length]);
    // A server that the check has left running would die at its next write to a closed pipe.
    if rustix::io::read(&pipe, &mut block) != Ok(0) {
        rustix::io::ioctl_fionbio(&pipe, false)?;
        std::process::Command::new("/bin/cat")
            .stdin(pipe)
            .stdout(Stdio::null())
            .spawn()?;
    }
    guard.dismiss();
    Ok((!status.success()).then(|| output.failure(status.to_string())))
}

impl Output {
    fn add(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        self.end.extend_from_slice(bytes);
        self.end.drain(..self.end.len().saturating_sub(KEPT_BYTES));
    }

    fn failure(&self, how: String) -> Failure {
        let text = String::from_utf8_lossy(&self.end);
        // The first word may be the second half of a secret, which the redactor would not recognise.
        let is_cut = self.total > self.end.len();
        let output = text
            .trim_start_matches(|character: char| is_cut && !character.is_whitespace())
            .into();
        Failure { how, output }
    }
}
