use selfcycle_engine::{
    Ask, Config, ConfigNews, Duties, Engine, Error, Happening, Level, Result, Role, Span,
};

use crate::logs;
use crate::output::{Exit, Output};

/// Prints the log as it grows, which is all that a terminal or a service manager sees of it.
pub async fn run(engine: &Engine, config: Config, output: Output) -> Result<Exit> {
    let taken = || Error::Refused("`selfcycle watch` is already running for this state folder".into());
    let mut duties = Duties::new(engine, engine.take_seat(Role::Watch).await?.ok_or_else(taken)?, config)?;
    let mut after = engine.last_event().await?;
    duties.note(Level::Info, &format!("has started as pid {}", std::process::id())).await;
    let mut ending = None;
    loop {
        for event in engine.events(&Span { after, ..Span::default() }, u32::MAX).await? {
            output.show(&event, || logs::text(&event));
            after = event.id;
        }
        if let Some(exit) = ending {
            return Ok(exit);
        }
        let why = match duties.next().await {
            Happening::Config(ConfigNews::Changed) => "its config changed",
            Happening::Asked(Ask::Relaunch) if duties.may_relaunch().await => "it was asked to",
            Happening::Ended => {
                ending = Some(Exit::Ok);
                continue;
            }
            Happening::Journal | Happening::Config(_) | Happening::Asked(_) => continue,
        };
        duties.note(Level::Info, &format!("exits to be rerun, because {why}")).await;
        ending = Some(Exit::Rerun);
    }
}
