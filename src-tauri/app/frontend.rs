//! The app as the front end of the engine's background service.

use selfcycle_engine::service::instance::InstanceLock;
use selfcycle_engine::service::{self, Frontend, Notification, ServiceEnd, Topic, login_item};
use selfcycle_engine::{Config, Level};
use tauri::AppHandle;

use crate::relaunch::{self, Handover};
use crate::state::{AppState, Engine, announce, in_background};
use crate::{notifications, tray, window};

const BACKGROUND_FLAG: &str = "--background";

#[derive(Clone)]
struct Desktop {
    app: AppHandle,
    engine: Engine,
}

/// Runs the service until it ends the app.
pub fn start_service(app: &AppHandle, engine: Engine, instance: InstanceLock) {
    let desktop = Desktop {
        app: app.clone(),
        engine,
    };
    in_background(async move || {
        let Desktop { app, engine } = desktop.clone();
        desktop.apply_start_at_login().await;
        let quit = AppState::of(&app).quit.notified();
        match service::run(engine.service.clone(), desktop, instance, quit).await {
            Ok(ServiceEnd::Quit) => {
                let view = AppState::of(&app).window().view.clone();
                if let Some(drafts) = view.as_deref().and_then(Handover::of_drafts)
                    && let Err(error) = drafts.save(engine.api.paths())
                {
                    tracing::error!("the unsent prompts could not be kept: {error}");
                }
                app.exit(0)
            }
            Ok(ServiceEnd::Relaunch(instance)) => {
                relaunch::start_successor_and_exit(&app, &engine, instance).await
            }
            Err(error) => {
                engine
                    .service
                    .note(Level::Error, &format!("cannot run: {error}"))
                    .await;
                app.exit(1);
            }
        }
    });
}

impl Desktop {
    async fn apply_start_at_login(&self) {
        // While the file is broken we run on the defaults, which are not the person's wish.
        let Ok(config) = Config::load(&self.engine.api.paths().config) else {
            return;
        };
        // At each start, since the program may have moved.
        let applied = relaunch::program().and_then(|program| {
            login_item::apply(config.app.start_at_login, program, BACKGROUND_FLAG)
        });
        if let Err(error) = applied {
            self.engine
                .service
                .note(
                    Level::Warn,
                    &format!("could not change whether it starts at login: {error}"),
                )
                .await;
        }
    }
}

impl Frontend for Desktop {
    async fn changed(&self, topic: Topic) {
        announce(&self.app, topic.into());
        tray::update(&self.app);
    }

    fn show_window(&self) {
        window::open(&self.app, None);
    }

    fn has_open_window(&self) -> bool {
        window::is_open(&self.app)
    }

    async fn notify(&self, notifications: &[Notification]) {
        notifications::show_all(&self.app, notifications).await;
    }

    async fn check_successor(&self) -> Result<(), String> {
        relaunch::check_successor().await
    }

    fn save_for_successor(&self) -> Result<(), String> {
        let handover = Handover {
            window_open: window::is_open(&self.app),
            view: AppState::of(&self.app).window().view.clone(),
            notifications: notifications::still_open(),
        };
        handover
            .save(self.engine.api.paths())
            .map_err(|error| error.to_string())
    }
}
