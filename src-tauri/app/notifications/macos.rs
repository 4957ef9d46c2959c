//! Notifications on macOS, through its own notification centre.
//!
//! Tauri's plugin keeps a thread and a timer for each notification until it is clicked, and hides a
//! refusal.

use std::sync::LazyLock;

use block2::{DynBlock, RcBlock};
use objc2::rc::Retained;
use objc2::runtime::{Bool, ProtocolObject};
use objc2::{AnyThread, DefinedClass, define_class, msg_send};
use objc2_foundation::{NSError, NSObject, NSObjectProtocol, NSString, NSUUID};
use objc2_user_notifications::{
    UNAuthorizationOptions, UNMutableNotificationContent, UNNotification,
    UNNotificationPresentationOptions, UNNotificationRequest, UNNotificationResponse,
    UNUserNotificationCenter, UNUserNotificationCenterDelegate,
};
use selfcycle_engine::run::spawner::Program;
use selfcycle_engine::service::Notification;
use selfcycle_engine::{Paths, bundle_of, set_app_notifies};
use tauri::AppHandle;

use crate::state::AppState;
use crate::window;

/// Outside a bundle, any call of the notification centre ends the process.
static IS_IN_BUNDLE: LazyLock<bool> = LazyLock::new(|| {
    Program::own().is_ok_and(|program| bundle_of(program.original_path()).is_some())
});

define_class!(
    // SAFETY: `NSObject` asks nothing of a subclass, and `Delegate` does not implement `Drop`.
    #[unsafe(super(NSObject))]
    #[name = "SelfcycleNotificationDelegate"]
    #[ivars = AppHandle]
    struct Delegate;

    unsafe impl NSObjectProtocol for Delegate {}

    // SAFETY: each method has the signature that the protocol gives it.
    unsafe impl UNUserNotificationCenterDelegate for Delegate {
        #[unsafe(method(userNotificationCenter:didReceiveNotificationResponse:withCompletionHandler:))]
        fn clicked(
            &self,
            _center: &UNUserNotificationCenter,
            response: &UNNotificationResponse,
            done: &DynBlock<dyn Fn()>,
        ) {
            let id = response.notification().request().identifier().to_string();
            let destination = id
                .split_once(' ')
                .and_then(|(_, json)| serde_json::from_str(json).ok());
            window::open(self.ivars(), destination);
            done.call(());
        }

        /// By default, macOS shows nothing for the app that is in front.
        #[unsafe(method(userNotificationCenter:willPresentNotification:withCompletionHandler:))]
        fn will_present(
            &self,
            _center: &UNUserNotificationCenter,
            _notification: &UNNotification,
            present: &DynBlock<dyn Fn(UNNotificationPresentationOptions)>,
        ) {
            present
                .call((UNNotificationPresentationOptions::Banner
                    | UNNotificationPresentationOptions::List,));
        }
    }
);

/// macOS gives a click to whichever process of the app is running, so there is nothing to hand over.
pub fn still_open() -> super::StillOpen {
    super::StillOpen::new()
}

/// Asks to notify, and makes a click open the window. Until macOS agrees, cmux shows our notifications.
pub fn set_up(app: &AppHandle, paths: &Paths, _inherited: super::StillOpen) {
    set_app_notifies(paths, false);
    if !*IS_IN_BUNDLE {
        return;
    }
    let delegate = Delegate::alloc().set_ivars(app.clone());
    // SAFETY: `init` is `NSObject`'s own initialiser.
    let delegate: Retained<Delegate> = unsafe { msg_send![super(delegate), init] };
    let center = UNUserNotificationCenter::currentNotificationCenter();
    center.setDelegate(Some(ProtocolObject::from_ref(&*delegate)));
    // The centre does not keep its delegate alive.
    std::mem::forget(delegate);

    ask_permission(paths);
}

/// macOS asks the person only once. After that, this reads their current setting.
fn ask_permission(paths: &Paths) {
    let center = UNUserNotificationCenter::currentNotificationCenter();
    let paths = paths.clone();
    let answered = RcBlock::new(move |is_granted: Bool, _: *mut NSError| {
        set_app_notifies(&paths, is_granted.as_bool());
    });
    center.requestAuthorizationWithOptions_completionHandler(
        UNAuthorizationOptions::Alert,
        &answered,
    );
}

pub fn show(app: &AppHandle, notification: &Notification) {
    if !*IS_IN_BUNDLE {
        return;
    }
    if let Ok(engine) = AppState::of(app).engine() {
        ask_permission(engine.api.paths());
    }
    let content = UNMutableNotificationContent::new();
    content.setTitle(&NSString::from_str(&notification.title));
    content.setBody(&NSString::from_str(&notification.body));
    // The id carries the destination, so that a click works after a relaunch too.
    let destination = serde_json::json!(notification.opens);
    let id = NSString::from_str(&format!("{} {destination}", NSUUID::new().UUIDString()));
    let request = UNNotificationRequest::requestWithIdentifier_content_trigger(&id, &content, None);
    UNUserNotificationCenter::currentNotificationCenter()
        .addNotificationRequest_withCompletionHandler(&request, None);
}
