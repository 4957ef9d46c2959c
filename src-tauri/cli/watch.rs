use std::time::Duration;

use selfcycle_engine::{
    Config, ConfigNews, Engine, Error, FleetWatcher, Happening, IpcRequest, Level, Maintenance,
    Result, Role, Span,
};
use tokio::sync::Mutex;

use crate::logs;
use crate::output::{Exit, Output};

/// How soon we see what sends no event, such as an upgrade.
const POLL: Duration = Duration::from_secs(30);

pub async fn run(engine: &Engine, config: Config, output: Output) -> Result<Exit> {
    let taken =
        || Error::Refused("`selfcycle watch` is already running for this state folder".into());
    let duties = Maintenance::new(
        engine,
        engine.take_seat(Role::Watch).await?.ok_or_else(taken)?,
        config.clone(),
    )?;
    // Held while a rule acts, so that our end never cuts an arming in half.
    let acting = Mutex::new(());
    let look_out = async {
        let mut lookout = FleetWatcher::new(engine, config);
        loop {
            lookout.list().await;
            let _ = (acting.lock().await, lookout.apply_rules().await);
            lookout.changed(POLL).await;
        }
    };
    tokio::select! {
        biased;
        (exit, _) = async { (do_duties(engine, duties, output).await, acting.lock().await) } => exit,
        never = look_out => never,
    }
}

/// Prints the log as it grows, which is all that a terminal or a service manager sees of it.
async fn do_duties(engine: &Engine, mut duties: Maintenance<'_>, output: Output) -> Result<Exit> {
    let mut after = engine.last_event().await?;
    duties
        .note(
            Level::Info,
            &format!("has started as pid {}", std::process::id()),
        )
        .await;
    let mut ending = None;
    loop {
        for event in engine
            .events(
                &Span {
                    after,
                    ..Span::default()
                },
                u32::MAX,
            )
            .await?
        {
            output.show(&event, || logs::text(&event));
            after = event.id;
        }
        if let Some(exit) = ending {
            return Ok(exit);
        }
        let why = match duties.next().await {
            Happening::Config(ConfigNews::Changed) => "its config changed",
            Happening::Asked(IpcRequest::Relaunch) if duties.may_relaunch().await => {
                "it was asked to"
            }
            Happening::Ended => {
                ending = Some(Exit::Ok);
                continue;
            }
            Happening::Journal | Happening::Config(_) | Happening::Asked(_) => continue,
        };
        duties
            .note(Level::Info, &format!("exits to be rerun, because {why}"))
            .await;
        ending = Some(Exit::Rerun);
    }
}
