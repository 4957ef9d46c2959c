//! Reading the log a page at a time, and the one way in which an event is written as text.

mod pages;
mod reader;

use std::io;

use selfcycle_cycle::{CycleId, Time};
use selfcycle_store::journal::{Event, LogFilter};
use selfcycle_system::{Doing, clock};

use super::host::Api;
use crate::Result;

pub use self::pages::LogCall;
pub(super) use self::pages::{check_filter, take_machine};
pub use self::reader::LogReader;

/// Writes the last `most` matching events as `selfcycle logs` prints them.
pub async fn write_text(
    api: &Api,
    filter: LogFilter,
    most: u32,
    output: &mut impl io::Write,
) -> Result<()> {
    let mut reader = LogReader::new(api, filter, most)?;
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
    let name = event
        .name
        .as_deref()
        .or(event.host.as_deref())
        .unwrap_or("-");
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
