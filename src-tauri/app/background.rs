//! The tasks that run for as long as the app does.

use std::time::Duration;

use selfcycle_engine::{
    ConfigNews, Engine, FleetWatcher, Happening, IpcRequest, Level, Maintenance,
};
use tauri::AppHandle;
use tauri::async_runtime::spawn;
use tauri_plugin_autostart::ManagerExt;

use crate::state::{AppStatus, State, announce};
use crate::{notifications, relaunch, tray, window};

/// How soon we see what sends no event, such as a new title or an upgrade.
const POLL_FOR_WINDOW: Duration = Duration::from_secs(15);
const POLL_FOR_TRAY: Duration = Duration::from_secs(30);

pub fn start(app: &AppHandle, engine: &'static Engine, duties: Maintenance<'static>) {
    spawn(follow_fleet(app.clone(), engine));
    spawn(notifications::follow(app.clone(), engine));
    spawn(do_duties(app.clone(), engine, duties));
}

async fn follow_fleet(app: AppHandle, engine: &Engine) {
    let state = State::of(&app);
    let mut lookout = FleetWatcher::new(engine, state.config.clone());
    loop {
        let fleet = Some(lookout.list().await);
        if std::mem::replace(&mut state.shared().fleet, fleet.clone()) != fleet {
            announce(&app, "fleet");
            tray::update(&app);
        }
        let _ = (state.acting.read().await, lookout.apply_rules().await);
        tokio::select! {
            () = lookout.changed(if window::is_open(&app) { POLL_FOR_WINDOW } else { POLL_FOR_TRAY }) => {}
            () = state.nudge_fleet.notified() => {}
        }
    }
}

async fn do_duties(app: AppHandle, engine: &Engine, mut duties: Maintenance<'_>) {
    let state = State::of(&app);
    duties
        .note(
            Level::Info,
            &format!("has started as pid {}", std::process::id()),
        )
        .await;
    // The defaults that stand in for a broken file are not the person's wish.
    if let (true, Err(error)) = (engine.config().is_ok(), start_at_login(&app)) {
        duties
            .note(
                Level::Warn,
                &format!("could not change whether it starts at login: {error}"),
            )
            .await;
    }
    let (mut config, mut happening, mut relaunch_problem) =
        (ConfigNews::Same, Happening::Journal, None);
    loop {
        match happening {
            Happening::Journal => read_journal(&app, engine).await,
            Happening::Config(news) => (config, relaunch_problem) = (news, None),
            Happening::Asked(IpcRequest::Relaunch) => state.shared().relaunch_asked = true,
            Happening::Asked(IpcRequest::Show) => window::open(&app, None),
            Happening::Ended => return quit(&app, engine).await,
        }
        let (asked, occupied) = {
            let shared = state.shared();
            (shared.relaunch_asked, shared.occupied.clone())
        };
        let wanted = asked || config == ConfigNews::Changed;
        if wanted && occupied.is_none() && duties.may_relaunch().await {
            let why = if asked {
                "it was asked to"
            } else {
                "its config changed"
            };
            let Err(error) = relaunch::now(&app, engine, &mut duties, why).await else {
                return quit(&app, engine).await;
            };
            duties
                .note(
                    Level::Error,
                    &format!("cannot relaunch, and stays as it is: {error}"),
                )
                .await;
            relaunch_problem = Some(error.to_string());
        }
        if wanted && occupied.is_none() {
            // It could not, and the log says why. Trying again takes a new wish.
            state.shared().relaunch_asked = false;
            config = if config == ConfigNews::Changed {
                ConfigNews::Same
            } else {
                config
            };
        }
        let config_problem = if let ConfigNews::Broken(why) = &config {
            Some(why.clone())
        } else {
            None
        };
        let standing = AppStatus {
            config_problem,
            relaunch_waits_for: occupied.filter(|_| wanted),
            relaunch_problem: relaunch_problem.clone(),
            home: std::env::home_dir(),
        };
        set_standing(&app, &duties, standing).await;
        happening = duties.next().await;
    }
}

pub async fn quit(app: &AppHandle, engine: &Engine) {
    notifications::flush(app, engine).await;
    app.exit(0);
}

async fn read_journal(app: &AppHandle, engine: &Engine) {
    let state = State::of(app);
    announce(app, "journal");
    state.nudge_notifications.notify_one();
    let (Ok(open), Ok(sweeps)) = (engine.cycles(None, 0).await, engine.sweeps(0).await) else {
        return;
    };
    let before = std::mem::replace(&mut state.shared().open_cycles, open.clone());
    if open.len() < before.len() {
        state.nudge_fleet.notify_one();
    }
    if std::mem::replace(&mut state.shared().open_sweeps, sweeps.clone()) != sweeps
        || open != before
    {
        tray::update(app);
    }
}

async fn set_standing(app: &AppHandle, duties: &Maintenance<'_>, standing: AppStatus) {
    let before = std::mem::replace(&mut State::of(app).shared().standing, standing.clone());
    if let (None, Some(what)) = (&before.relaunch_waits_for, &standing.relaunch_waits_for) {
        duties
            .note(
                Level::Info,
                &format!("will relaunch, and is waiting for {what}"),
            )
            .await;
    }
    if standing != before {
        announce(app, "standing");
        tray::update(app);
    }
}

fn start_at_login(app: &AppHandle) -> Result<(), tauri_plugin_autostart::Error> {
    let login = app.autolaunch();
    match State::of(app).config.app.start_at_login {
        // Written anew each time, since the program may have moved.
        true => login.enable(),
        false if login.is_enabled()? => login.disable(),
        false => Ok(()),
    }
}
