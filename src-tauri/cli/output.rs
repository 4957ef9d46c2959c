//! What every command prints, and how it exits.

use std::io::{
    Write, {self},
};

use selfcycle_engine::{Error, Event};
use serde::Serialize;
use serde_json::json;

pub const EXIT_CODES: &str = "Exit codes: 0 armed or done, 1 ended otherwise, 2 usage or bad config, 3 refused, 255 `watch` asks to be rerun.";

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Ok = 0,
    Otherwise = 1,
    Usage = 2,
    Refused = 3,
    Rerun = selfcycle_engine::supervisor::RERUN as isize,
}

impl Exit {
    pub fn ok_if(ok: bool) -> Exit {
        if ok { Exit::Ok } else { Exit::Otherwise }
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the result in whichever form was asked for. False if nobody is reading any more.
    pub fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> bool {
        let shown = if self.json {
            json!(value).to_string()
        } else {
            text()
        };
        writeln!(io::stdout(), "{shown}").is_ok()
    }

    pub fn document(self, bytes: &[u8]) -> Exit {
        let text = String::from_utf8_lossy(bytes);
        Exit::ok_if(self.show(&json!({ "text": text }), || text.trim_end().into()))
    }

    pub fn error(self, error: &Error) -> Exit {
        let reason = error.to_string();
        if let Error::Refused(_) = error {
            let line = format!("SELFCYCLE_ABORT {}", reason.replace(['\n', '\r'], " "));
            self.show(&json!({ "armed": false, "refusal": reason }), || line);
            return Exit::Refused;
        }
        if self.json {
            self.show(&json!({ "error": reason }), String::new);
        }
        let _ = writeln!(io::stderr(), "selfcycle: {reason}");
        if matches!(error, Error::Usage(_) | Error::Config(_)) {
            Exit::Usage
        } else {
            Exit::Otherwise
        }
    }
}

pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(headings).add_rows(rows);
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn local_time(milliseconds: i64, format: &str) -> String {
    let instant = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    instant
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime(format)
        .to_string()
}

/// The event on one line, followed by what was seen and the excerpt.
pub fn event_lines(event: &Event, heading: &str) -> String {
    let seen = event
        .seen
        .iter()
        .map(|seen| format!("\n      seen: {seen}"));
    let excerpt = event
        .excerpt
        .iter()
        .flat_map(|excerpt| excerpt.lines())
        .map(|row| format!("\n      | {row}"));
    format!(
        "{heading} {:5} {}{}",
        event.level,
        event.message,
        seen.chain(excerpt).collect::<String>()
    )
}
