//! Showing the engine's notifications on the desktop.

use std::time::Duration;

use selfcycle_engine::service::{Destination, Notification};
use serde::Deserialize;
use tauri::AppHandle;
use tauri_plugin_notification::NotificationExt;

use crate::window;

/// The plugin returns some milliseconds before the desktop has the notification, and never confirms it.
/// If we quit or relaunched in between, the notification would be lost.
const DELIVERY_TIME: Duration = Duration::from_millis(300);
/// The key under which a notification carries its [`Destination`].
const OPENS: &str = "opens";

pub fn open_window_on_click(app: &AppHandle) {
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

pub async fn show_all(app: &AppHandle, notifications: &[Notification]) {
    for notification in notifications {
        show(app, notification);
    }
    if !notifications.is_empty() {
        tokio::time::sleep(DELIVERY_TIME).await;
    }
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
    if cfg!(target_os = "linux") {
        body.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    } else {
        body.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_stays_text() {
        let body = "<i>R&amp;D</i>";
        let shown = if cfg!(target_os = "linux") {
            "&lt;i&gt;R&amp;amp;D&lt;/i&gt;"
        } else {
            body
        };
        assert_eq!(escaped(body), shown);
    }
}
