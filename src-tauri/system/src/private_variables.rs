//! Variables that tune a library in this process, and that the person's programs must not inherit.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Leaves alone a variable that the person has set.
///
/// # Safety
/// No other thread may have started yet.
pub unsafe fn set(name: &'static str, value: &str) {
    if std::env::var_os(name).is_none() {
        // SAFETY: no other thread can be reading the environment.
        unsafe { std::env::set_var(name, value) };
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        names.push(name);
    }
}

pub fn remove_from(command: &mut Command) {
    for name in NAMES.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        command.env_remove(name);
    }
}
