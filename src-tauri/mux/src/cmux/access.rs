//! What gets us through cmux's socket, and what to tell a person when nothing does.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use selfcycle_system::process::{Environment, ProcessTable};
use selfcycle_system::shell::shell_words;

const TOKEN: &str = "CMUX_SOCKET_CAPABILITY";
const PASSWORD: &str = "CMUX_SOCKET_PASSWORD";
const PASSWORD_FILE: &str = ".local/state/cmux/socket-control-password";

const SETTING: &str = "in cmux, set Settings > Automation > Socket Control Mode to Automation";

/// Under the names that cmux gives them, and in memory only.
static HELD: LazyLock<Mutex<Environment>> = LazyLock::new(|| {
    let own = [TOKEN, PASSWORD]
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)));
    Mutex::new(usable(own.collect()))
});

fn held() -> MutexGuard<'static, Environment> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A token is one word of a request's line, so anything more would break the line.
fn usable(mut offered: Environment) -> Environment {
    offered.retain(|name, value| match name.as_str() {
        TOKEN => !value.is_empty() && value.chars().all(|character| character.is_ascii_graphic()),
        name => name == PASSWORD && !value.is_empty(),
    });
    offered
}

/// The secrets that another process of ours needs, as the variables that it reads them from.
pub fn credentials() -> Environment {
    held().clone()
}

pub fn adopt(offered: Environment) {
    held().extend(usable(offered));
}

/// cmux's wrapper strips the token from an agent when its ping fails. The pane's shell still has it.
pub fn inherit(table: &ProcessTable) {
    if token().is_none() {
        let mut ancestors = table
            .lineage(std::process::id() as i32)
            .filter_map(|process| process.invocation());
        adopt(
            ancestors
                .find_map(|mut ancestor| ancestor.env.remove_entry(TOKEN))
                .into_iter()
                .collect(),
        );
    }
}

pub fn token() -> Option<String> {
    held().get(TOKEN).cloned()
}

pub fn password() -> Option<String> {
    let saved = || std::fs::read_to_string(std::env::home_dir()?.join(PASSWORD_FILE)).ok();
    held()
        .get(PASSWORD)
        .cloned()
        .or_else(|| Some(saved()?.trim_matches(['\r', '\n']).into()))
}

pub fn denied() -> String {
    let program = std::env::current_exe().unwrap_or_else(|_| "selfcycle".into());
    format!(
        "cmux admits only programs that were started in its panes; run {} in a cmux pane, or, {SETTING}",
        shell_words([program.to_string_lossy()])
    )
}

pub fn bad_password(tried: bool) -> String {
    let what = if tried {
        "did not accept our password"
    } else {
        "asks for a password, and we have none"
    };
    format!("cmux {what}; set {PASSWORD}, or save it again in cmux's Settings > Automation")
}

pub fn switched_off() -> String {
    format!("cmux is running with no socket; {SETTING}")
}

pub fn watchdog_shut_out() -> String {
    format!(
        "cmux gave this process no {TOKEN}, so it would shut out our detached watchdog; \
         update cmux to 0.64.20 or later, or, {SETTING}"
    )
}
