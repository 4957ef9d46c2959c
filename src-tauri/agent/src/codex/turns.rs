//! What a rollout says of a thread's turns: whether one runs, how the last ended, and the context's size.

use std::path::Path;

use selfcycle_cycle::Time;
use serde_json::Value;

use super::rollout::{self, Line, TURN_ABORTED, TURN_ENDED, TURN_STARTED};
use crate::api_error::{AfterReset, ApiError, ErrorCause};
use crate::lines;
use crate::record::Record;
use crate::words::listed;

const BOUNDARIES: [&str; 3] = [TURN_STARTED, TURN_ENDED, TURN_ABORTED];
const TOKEN_COUNT: &str = "token_count";
const PASSING_ERRORS: &str = "\
    http_connection_failed internal_server_error rate_limit_exceeded response_stream_connection_failed \
    response_stream_disconnected response_too_many_failed_attempts server_overloaded";

#[derive(Debug, Default, PartialEq)]
pub struct LastTurn {
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
}

impl LastTurn {
    pub fn of(rollout: &Path) -> LastTurn {
        let mut turn = LastTurn::default();
        turn.started_at = lines::backward(rollout, u64::MAX, |bytes| {
            let line = Line::of_kind(&BOUNDARIES, bytes)?;
            if line.kind() == TURN_STARTED {
                return line.at();
            }
            turn.ended_at = turn.ended_at.or(line.at());
            None
        });
        turn
    }

    /// A turn of an earlier process died with that process, and has no end on record.
    pub fn runs_in_process_from(&self, start: Time) -> bool {
        self.ended_at.is_none() && self.started_at >= Some(start)
    }
}

pub fn last_error(rollout: &Path) -> Option<ApiError> {
    let end = Line::last(rollout, &BOUNDARIES)?;
    let text = end.error()?.to_owned();
    // A kind with details is an object whose only key is the kind.
    let kind = match &end.payload["error"]["codex_error_info"] {
        Value::Object(kinds) => kinds.keys().next().map_or("", String::as_str),
        kind => kind.as_str().unwrap_or_default(),
    };
    let cause = match limit_resets_at(rollout) {
        Some(resets_at) if kind == "usage_limit_exceeded" => ErrorCause::UsageLimit {
            resets_at,
            after_reset: AfterReset::StaysIdle,
        },
        _ if listed(PASSING_ERRORS, kind) => ErrorCause::Passing,
        _ => ErrorCause::Lasting,
    };
    Some(ApiError {
        text,
        at: end.at()?,
        cause,
        last_reply_at: last_reply_at(rollout),
    })
}

/// When the last of the spent limits resets. An account has a short limit and a long limit.
fn limit_resets_at(rollout: &Path) -> Option<Time> {
    let count = Line::last(rollout, &[TOKEN_COUNT, TURN_STARTED])?;
    let limits = ["primary", "secondary"].map(|name| &count.payload["rate_limits"][name]);
    let spent = limits
        .into_iter()
        .filter(|limit| limit["used_percent"].as_f64() >= Some(100.0));
    let seconds = spent.filter_map(|limit| limit["resets_at"].as_i64()).max();
    let seconds = seconds.or(limits[0]["resets_at"].as_i64())?;
    Some(Time(seconds.saturating_mul(1000)))
}

pub fn last_reply_at(rollout: &Path) -> Option<Time> {
    let mut replied_at = None;
    rollout::at(rollout.into()).find_last(&mut |record| {
        if let Record::Reply(reply) = record {
            replied_at = reply.at;
        }
        replied_at.is_some()
    });
    replied_at
}

pub struct Context {
    pub tokens: u64,
    pub window: Option<u64>,
}

impl Context {
    fn in_line(bytes: &[u8]) -> Option<Context> {
        let count = Line::of_kind(&[TOKEN_COUNT], bytes)?;
        let info = &count.payload["info"];
        Some(Context {
            tokens: info["last_token_usage"]["total_tokens"].as_u64()?,
            window: info["model_context_window"].as_u64(),
        })
    }

    pub fn latest(rollout: &Path) -> Option<Context> {
        lines::backward(rollout, u64::MAX, Context::in_line)
    }

    pub fn at_first_reply(rollout: &Path) -> Option<Context> {
        lines::first(rollout, Context::in_line)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::rollout::tests::{event, file_of};
    use super::*;

    fn cause_after(error_kind: Value, rate_limits: Value) -> ErrorCause {
        let error = json!({ "error": { "message": "no", "codex_error_info": error_kind } });
        let file = file_of(&[
            event(1, TURN_STARTED, json!({})),
            event(2, TOKEN_COUNT, json!({ "rate_limits": rate_limits })),
            event(3, TURN_ENDED, error),
        ]);
        last_error(file.path()).unwrap().cause
    }

    #[test]
    fn a_usage_limit_lasts_until_every_spent_limit_has_reset() {
        for (weekly_percent, resets_at) in [(40, Time(60_000)), (100, Time(900_000))] {
            let limits = json!({
                "primary": { "used_percent": 100, "resets_at": 60 },
                "secondary": { "used_percent": weekly_percent, "resets_at": 900 },
            });
            let after_reset = AfterReset::StaysIdle;
            assert_eq!(
                cause_after(json!("usage_limit_exceeded"), limits),
                ErrorCause::UsageLimit {
                    resets_at,
                    after_reset
                }
            );
        }
    }

    #[test]
    fn only_an_error_of_the_connection_or_the_server_passes() {
        let cause = |kind| cause_after(kind, Value::Null);
        assert_eq!(
            cause(json!({ "http_connection_failed": {} })),
            ErrorCause::Passing
        );
        assert_eq!(cause(json!("server_overloaded")), ErrorCause::Passing);
        assert_eq!(cause(json!("unauthorized")), ErrorCause::Lasting);
    }

    #[test]
    fn a_turn_that_died_with_an_earlier_process_does_not_run() {
        let file = file_of(&[event(5, TURN_STARTED, json!({}))]);
        let turn = LastTurn::of(file.path());
        assert!(turn.runs_in_process_from(Time(4000)));
        assert!(!turn.runs_in_process_from(Time(6000)));
    }
}
