//! The local files that an MCP server runs.

use std::path::{Path, PathBuf};

use selfcycle_cycle::Time;
use selfcycle_system::clock;
use serde_json::Value;

use crate::words::listed;

/// An argument that is another kind of file may be the server's data, which changes all the time.
const CODE_EXTENSIONS: &str =
    "bash cjs dll exs go jar js jsx lua mjs mts php pl py rb sh ts tsx zsh";

/// `server` has a `command` and its `args`. `locate` gives the path that one of those words means.
pub fn files(server: &Value, locate: impl Fn(&str) -> PathBuf) -> Vec<PathBuf> {
    let is_script = |word: &&str| {
        let extension = Path::new(word).extension().and_then(|end| end.to_str());
        extension.is_some_and(|end| listed(CODE_EXTENSIONS, end))
    };
    let program = server["command"].as_str().filter(|word| word.contains('/'));
    let args = server["args"].as_array().into_iter().flatten();
    let words = program
        .into_iter()
        .chain(args.filter_map(Value::as_str).filter(is_script));
    words.map(locate).filter(|file| file.is_file()).collect()
}

/// When one of the files was last written.
pub fn written_at(code: &[PathBuf]) -> Option<Time> {
    let now = clock::now();
    // A time in the future would outlast every restart.
    code.iter()
        .filter_map(|file| clock::modified(file))
        .filter(|at| *at <= now)
        .max()
}
