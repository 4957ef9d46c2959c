//! Notifications on Linux, through Tauri's plugin.

use selfcycle_engine::Paths;
use selfcycle_engine::service::{Destination, Notification};
use serde::Deserialize;
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::window;

/// The key under which a notification carries its [`Destination`].
const OPENS: &str = "opens";

/// Makes a click open the window.
pub fn set_up(app: &AppHandle, _paths: &Paths) {
    let handle = app.clone();
    let _ = app.notification().on_action(move |action| {
        if action.action_id() == "tap" {
            let opens = action
                .notification()
                .and_then(|notification| notification.extra().get(OPENS));
            let destination = opens.and_then(|opens| Destination::deserialize(opens).ok());
            window::open(&handle, destination);
        }
    });
}

pub fn show(app: &AppHandle, notification: &Notification) {
    let builder = app
        .notification()
        .builder()
        .title(&notification.title)
        .body(escaped(&notification.body))
        .extra(OPENS, &notification.opens);
    if let Err(error) = builder.show() {
        tracing::error!("a notification could not be shown: {error}");
    }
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
