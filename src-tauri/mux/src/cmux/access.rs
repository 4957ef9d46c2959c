//! The credentials for cmux's socket, and what to tell the user when cmux refuses us.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use selfcycle_system::process::{Environment, ProcessTable};
use selfcycle_system::shell::shell_words;

const TOKEN: &str = "CMUX_SOCKET_CAPABILITY";
const PASSWORD: &str = "CMUX_SOCKET_PASSWORD";
const PASSWORD_FILE: &str = ".local/state/cmux/socket-control-password";

const SETTING_ADVICE: &str =
    "in cmux, set Settings > Automation > Socket Control Mode to Automation";

/// The token and the password, keyed by cmux's variable names. Kept in memory only.
static CREDENTIALS: LazyLock<Mutex<Environment>> = LazyLock::new(|| {
    let own = [TOKEN, PASSWORD]
        .into_iter()
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)));
    Mutex::new(usable(own.collect()))
});

fn lock_credentials() -> MutexGuard<'static, Environment> {
    CREDENTIALS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps only a usable token and password. A token is one word of a request's line, so it may have
/// no whitespace.
fn usable(mut offered: Environment) -> Environment {
    offered.retain(|name, value| match name.as_str() {
        TOKEN => !value.is_empty() && value.chars().all(|character| character.is_ascii_graphic()),
        name => name == PASSWORD && !value.is_empty(),
    });
    offered
}

/// The secrets that another process of ours needs, as the variables that it reads them from.
pub fn credentials() -> Environment {
    lock_credentials().clone()
}

pub fn adopt(offered: Environment) {
    lock_credentials().extend(usable(offered));
}

/// cmux's wrapper strips the token from an agent when the wrapper's ping fails. The pane's shell
/// still has the token.
pub fn inherit(table: &ProcessTable) {
    if token().is_some() {
        return;
    }
    let inherited = table
        .lineage(std::process::id() as i32)
        .filter_map(|process| process.invocation())
        .find_map(|mut ancestor| ancestor.env.remove_entry(TOKEN));
    if let Some(variable) = inherited {
        adopt(Environment::from([variable]));
    }
}

pub fn token() -> Option<String> {
    lock_credentials().get(TOKEN).cloned()
}

pub fn password() -> Option<String> {
    let saved = || std::fs::read_to_string(std::env::home_dir()?.join(PASSWORD_FILE)).ok();
    lock_credentials()
        .get(PASSWORD)
        .cloned()
        .or_else(|| Some(saved()?.trim_matches(['\r', '\n']).into()))
}

/// Why cmux keeps us out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Denial {
    NotInPane,
    NoPassword,
    WrongPassword,
    SwitchedOff,
}

impl Denial {
    /// The cause, and every way to mend it.
    pub fn text(self) -> String {
        let password_advice = |what: &str| {
            format!("cmux {what}; set {PASSWORD}, or save it again in cmux's Settings > Automation")
        };
        match self {
            Denial::NotInPane => {
                let program = std::env::current_exe().unwrap_or_else(|_| "selfcycle".into());
                format!(
                    "cmux admits only programs that were started in its panes; run {} in a cmux \
                     pane, or, {SETTING_ADVICE}",
                    shell_words([program.to_string_lossy()])
                )
            }
            Denial::NoPassword => password_advice("asks for a password, and we have none"),
            Denial::WrongPassword => password_advice("did not accept our password"),
            Denial::SwitchedOff => format!("cmux is running with no socket; {SETTING_ADVICE}"),
        }
    }

    /// The one step that lets an app from Finder in for good.
    pub fn step(self) -> &'static str {
        match self {
            Denial::NotInPane | Denial::SwitchedOff => SETTING_ADVICE,
            Denial::NoPassword | Denial::WrongPassword => {
                "in cmux, save the socket's password again under Settings > Automation"
            }
        }
    }
}

pub fn watchdog_shut_out() -> String {
    format!(
        "cmux gave this process no {TOKEN}, so it would shut out our detached watchdog; \
         update cmux to 0.64.20 or later, or, {SETTING_ADVICE}"
    )
}
