//! Reading the logs of one or several machines as one log.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use selfcycle_store::journal::{Event, LogFilter};

use super::pages::{LogPage, PAGE_SIZE, Page, Position, check_filter, take_machine};
use crate::Result;
use crate::api::host::Api;
use crate::hosts::following::Backoff;
use crate::hosts::{CallKind, Machine, ids};

/// While several machines are followed, a host that takes longer has its events come later.
const SLOW_AFTER: Duration = Duration::from_millis(300);

/// Reads the matching events in order. At the log's end it can be asked again, for any new events.
pub struct LogReader<'a> {
    api: &'a Api,
    filter: LogFilter,
    sources: Vec<Source<'a>>,
    /// A host that goes out of reach is then waited for.
    follows: bool,
}

struct Source<'a> {
    machine: Machine,
    position: Position,
    /// Read, and held back while another machine may have earlier events.
    events: VecDeque<Event>,
    has_more: bool,
    reading: Option<LocalBoxFuture<'a, Result<Page>>>,
    has_failed: bool,
}

impl<'a> LogReader<'a> {
    /// Starts so that the last `most` matching events of each machine come first.
    pub fn new(api: &'a Api, mut filter: LogFilter, most: u32) -> Result<LogReader<'a>> {
        check_filter(&filter)?;
        let machines =
            take_machine(api, &mut filter)?.map_or(api.scope.clone(), |machine| vec![machine]);
        let source = |machine| Source {
            machine,
            position: Position::Last(most),
            events: VecDeque::new(),
            has_more: true,
            reading: None,
            has_failed: false,
        };
        Ok(LogReader {
            api,
            filter,
            sources: machines.into_iter().map(source).collect(),
            follows: false,
        })
    }

    pub fn following(self) -> LogReader<'a> {
        LogReader {
            follows: true,
            ..self
        }
    }

    /// No file of ours changes when a host's log grows.
    pub fn reads_a_host(&self) -> bool {
        self.sources
            .iter()
            .any(|source| source.machine != Machine::Local)
    }

    /// Changes with any new event, whether or not that matches.
    pub fn position(&self) -> i64 {
        let id = |source: &Source<'_>| match source.position {
            Position::After(id) => id,
            Position::Last(_) => 0,
        };
        self.sources.iter().map(id).fold(0, i64::wrapping_add)
    }

    /// Empty at the log's end.
    pub async fn next_page(&mut self) -> Result<Vec<Event>> {
        self.read_each().await?;
        // Beyond this time, a machine has events that we have not read yet.
        let unfinished = self.sources.iter().filter(|source| source.has_more);
        let horizon = unfinished
            .filter_map(|source| source.events.iter().map(|event| event.at).max())
            .min();
        let mut page = Vec::new();
        while let Some(event) = self.take_earliest(horizon.unwrap_or(i64::MAX)) {
            page.push(event);
        }
        Ok(page)
    }

    fn take_earliest(&mut self, horizon: i64) -> Option<Event> {
        let is_due = |source: &&mut Source<'_>| {
            source
                .events
                .front()
                .is_some_and(|event| event.at <= horizon)
        };
        let earliest = self
            .sources
            .iter_mut()
            .filter(is_due)
            .min_by_key(|source| source.events[0].at)?;
        earliest.events.pop_front()
    }

    async fn read_each(&mut self) -> Result<()> {
        let LogReader { api, follows, .. } = *self;
        let is_alone = self.sources.len() == 1;
        let call_kind = if follows || is_alone {
            CallKind::Read
        } else {
            CallKind::Survey
        };
        let filter = &self.filter;
        let read = async |source: &mut Source<'a>| {
            let request = LogPage {
                filter: filter.clone(),
                from: source.position,
            };
            let machine = source.machine.clone();
            let reading = source.reading.get_or_insert_with(|| {
                read_page(api, machine, request, call_kind, follows).boxed_local()
            });
            let outcome = if follows && !is_alone && source.machine != Machine::Local {
                let Ok(outcome) = tokio::time::timeout(SLOW_AFTER, reading).await else {
                    return Ok(());
                };
                outcome
            } else {
                reading.await
            };
            source.reading = None;
            match outcome {
                Ok(page) => source.keep(page),
                Err(error) if is_alone || source.machine == Machine::Local => return Err(error),
                Err(error) => {
                    source.has_failed = true;
                    match source.machine.host().filter(|_| follows) {
                        Some(host) => host.tell(&error.to_string()),
                        None => api.note_missed(source.machine.name(), &error),
                    }
                }
            }
            Ok(())
        };
        let is_wanted = |source: &&mut Source<'a>| {
            source.events.is_empty() && !source.has_failed && (source.has_more || follows)
        };
        join_all(self.sources.iter_mut().filter(is_wanted).map(read))
            .await
            .into_iter()
            .collect()
    }
}

impl Source<'_> {
    fn keep(&mut self, mut page: Page) {
        if let Some(host) = self.machine.host() {
            ids::mark_events(&mut page.events, host.name());
        }
        self.has_more = page.events.len() == PAGE_SIZE as usize;
        self.position = Position::After(page.end);
        self.events = page.events.into();
    }
}

/// With `follows`, this outlasts a host that is out of reach for a while.
async fn read_page(
    api: &Api,
    machine: Machine,
    request: LogPage,
    call_kind: CallKind,
    follows: bool,
) -> Result<Page> {
    let mut backoff = None;
    loop {
        let again = LogPage {
            filter: request.filter.clone(),
            from: request.from,
        };
        let outcome = api.call_on(&machine, again, call_kind).await;
        let host = machine.host().filter(|_| follows && outcome.is_err());
        let Some((host, failure)) =
            host.and_then(|host| Some((host, host.failure().filter(|failure| failure.may_pass)?)))
        else {
            return outcome;
        };
        let backoff = backoff.get_or_insert_with(|| {
            host.tell(&format!(
                "{}. Its events come once it is back.",
                host.problem(&failure)
            ));
            Backoff::default()
        });
        backoff.pause(host, &failure).await;
        let _ = host.reconnect().await;
    }
}
