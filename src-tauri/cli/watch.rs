//! `watch`: the background service with no display.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use clap::Args;
use selfcycle_engine::api::log::event_text;
use selfcycle_engine::api::{Api, ServiceStart, calls};
use selfcycle_engine::service::rerun::SUPERVISED_VARIABLE;
use selfcycle_engine::service::{self, Frontend, ServiceEnd, Topic};
use selfcycle_engine::{Config, LogFilter, RefusalKind, Result, Role};
use serde_json::json;

use crate::output::{Exit, Output, wrapped};

#[derive(Args)]
pub struct Watch {
    /// Instead, have systemd or launchd run it for you, from now on and at each login
    #[arg(long)]
    pub install: bool,
    /// Undo --install
    #[arg(long, conflicts_with = "install")]
    pub remove: bool,
}

impl Watch {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        let changes = if self.install {
            api.call(calls::InstallWatch {}).await?
        } else if self.remove {
            api.call(calls::RemoveWatch {}).await?
        } else {
            return serve(api, output).await;
        };
        output.show(&json!({ "changes": changes }), || {
            changes
                .iter()
                .map(|line| wrapped(line))
                .collect::<Vec<_>>()
                .join("\n")
        });
        Ok(Exit::Ok)
    }
}

async fn serve(api: &Api, output: Output) -> Result<Exit> {
    let config = match api.config() {
        // As in the app, the service reports the mistake, and asks to be rerun once that is mended.
        Err(_) if std::env::var_os(SUPERVISED_VARIABLE).is_some() => Config::default(),
        loaded => loaded?,
    };
    let claimed = api
        .claim_service(Role::Watch, ServiceStart::Fresh, config)
        .await?;
    let Some((service, instance)) = claimed else {
        return Err(RefusalKind::AlreadyRunning
            .because("`selfcycle watch` is already running for this state folder")
            .into());
    };
    let newest = api
        .call(calls::LastEvents {
            filter: LogFilter::default(),
            before: None,
            most: 1,
        })
        .await?;
    let printer = LogPrinter {
        api: api.clone(),
        output,
        last_printed: Arc::new(newest.first().map_or(0, |event| event.id).into()),
    };
    let exit = match service::run(service, printer, instance, std::future::pending()).await? {
        ServiceEnd::Quit => Exit::Ok,
        ServiceEnd::Relaunch(_) => Exit::Rerun,
    };
    // Returning would shut the runtime down under the service's fleet thread, which would then
    // panic.
    std::process::exit(exit as i32)
}

/// Prints the log as it grows. That is all that a terminal or a service manager sees of the
/// service.
#[derive(Clone)]
struct LogPrinter {
    api: Api,
    output: Output,
    last_printed: Arc<AtomicI64>,
}

impl Frontend for LogPrinter {
    async fn changed(&self, topic: Topic) {
        if topic != Topic::Journal {
            return;
        }
        let request = calls::EventsAfter {
            filter: LogFilter::default(),
            after: self.last_printed.load(Ordering::Relaxed),
            most: u32::MAX,
        };
        // The service itself reports a journal that fails.
        for event in self.api.call(request).await.unwrap_or_default() {
            self.output.show(&event, || event_text(&event));
            self.last_printed.store(event.id, Ordering::Relaxed);
        }
    }
}
