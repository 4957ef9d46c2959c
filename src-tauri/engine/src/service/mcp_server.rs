//! An agent's own cycles as MCP tools, for an agent whose sandbox keeps its commands from us.
//!
//! This runs outside that sandbox, and the agent need not ask before it calls a tool. So no tool takes
//! a command, a path, a flag or another agent.

use std::io::{self, BufRead, Write};
use std::process::{Command, Stdio};

use selfcycle_agent::{THREAD_VARIABLE, path_outside_sandbox};
use selfcycle_system::Doing;
use selfcycle_system::process::{Environment, ProcessId, os_text};
use serde_json::{Value, json};

const METHOD_NOT_FOUND: i32 = -32601;

/// A command of ours. A tool's `prompt` goes to its standard input.
struct Tool {
    command: &'static str,
    description: &'static str,
    takes_prompt: bool,
    /// Each becomes the flag of its name.
    options: &'static [(&'static str, &'static str)],
}

const TOOLS: [Tool; 6] = [
    Tool {
        command: "refresh",
        description: "Restart yourself on this conversation once your turn has ended, to load a new MCP server, \
                      plugin or AGENTS.md. You then get the prompt.",
        takes_prompt: true,
        options: &[
            ("model", "Another model to come back with"),
            ("effort", "Another reasoning effort"),
        ],
    },
    Tool {
        command: "compact",
        description: "Compact your conversation once your turn has ended. You then get the prompt.",
        takes_prompt: true,
        options: &[],
    },
    Tool {
        command: "handoff",
        description: "Once your turn has ended, write a note, and go on from it and the prompt in a fresh conversation.",
        takes_prompt: true,
        options: &[],
    },
    Tool {
        command: "message",
        description: "Leave yourself the prompt that goes on from the end of this turn. It may have 8 KB.",
        takes_prompt: true,
        options: &[],
    },
    Tool {
        command: "send",
        description: "Give yourself a prompt later, as after a long build.",
        takes_prompt: true,
        options: &[("in", "How long from now, as in 20m")],
    },
    Tool {
        command: "checkpoints",
        description: "Show your checkpoints.",
        takes_prompt: false,
        options: &[],
    },
];

/// Answers one request on each line, until standard input ends.
pub fn main() -> crate::Result<()> {
    Ok(serve().doing(|| "serve the agent's tools".into())?)
}

fn serve() -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?).unwrap_or_default();
        let Some(id) = request.get("id") else {
            continue;
        };
        let mut reply = match answer(
            request["method"].as_str().unwrap_or_default(),
            &request["params"],
        ) {
            Some(result) => json!({ "result": result }),
            None => {
                json!({ "error": { "code": METHOD_NOT_FOUND, "message": "there is no such method" } })
            }
        };
        reply["jsonrpc"] = "2.0".into();
        reply["id"] = id.clone();
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

fn answer(method: &str, params: &Value) -> Option<Value> {
    Some(match method {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "selfcycle", "version": env!("CARGO_PKG_VERSION") },
        }),
        "ping" => json!({}),
        "tools/list" => json!({ "tools": TOOLS.each_ref().map(Tool::listing) }),
        "tools/call" => {
            let tool = TOOLS.iter().find(|tool| params["name"] == tool.command)?;
            let (succeeded, text) = tool
                .call(params)
                .unwrap_or_else(|error| (false, format!("SELFCYCLE_ABORT {error}")));
            json!({ "content": [{ "type": "text", "text": text }], "isError": !succeeded })
        }
        _ => return None,
    })
}

impl Tool {
    fn listing(&self) -> Value {
        let prompt = (
            "prompt",
            "Name the task, the next step, and what must not be done again, this call included",
        );
        let arguments = self
            .options
            .iter()
            .copied()
            .chain(self.takes_prompt.then_some(prompt));
        let properties = arguments.map(|(name, about)| {
            (
                name.to_owned(),
                json!({ "type": "string", "description": about }),
            )
        });
        json!({
            "name": self.command,
            "description": self.description,
            "inputSchema": { "type": "object", "properties": Value::Object(properties.collect()) },
            "annotations": { "destructiveHint": false, "openWorldHint": false },
        })
    }

    /// Whether the command has succeeded, and what it printed.
    fn call(&self, params: &Value) -> io::Result<(bool, String)> {
        let (arguments, caller) = (&params["arguments"], &params["_meta"]);
        let thread = caller["threadId"]
            .as_str()
            .ok_or(io::Error::other("the call names no thread"))?;
        if caller["sessionId"]
            .as_str()
            .is_some_and(|root| root != thread)
        {
            return Err(io::Error::other(
                "a subagent has no pane of its own; leave this to the main agent",
            ));
        }
        let mut env = agents_environment();
        env.insert("PATH".into(), path_outside_sandbox(&env, thread));
        // An upgrade may have replaced our file, and the name that we were started by leads to the new one.
        let mut command = Command::new(std::env::args_os().next().unwrap_or_default());
        command
            .arg(self.command)
            .envs(os_text::decode_environment(&env));
        for (name, _) in self.options {
            command.args(
                arguments[name]
                    .as_str()
                    .map(|value| format!("--{name}={value}")),
            );
        }
        let prompt = arguments["prompt"].as_str().filter(|_| self.takes_prompt);
        command
            .args(prompt.map(|_| "--prompt-file=-"))
            .env(THREAD_VARIABLE, thread);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // A command that refuses a large prompt stops reading it, and says why.
            let _ = input.write_all(prompt.unwrap_or_default().as_bytes());
        }
        let output = child.wait_with_output()?;
        let printed = [output.stdout, output.stderr].concat();
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&printed).into(),
        ))
    }
}

/// An MCP server gets a bare environment. Its parent has the variables that find our state folder and
/// the multiplexer.
fn agents_environment() -> Environment {
    let parent =
        ProcessId::of(std::os::unix::process::parent_id() as i32).and_then(ProcessId::process);
    parent
        .and_then(|parent| parent.invocation())
        .unwrap_or_default()
        .env
}
