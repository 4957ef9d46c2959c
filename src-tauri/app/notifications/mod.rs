//! Showing the engine's notifications on the desktop.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod desktop;

use std::collections::BTreeMap;
use std::time::Duration;

use selfcycle_engine::service::Notification;
use tauri::AppHandle;

pub use self::desktop::{set_up, show, still_open};

/// The notifications that a click could still open, by the desktop's id for each.
pub type StillOpen = BTreeMap<u32, Notification>;

/// `show` returns some milliseconds before the desktop has the notification. If we quit or
/// relaunched in between, the notification would be lost.
const DELIVERY_TIME: Duration = Duration::from_millis(300);

pub async fn show_all(app: &AppHandle, notifications: &[Notification]) {
    for notification in notifications {
        show(app, notification);
    }
    if !notifications.is_empty() {
        tokio::time::sleep(DELIVERY_TIME).await;
    }
}
