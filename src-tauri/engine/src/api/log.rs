//! Reading the log a page at a time, and the one way in which an event is written as text.

use std::io;

use selfcycle_cycle::{CycleId, Time};
use selfcycle_store::journal::{Event, Journal, LONGEST_SEARCH, LogFilter};
use selfcycle_system::{Doing, clock};

use super::host::Api;
use crate::{Error, Result};

/// Keeps memory small however long the log is. An event may have a whole screen in it.
const PAGE_SIZE: u32 = 1000;

/// Reads the matching events in order. At the log's end it can be asked again, for any new events.
pub struct LogReader<'a> {
    journal: &'a Journal,
    filter: LogFilter,
    /// The id of the last event that has been read or skipped.
    position: i64,
}

impl<'a> LogReader<'a> {
    /// Starts so that the last `most` matching events come first.
    pub async fn new(api: &'a Api, filter: LogFilter, most: u32) -> Result<LogReader<'a>> {
        check_filter(&filter)?;
        let journal = &api.store.journal;
        let end = journal.last_event_id().await?;
        let first = journal.first_of_last_events(&filter, most).await?;
        Ok(LogReader {
            journal,
            filter,
            position: first.map_or(end, |first| first - 1),
        })
    }

    /// The id of the last event that has been read or skipped. It grows with any new event.
    pub fn position(&self) -> i64 {
        self.position
    }

    /// Empty at the log's end.
    pub async fn next_page(&mut self) -> Result<Vec<Event>> {
        let end = self.journal.last_event_id().await?;
        let page = self
            .journal
            .events_after(&self.filter, self.position, PAGE_SIZE)
            .await?;
        // With no match, everything up to `end` has been searched, and need not be searched again.
        self.position = page.last().map_or(end, |last| last.id);
        Ok(page)
    }
}

pub(super) fn check_filter(filter: &LogFilter) -> Result<()> {
    if filter.text.chars().count() > LONGEST_SEARCH {
        return Err(Error::Usage(format!(
            "the text to search for is over {LONGEST_SEARCH} characters; shorten it"
        )));
    }
    Ok(())
}

/// Writes the last `most` matching events as `selfcycle logs` prints them.
pub async fn write_text(
    api: &Api,
    filter: LogFilter,
    most: u32,
    output: &mut impl io::Write,
) -> Result<()> {
    let mut reader = LogReader::new(api, filter, most).await?;
    loop {
        let page = reader.next_page().await?;
        if page.is_empty() {
            return Ok(());
        }
        for event in &page {
            writeln!(output, "{}", event_text(event)).doing(|| "write the log".into())?;
        }
    }
}

/// The event as `selfcycle logs` prints it.
pub fn event_text(event: &Event) -> String {
    let time = local_time(event.at, "%Y-%m-%d %H:%M:%S%.3f");
    let cycle = event.cycle.as_ref().map_or("-", CycleId::as_str);
    let name = event.name.as_deref().unwrap_or("-");
    event_lines(event, &format!("{time} {name:12} {cycle:8}"))
}

/// The event on one line after `heading`, and below that line what was seen and the excerpt.
pub fn event_lines(event: &Event, heading: &str) -> String {
    let mut text = format!("{heading} {:5} {}", event.level, event.message);
    if let Some(seen) = &event.seen {
        text += &format!("\n      seen: {seen}");
    }
    for row in event.excerpt.as_deref().unwrap_or_default().lines() {
        text += &format!("\n      | {row}");
    }
    text
}

/// `format` is for `strftime`.
pub fn local_time(milliseconds: i64, format: &str) -> String {
    clock::local(Time(milliseconds), format)
}
