//! One page of one machine's log.

use selfcycle_store::journal::{Event, Journal, LONGEST_SEARCH, LogFilter};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::api::call::{Call, Routed};
use crate::api::host::Api;
use crate::hosts::Machine;
use crate::hosts::ids::{HasIds, has_ids};
use crate::{Error, Result};

/// Keeps memory and messages small however long the log is. An event may have a whole screen in it.
pub const PAGE_SIZE: u32 = 1000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, TS)]
pub enum Position {
    /// In front of this many of the last matching events.
    Last(u32),
    /// After the event with this id.
    After(i64),
}

#[derive(Debug, Serialize, Deserialize, TS)]
pub struct Page {
    pub events: Vec<Event>,
    /// The id of the last event that has been read or skipped.
    pub end: i64,
}

crate::calls! {
    enum LogCall for api: Api;

    log_page(LogPage { filter: LogFilter, from: Position }) -> Page
        = read(&api.store.journal, &filter, from).await?;
}

has_ids! {
    LogPage { filter }
    Page { events }
}

/// The reader has chosen the machine already.
impl Routed<Api> for LogPage {
    async fn route(self, api: &Api) -> Result<Page> {
        self.run(api).await
    }
}

async fn read(journal: &Journal, filter: &LogFilter, from: Position) -> Result<Page> {
    check_filter(filter)?;
    let newest = journal.last_event_id().await?;
    let after = match from {
        Position::Last(most) => journal
            .first_of_last_events(filter, most)
            .await?
            .map_or(newest, |first| first - 1),
        Position::After(id) => id,
    };
    let events = journal.events_after(filter, after, PAGE_SIZE).await?;
    // With no match, everything up to `newest` has been searched, and need not be searched again.
    Ok(Page {
        end: events.last().map_or(newest, |last| last.id),
        events,
    })
}

pub(in crate::api) fn check_filter(filter: &LogFilter) -> Result<()> {
    if filter.text.chars().count() > LONGEST_SEARCH {
        return Err(Error::Usage(format!(
            "the text to search for is over {LONGEST_SEARCH} characters; shorten it"
        )));
    }
    Ok(())
}

/// The machine that the filter names, if any. Leaves the filter as that machine should get it.
pub(in crate::api) fn take_machine(api: &Api, filter: &mut LogFilter) -> Result<Option<Machine>> {
    match (filter.host.take(), filter.first_id()) {
        (_, Some(id)) => api.machine_of(Some(&id)).map(Some),
        (Some(name), None) => api.hosts.machine_named(&name).map(Some),
        (None, None) => Ok(None),
    }
}
