//! Notifications on Linux.
//!
//! The server tells only a notification's sender of a click. So after a relaunch we put each
//! notification that is still open in its own place again, which makes us its sender.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use selfcycle_engine::Paths;
use selfcycle_engine::service::Notification;
use tauri::AppHandle;

use super::StillOpen;
use crate::window;

/// The action that a click on a notification's body invokes.
const CLICK: &str = "default";

fn open_notifications() -> MutexGuard<'static, StillOpen> {
    static OPEN: Mutex<StillOpen> = Mutex::new(BTreeMap::new());
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn set_up(app: &AppHandle, _paths: &Paths, inherited: StillOpen) {
    for (id, notification) in inherited {
        post(app, notification, Some(id));
    }
}

pub fn still_open() -> StillOpen {
    open_notifications().clone()
}

pub fn show(app: &AppHandle, notification: &Notification) {
    post(app, notification.clone(), None);
}

fn post(app: &AppHandle, notification: Notification, replaces: Option<u32>) {
    let app = app.clone();
    // The thread lasts until the notification is clicked or closed.
    std::thread::spawn(move || {
        let mut message = notify_rust::Notification::new();
        message
            .appname("Selfcycle")
            .auto_icon()
            .summary(&notification.title)
            .body(&escaped(&notification.body))
            .action(CLICK, "Open");
        if let Some(id) = replaces {
            message.id(id);
        }
        let shown = match message.show() {
            Ok(shown) => shown,
            Err(error) => return tracing::error!("a notification could not be shown: {error}"),
        };
        let id = shown.id();
        open_notifications().insert(id, notification.clone());
        shown.wait_for_action(|action| {
            if action == CLICK {
                window::open(&app, Some(notification.opens));
            }
        });
        open_notifications().remove(&id);
    });
}

/// Linux's notification servers read the body as markup.
fn escaped(body: &str) -> String {
    body.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_stays_text() {
        assert_eq!(escaped("<i>R&amp;D</i>"), "&lt;i&gt;R&amp;amp;D&lt;/i&gt;");
    }
}
