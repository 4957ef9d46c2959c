//! Keeping one host's mirror up to date, and passing on its notifications and alerts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use selfcycle_store::journal::{Level, NewEvent};
use selfcycle_store::locks::Role;
use selfcycle_system::clock;

use super::alerts;
use super::frontend::{Frontend, Topic};
use super::news::News;
use super::notifications::wording;
use super::state::Service;
use crate::Result;
use crate::fleet::Fleet;
use crate::hosts::following::{FollowEvent, Following};
use crate::hosts::ids::HasIds;
use crate::hosts::protocol::Subject;
use crate::hosts::{Host, mirror};

/// How old the remembered list may get. A cut writes it at once.
const REMEMBER_EVERY: Duration = Duration::from_secs(30);

struct Follower<'a, F> {
    service: &'a Service,
    frontend: &'a F,
    host: &'a Host,
    /// The host's own list, while the link is up.
    fleet: Option<Fleet>,
    remembered_at: Option<Instant>,
    problem: Option<String>,
    told_until: Option<i64>,
}

/// Never returns. `changed` is told of each change to the mirror.
pub async fn follow(
    service: &Service,
    frontend: &impl Frontend,
    host: &Arc<Host>,
    changed: &impl Fn(Topic),
) {
    let told_until = host
        .memory
        .last_event()
        .filter(|_| service.role == Role::App);
    let mut follower = Follower {
        service,
        frontend,
        host,
        fleet: None,
        remembered_at: None,
        problem: None,
        told_until,
    };
    host.mirror().fleet = mirror::reachable(host.name(), Fleet::default());
    let mut following = Following::new(host.clone());
    loop {
        let subject = Subject::News {
            after_event: follower.told_until,
            alert_after_secs: service.config.alerts.after().as_secs(),
        };
        let problem = match following.next(&subject).await {
            FollowEvent::Update(news) => match follower.take_in(host.parse(news), changed).await {
                Ok(()) => continue,
                Err(error) => error.to_string(),
            },
            FollowEvent::Cut(_) => {
                follower.remember_fleet();
                continue;
            }
            FollowEvent::Unreachable(failure) => host.problem(&failure),
            FollowEvent::End(reply) => host
                .unpack::<()>(reply)
                .err()
                .unwrap_or_else(|| host.misunderstanding())
                .to_string(),
        };
        follower.show_as_unreachable(problem, changed).await;
    }
}

impl<F: Frontend> Follower<'_, F> {
    async fn take_in(&mut self, news: Result<News>, changed: &impl Fn(Topic)) -> Result<()> {
        let Follower { service, host, .. } = *self;
        let mut news = news?;
        news.add_host(host.name());
        if let Some(fleet) = news.fleet {
            host.mirror().fleet = mirror::reachable(host.name(), fleet.clone());
            changed(Topic::Fleet);
            self.fleet = Some(fleet);
            if self
                .remembered_at
                .is_none_or(|at| at.elapsed() >= REMEMBER_EVERY)
            {
                self.remember_fleet();
            }
            if self.problem.take().is_some() {
                self.log(Level::Info, &format!("{} answers again", host.name()))
                    .await;
            }
        }
        if let Some(lists) = news.lists {
            host.mirror().lists = lists;
            changed(Topic::Journal);
        }
        for alert in news.alerts.into_iter().flatten() {
            alerts::pass_on(&service.store, &service.config, host, alert);
        }

        let is_first = self
            .told_until
            .replace(news.told_until)
            .is_none_or(|earlier| earlier > news.told_until);
        if service.role == Role::App && (is_first || !news.notices.is_empty()) {
            host.memory.set_last_event(news.told_until);
            // A notice of no cycle is a sentence, which does not say where it is from.
            for notice in &mut news.notices {
                notice.message = format!("On {}: {}", host.name(), notice.message);
            }
            self.frontend
                .notify(&wording::notifications(
                    &news.notices,
                    news.noticed_cycles,
                    &service.config,
                ))
                .await;
        }
        Ok(())
    }

    fn remember_fleet(&mut self) {
        if let Some(fleet) = &self.fleet {
            self.host.memory.set_fleet(fleet);
            self.remembered_at = Some(Instant::now());
        }
    }

    async fn show_as_unreachable(&mut self, problem: String, changed: &impl Fn(Topic)) {
        if self.problem.as_ref() == Some(&problem) {
            return;
        }
        let host = self.host;
        let last_seen = self
            .fleet
            .take()
            .map(|fleet| (fleet, clock::now()))
            .or_else(|| host.memory.fleet());
        host.mirror().fleet = mirror::unreachable(host.name(), problem.clone(), last_seen);
        host.mirror().lists.keep_only_ended();
        changed(Topic::Journal);
        if self.problem.replace(problem.clone()).is_none() {
            self.log(Level::Warn, &problem).await;
        }
    }

    async fn log(&self, level: Level, message: &str) {
        self.service
            .store
            .note(NewEvent::plain(level, message))
            .await;
    }
}
